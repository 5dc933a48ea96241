/* Checks of the requests about spans, before the store thread gets them. */
#pragma once

#include "lib/format/wire.h"

/* Whether a WIRE_RECORD_SPANS is one run of a program's spans, in an epoch that there is. */
bool span_request_is_sound(const struct wire_call *call, uint32_t newest_epoch);
