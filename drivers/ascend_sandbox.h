#pragma once

#include <stdbool.h>

/* Whether a call of Ascend's HAL from this process would reserve NPUs that are not its own. */
bool ascend_would_reserve_devices(void);
