/* `timesync annotate --follow`. */
#pragma once

#include "cli/io/input.h"
#include "cli/stamps/converter.h"

/* Opens an input that gives what is appended to @path from now on, or else to the log that the
 * daemon keeps for the converter's device. */
int annotate_follow(const struct converter *converter, const char *path, struct input **out);
