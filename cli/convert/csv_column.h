/* `timesync convert --csv`: adds three columns to a table, and copies the rest byte for byte. */
#pragma once

#include "cli/io/input.h"
#include "cli/io/output.h"
#include "cli/stamps/converter.h"

/* Adds the time and bounds of the ticks in @column, as ISO 8601 if @iso. Values that do not convert
 * go to report_bad_value(), and are no failure here. The caller opens and closes all three. */
int csv_convert(struct converter *converter, struct input *input, struct output *output,
		const char *column, bool iso);
