/* `timesync wait`: returns once the daemon is up and its devices convert. */
#include "cli/commands.h"
#include "readiness.h"

int wait_main(int argc, char **argv)
{
	static const struct usage usage = {
		"wait [OPTION]...",
		"Wait until the daemon is up and each named device converts. With none named, wait\n"
		"for all that it finds, of which at least one must convert.",
		0, 0
	};
	struct readiness readiness = { .timeout_ns = READINESS_DEFAULT_TIMEOUT_NS,
				       .waits_for_newcomers = true };
	struct data_source data_source = { 0 };
	const struct option_spec specs[] = {
		{ "device", "NAME", "A device, or all of a driver's; may be repeated", option_list,
		  &readiness.devices },
		TIMEOUT_OPTION(&readiness),
		DAEMON_OPTION(&data_source),
		{ 0 },
	};
	int status;

	options_parse(argc, argv, &usage, specs);
	status = readiness_check_specs(&readiness);
	if (status == 0)
		status = readiness_wait(&readiness, &data_source);
	data_source_close(&data_source);
	return status;
}
