/*
 * The subcommands of `timesync`. Each gets its own name as argv[0] and returns the exit status.
 *
 * Throughout this folder, a function that fails has already told the user why, and returns a
 * non-zero exit status, unless its comment says otherwise.
 */
#pragma once

#include "cli/io/input.h"
#include "cli/io/output.h"
#include "cli/io/report.h"
#include "cli/stamps/converter.h"

/* In the order of --help. A row NAME stands for NAME_main(). */
/* clang-format off */
#define COMMANDS(row) \
	row(status, "Show the daemon and its devices") \
	row(run, "Run a job, and write the calibration file for its stamps") \
	row(wait, "Wait until devices convert") \
	row(convert, "Turn ticks, or a CSV column of them, into times") \
	row(annotate, "Put the time before each stamped line of a log") \
	row(trace, "Check a Chrome trace, or convert its device ticks") \
	row(history, "List a device's resyncs") \
	row(plot, "Draw drift, bound, epochs and host steps as an SVG") \
	row(id, "Take a correlation ID, or look one up") \
	row(spans, "List the spans of programs and boards") \
	row(export, "Write a calibration file, to convert anywhere later") \
	row(fit, "Make a calibration file from logged readings") \
	row(push, "Feed the daemon a counter's readings from a pipe") \
	row(events, "List hardware events, and check which can be counted together") \
	row(doctor, "Explain missing devices and wide bounds") \
	row(metrics, "Print Prometheus metrics") \
	row(release, "Make the daemon close a device") \
	row(resume, "Make the daemon open a released device again")
/* clang-format on */

#define DECLARE_COMMAND(name, summary) int name##_main(int argc, char **argv);
COMMANDS(DECLARE_COMMAND)
