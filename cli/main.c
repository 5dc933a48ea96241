/* `timesync`: picks the subcommand. */
#include <errno.h>
#include <string.h>

#include "commands.h"

#define DESCRIBE_COMMAND(name, summary) { #name, name##_main, summary },

static const struct {
	const char *name;
	int (*main)(int argc, char **argv);
	const char *summary;
} commands[] = { COMMANDS(DESCRIBE_COMMAND) };

#if !HAVE_TRACE
int trace_main(int argc, char **argv)
{
	return report_error("this build has no trace commands; install yajl, and build again");
}
#endif

static void print_help(FILE *stream)
{
	fputs("Usage: timesync COMMAND [OPTION]...\n\n"
	      "Tell what time it was when a device's counter had a value, and how sure that is.\n\n"
	      "Commands:\n",
	      stream);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		fprintf(stream, "  %-10s%s\n", commands[i].name, commands[i].summary);
	fputs("\nOptions:\n"
	      "  --help     Show this; after a command, show its options\n"
	      "  --version  Show the version\n",
	      stream);
}

static int run(int argc, char **argv)
{
	if (argc == 0) {
		print_help(stderr);
		return EXIT_USAGE;
	}
	if (!strcmp(argv[0], "help") && argc > 1) {
		memmove(argv, argv + 1, (size_t)(argc - 1) * sizeof(*argv));
		argv[argc - 1] = "--help";
	}
	if (!strcmp(argv[0], "--help") || !strcmp(argv[0], "-h") || !strcmp(argv[0], "help")) {
		print_help(stdout);
		return 0;
	}
	if (!strcmp(argv[0], "--version") || !strcmp(argv[0], "-V") ||
	    !strcmp(argv[0], "version")) {
		puts("timesync " TIMESYNC_VERSION);
		return 0;
	}
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (!strcmp(argv[0], commands[i].name)) {
			report_set_command(commands[i].name);
			return commands[i].main(argc, argv);
		}
	}
	if (argv[0][0] == '-')
		return report_usage("options go after the command, as in 'timesync status --json'");
	report_error("there is no command '%s'", argv[0]);
	print_help(stderr);
	return EXIT_USAGE;
}

int main(int argc, char **argv)
{
	int status = run(argc - 1, argv + 1);

	if (fflush(stdout) || ferror(stdout))
		status = report_error("cannot write standard output: %s", strerror(errno));
	return report_finish(status);
}
