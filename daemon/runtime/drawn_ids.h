/* Where the IDs begin that stand for no moment, and so are in no order of time. See id_stock.h. */
#pragma once

#include <stdint.h>

#define FIRST_DRAWN_ID (INT64_C(7) << 60)
