/* What the fuzz targets share. */
#pragma once

#include <stdlib.h>

#include "lib/base/util.h"
#include "lib/client/handle.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(condition) ((condition) ? (void)0 : abort())

/* The fuzzer's bytes, which read as zeros once they are used up. */
struct input {
	const uint8_t *data;
	size_t size;
};

void input_read(struct input *input, void *out, size_t size);
uint64_t input_number(struct input *input, size_t size);
/* Makes the changes that the input asks for. Valid data, damaged, gets further than random data. */
void input_damage(struct input *input, void *data, size_t size);

/* A folder that is removed at exit, with all that is in it. */
const char *scratch_folder(void);

/* A valid timeline for the device "dut", with a step of the host clock and three epochs. */
#define SAMPLE_KNOTS 24
struct knot sample_knot(uint64_t position);
struct timesync_device_info sample_info(void);

/* Connects to a directory whose page holds the last sample knots, after damage by @input. */
int connect_to_sample_page(struct input *input, struct timesync **out);

/* Makes the library's calls, with arguments from the input. */
void use_library(struct timesync *ts, struct input *input);
