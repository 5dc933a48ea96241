/* `timesync annotate --follow`. */
#pragma once

#include "cli/stamps/converter.h"

/* Makes standard input give what is appended to @path from now on, or else to the log that the
 * daemon keeps for the timeline's agent. */
int annotate_follow(const struct converter *converter, const char *path);
