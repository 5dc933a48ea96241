/* The resync thread: the only code that calls a device's driver. */
#pragma once

#include "source.h"

/* Starts one, and makes it the source's sampler. The caller holds the source's lock. */
int sampler_start(struct source *source);
