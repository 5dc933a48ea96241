/* `timesync release` and `resume`: have the daemon let go of devices, and take them again. */
#include <errno.h>

#include "commands.h"

static int act_on(struct data_source *data_source, const char *name, const char *verb,
		  int (*act)(struct timesync_device *device))
{
	struct timesync_device_info info;
	struct timesync_device *device;
	int r;

	if (data_source_get_device(data_source, name, &device, &info))
		return EXIT_FAILURE;
	r = act(device);
	if (r == -EPERM)
		return report_error("only root and the daemon's own user may %s %s; try sudo", verb,
				    info.name);
	return r < 0 ? report_error("cannot %s %s: %s", verb, info.name,
				    data_source_strerror(data_source, r)) :
		       0;
}

static int run(int argc, char **argv, const struct usage *usage,
	       int (*act)(struct timesync_device *device))
{
	struct data_source data_source = { 0 };
	const struct option_spec specs[] = { DAEMON_OPTION(&data_source), { 0 } };
	char **names = options_parse(argc, argv, usage, specs);
	int status = 0;

	if (data_source_open(&data_source))
		return EXIT_FAILURE;
	for (; *names; names++)
		status |= act_on(&data_source, *names, argv[0], act);
	data_source_close(&data_source);
	return status;
}

int release_main(int argc, char **argv)
{
	static const struct usage usage = {
		"release [OPTION]... DEVICE...",
		"Make the daemon close each DEVICE (a name, UUID or PCI address), for a reset, a MIG\n"
		"change or a driver upgrade. Its history still converts. For root and the daemon's user.",
		1, ANY_OPERANDS
	};

	return run(argc, argv, &usage, timesync_release_device);
}

int resume_main(int argc, char **argv)
{
	static const struct usage usage = {
		"resume [OPTION]... DEVICE...",
		"Make the daemon open each released DEVICE again. For root and the daemon's user.",
		1, ANY_OPERANDS
	};

	return run(argc, argv, &usage, timesync_resume_device);
}
