/* `timesync run`: one command round a job, which leaves the job's calibration file. */
#include "cli/commands.h"
#include "job.h"
#include "recorder.h"

/* As with env and timeout, so that it differs from the usual statuses of a job. */
#define EXIT_OWN_FAILURE 125

static const struct usage usage = {
	"run [OPTION]... --output FILE -- COMMAND [ARG]...",
	"Run COMMAND once the devices convert, and write the calibration file for its stamps.\n"
	"It uses the service if there is one, and otherwise a private daemon.\n"
	"A SPEC with options and no name= always gets a private one.\n"
	"In FILE, %h is the host's name, %p the process ID and %q{NAME} a variable's value.\n"
	"The exit status is the job's, or 125 if it was not started or FILE was not written.",
	1, ANY_OPERANDS
};

static int count_after_dashes(int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
		if (!strcmp(argv[i], "--"))
			return argc - i - 1;
	return 0;
}

static int parse_arguments(int argc, char **argv, struct recorder *recorder, char ***command)
{
	const char *pattern = NULL;
	const struct option_spec specs[] = {
		{ "device", "SPEC",
		  "A name, or DRIVER[:KEY=VALUE,...]; may be repeated (default: all)", option_list,
		  &recorder->readiness.devices },
		{ "output", "FILE", "The calibration file to write", option_text, &pattern },
		TIMEOUT_OPTION(&recorder->readiness),
		{ "private", NULL, "Start a private daemon even if there is a service", option_flag,
		  &recorder->is_private },
		DAEMON_OPTION(&recorder->data_source),
		{ 0 },
	};
	int word_count = count_after_dashes(argc, argv);

	*command = options_parse(argc, argv, &usage, specs);
	/* Otherwise an option of the job could be taken for one of ours. */
	if (*command != argv + argc - word_count)
		return report_usage("put -- before the command: timesync %s", usage.synopsis);
	if (!pattern)
		return report_usage("name the file to write with --output FILE");
	if (recorder->is_private && recorder->data_source.runtime_dir)
		return report_usage("give --private or --runtime-dir, not both");
	if (readiness_check_specs(&recorder->readiness))
		return EXIT_USAGE;
	return job_file_init(&recorder->file, pattern);
}

static bool asks_to_end(int number)
{
	return number == SIGTERM || number == SIGINT || number == SIGHUP || number == SIGQUIT ||
	       number == SIGXCPU || number == SIGUSR1 || number == SIGUSR2;
}

int run_main(int argc, char **argv)
{
	struct recorder recorder = { .readiness.timeout_ns = READINESS_DEFAULT_TIMEOUT_NS };
	struct job job = { 0 };
	char **command;
	bool is_written;
	int status;

	job_prepare(&job);
	status = parse_arguments(argc, argv, &recorder, &command);
	if (status)
		return status;
	if (recorder_start(&recorder) || setenv("TIMESYNC_RUNTIME_DIR", recorder.runtime_dir, true))
		status = EXIT_OWN_FAILURE;
	else
		status = job_start(&job, argv, command);
	recorder_note_job_start(&recorder, status == 0);
	if (status) {
		recorder_finish(&recorder);
		return status;
	}

	for (int number; (number = job_relay_signal(&job));)
		if (asks_to_end(number))
			recorder_note_job_ending(&recorder);
	is_written = recorder_finish(&recorder) == 0;
	status = job_imitate_end(&job);
	return status == 0 && !is_written ? EXIT_OWN_FAILURE : status;
}
