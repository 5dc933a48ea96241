/* `timesync trace`: picks what to do with a Chrome trace. */
#include "trace.h"

#include "export.h"
#include "cli/commands.h"

static const struct {
	const char *name;
	int (*run)(int argc, char **argv);
} subcommands[] = {
	{ "trace check", trace_check_main },   { "trace repair", trace_repair_main },
	{ "trace merge", trace_merge_main },   { "trace retime", trace_retime_main },
	{ "trace export", trace_export_main },
};

int trace_main(int argc, char **argv)
{
	static const struct usage usage = {
		"trace COMMAND [OPTION]... FILE...",
		"Work on a trace in Chrome's JSON format, as profilers write it.\n\n"
		"  check   Find the events that happen before their cause\n"
		"  repair  Move each device's events to where their causes put them\n"
		"  merge   Put the traces of ranks and hosts on one timeline\n"
		"  retime  Convert the events that are in device ticks\n"
		"  export  Write recorded marks and spans as a trace\n\n"
		"Each has its own --help.",
		1, 1
	};

	for (size_t i = 0; argc > 1 && i < ARRAY_SIZE(subcommands); i++) {
		if (!strcmp(argv[1], subcommands[i].name + strlen("trace "))) {
			report_set_command(subcommands[i].name);
			return subcommands[i].run(argc - 1, argv + 1);
		}
	}
	options_parse(MIN(argc, 2), argv, &usage, &(struct option_spec){ 0 });
	return report_usage("there is no command 'trace %s'", argv[1]);
}
