/* `timesync trace`: picks what to do with a Chrome trace. */
#include "trace.h"

#include "cli/commands.h"

int trace_main(int argc, char **argv)
{
	static const struct usage usage = {
		"trace check|retime [OPTION]... FILE",
		"Work on a trace in Chrome's JSON format, as profilers write it.\n\n"
		"  check   Count the flow arrows that end before they start\n"
		"  retime  Convert the events that are in device ticks\n\n"
		"Each has its own --help.",
		1, 1
	};

	if (argc > 1 && !strcmp(argv[1], "check")) {
		report_set_command("trace check");
		return trace_check_main(argc - 1, argv + 1);
	}
	if (argc > 1 && !strcmp(argv[1], "retime")) {
		report_set_command("trace retime");
		return trace_retime_main(argc - 1, argv + 1);
	}
	options_parse(MIN(argc, 2), argv, &usage, &(struct option_spec){ 0 });
	return report_usage("give check or retime, not '%s'", argv[1]);
}
