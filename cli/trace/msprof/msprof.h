/* `timesync trace retime --msprof`: undoes msprof's conversion, and converts from our history. */
#pragma once

#include "cli/stamps/converter.h"

struct msprof_options {
	const char *folder;
	struct option_list counters; /* "N=DEVICE" or "host=DEVICE" */
};

/* clang-format off */
#define MSPROF_OPTIONS(options) \
	{ "msprof", "PROF_DIR", "The trace is msprof's or torch_npu's, from this PROF_* folder", option_text, &(options)->folder }, \
	{ "counter", "N=DEVICE", "With --msprof: the device that is NPU N, or 'host', if several fit", option_list, &(options)->counters }
/* clang-format on */

/* Of @converter's options only those that name the history apply. @has_selection says whether any
 * of plain retime's own were given, none of which do. */
int msprof_retime(const struct msprof_options *options, struct converter *converter,
		  bool has_selection, const char *path, const char *output_path);
