/* The command line, and the order in which defaults, file and command line apply. */
#include "config_private.h"

#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/util.h"
#include "lib/format/runtime_dir.h"

#define STORE_NAME "timesync.db"
#define STORE_FOLDER_SYSTEM "/var/lib/timesync"

/* NULL, zero or false for what the user did not give. */
struct arguments {
	const char *config_path;
	const char *runtime_dir;
	const char *store_path;
	const char *period;
	struct config named; /* only its devices */
	bool check;
};

static const char usage[] =
	"Usage: accel-timesyncd [OPTION]...\n"
	"Track device counters against the host's clocks, and serve conversions.\n"
	"\n"
	"  --config FILE      read settings from FILE; by default, if it exists, from\n"
	"                     " TIMESYNC_CONFIG_FILE "\n"
	"  --runtime-dir DIR  keep the socket and the pages in DIR\n"
	"  --store FILE       keep history in this SQLite file\n"
	"  --period SECONDS   the time between resyncs (default 1)\n"
	"  --device DRIVER[:KEY=VALUE,...]\n"
	"                     track this driver's devices; may be repeated\n"
	"                     (default: all devices that are found)\n"
	"  --check-config     check the settings, print them and exit\n"
	"  --help             print this and exit\n"
	"  --version          print the version and exit\n"
	"\n"
	"Keys that every driver takes (see timesync.conf(5)):\n";

static void print_keys(const struct driver_option *option)
{
	for (; option && option->key; option++)
		printf("  %-18s %s\n", option->key, option->help);
}

static void print_help(void)
{
	fputs(usage, stdout);
	print_keys(driver_common_options);
	for (const struct counter_driver *const *driver = counter_drivers; *driver; driver++) {
		printf("\nDriver %s: %s\n", (*driver)->name, (*driver)->summary);
		print_keys((*driver)->options);
	}
}

/* The settings in force, as a configuration file that would give the same. */
static void print_config(const struct config *config)
{
	printf("[daemon]\nperiod = %.13gs\nmin_period = %.13gs\nhistory_max_age = %.13gs\n",
	       (double)config->period_ns / NS_PER_S, (double)config->min_period_ns / NS_PER_S,
	       (double)config->history_max_age_ns / NS_PER_S);
	printf("history_max_size = %llu\nstore = %s\nruntime_dir = %s\n",
	       (unsigned long long)config->history_max_bytes, config->store_path,
	       config->runtime_dir);
	for (size_t i = 0; i < config->device_count; i++) {
		const struct device_spec *spec = &config->devices[i];

		printf("\n[device %s]\n", spec->driver->name);
		for (size_t k = 0; k < spec->option_count; k++)
			printf("%s = %s\n", spec->options[k].key, spec->options[k].value);
	}
}

static int add_named_device(struct config *config, const char *text, struct problem *problem)
{
	struct device_spec spec;
	struct problem cause;
	int r = spec_parse(text, &spec, &cause);

	if (r == 0)
		r = config_add_device(config, &spec, &cause);
	if (r == 0)
		r = config_check_newest_device(config, &cause);
	return r < 0 ? problem_set(problem, r, "--device %.60s: %s", text, cause.text) : 0;
}

/* Returns as config_load() does. */
static int take_option(int option, const char *written, struct arguments *out,
		       struct problem *problem)
{
	switch (option) {
	case 'c':
		out->config_path = optarg;
		return 0;
	case 'r':
		out->runtime_dir = optarg;
		return 0;
	case 's':
		out->store_path = optarg;
		return 0;
	case 'p':
		out->period = optarg;
		return 0;
	case 'd':
		return add_named_device(&out->named, optarg, problem);
	case 'k':
		out->check = true;
		return 0;
	case 'h':
		print_help();
		return 1;
	case 'v':
		puts("accel-timesyncd " TIMESYNC_VERSION);
		return 1;
	case ':':
		return problem_set(problem, -EINVAL, "%s needs a value; see --help", written);
	default:
		return problem_set(problem, -EINVAL, "unknown argument \"%.60s\"; see --help",
				   written);
	}
}

static int parse_arguments(int argc, char **argv, struct arguments *out, struct problem *problem)
{
	static const struct option options[] = {
		{ "config", required_argument, NULL, 'c' },
		{ "runtime-dir", required_argument, NULL, 'r' },
		{ "store", required_argument, NULL, 's' },
		{ "period", required_argument, NULL, 'p' },
		{ "device", required_argument, NULL, 'd' },
		{ "check-config", no_argument, NULL, 'k' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'v' },
		{ NULL, 0, NULL, 0 },
	};
	int r = 0;

	/* Zero makes getopt start afresh, which a reload needs. */
	optind = 0;
	for (int next = 1; r == 0 && next < argc; next = optind)
		r = take_option(getopt_long(argc, argv, "+:h", options, NULL), argv[next], out,
				problem);
	return r;
}

static int set_path(char out[PATH_MAX], const char *option, const char *path,
		    struct problem *problem)
{
	if (!path)
		return 0;
	if (!*path || strlen(path) >= PATH_MAX)
		return problem_set(problem, -EINVAL, "%s needs a path of 1 to %d bytes", option,
				   PATH_MAX - 1);
	snprintf(out, PATH_MAX, "%s", path);
	return 0;
}

static int apply_arguments(struct config *config, struct arguments *arguments,
			   struct problem *problem)
{
	int r = set_path(config->runtime_dir, "--runtime-dir", arguments->runtime_dir, problem);

	if (r == 0)
		r = set_path(config->store_path, "--store", arguments->store_path, problem);
	if (r == 0 && arguments->period)
		r = config_set(config, "period", arguments->period, problem);
	if (arguments->named.device_count > 0) {
		config_free(config);
		config->devices = arguments->named.devices;
		config->device_count = arguments->named.device_count;
		arguments->named.devices = NULL;
	}
	return MIN(r, 0);
}

static const char *folder_from_environment(const char *name)
{
	const char *folder = getenv(name);

	return folder && folder[0] == '/' ? folder : NULL;
}

static int set_default_store(struct config *config, struct problem *problem)
{
	const char *service = folder_from_environment("STATE_DIRECTORY");
	const char *state = folder_from_environment("XDG_STATE_HOME");
	const char *home = folder_from_environment("HOME");

	if (service)
		SET_TEXT(config->store_path, "%.*s/" STORE_NAME, (int)strcspn(service, ":"),
			 service);
	else if (geteuid() == 0)
		SET_TEXT(config->store_path, STORE_FOLDER_SYSTEM "/" STORE_NAME);
	else if (state)
		SET_TEXT(config->store_path, "%s/timesync/" STORE_NAME, state);
	else if (home)
		SET_TEXT(config->store_path, "%s/.local/state/timesync/" STORE_NAME, home);
	else
		return problem_set(problem, -EINVAL,
				   "$HOME is not set, so the store has no place; use --store FILE");
	return 0;
}

static int add_automatic_drivers(struct config *config, struct problem *problem)
{
	int r = 0;

	for (const struct counter_driver *const *driver = counter_drivers; *driver && r == 0;
	     driver++)
		if ((*driver)->automatic)
			r = add_named_device(config, (*driver)->name, problem);
	return r;
}

static int build_config(struct config *config, struct arguments *arguments, struct problem *problem)
{
	const char *path = arguments->config_path;
	int r = config_read_file(config, path ? path : TIMESYNC_CONFIG_FILE, problem);

	if (r == 0 || (r == -ENOENT && !path))
		r = apply_arguments(config, arguments, problem);
	if (r == 0 && !config->store_path[0])
		r = set_default_store(config, problem);
	if (r == 0 && config->device_count == 0)
		r = add_automatic_drivers(config, problem);
	if (!config->runtime_dir[0])
		runtime_dir_for_daemon(config->runtime_dir);
	config->min_period_ns = MIN(config->min_period_ns, config->period_ns);
	return r;
}

int config_load(int argc, char **argv, struct config *out, struct problem *problem)
{
	struct arguments arguments = { 0 };
	int r = parse_arguments(argc, argv, &arguments, problem);

	*out = (struct config){
		.period_ns = NS_PER_S,
		.min_period_ns = NS_PER_S / 10,
		.history_max_age_ns = 7 * NS_PER_DAY,
		.history_max_bytes = UINT64_C(1) << 30,
	};
	if (r == 0)
		r = build_config(out, &arguments, problem);
	if (r == 0 && arguments.check) {
		print_config(out);
		r = 1;
	}
	config_free(&arguments.named);
	if (r != 0)
		config_free(out);
	return r;
}

void config_free(struct config *config)
{
	free(config->devices);
	config->devices = NULL;
	config->device_count = 0;
}
