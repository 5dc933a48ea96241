#include "readiness.h"

#include <errno.h>
#include <string.h>

#include "cli/io/report.h"
#include "lib/format/wire.h"

#define LOOK_PERIOD_NS (10 * NS_PER_MS)

/* What the daemon has at one moment. */
struct survey {
	struct timesync *ts;
	struct timesync_host_info host;
	struct timesync_device_info *devices;
	size_t count;
	char obstacle[1024]; /* why the wait is not over */
};

enum progress { READY, PENDING, HOPELESS };

bool device_is_pushed(const struct timesync_device_info *info)
{
	return !strcmp(info->driver, PUSH_DRIVER_NAME);
}

const struct counter_driver *readiness_driver_of(const char *device)
{
	char name[TIMESYNC_NAME_SIZE];

	SET_TEXT(name, "%.*s", (int)strcspn(device, ":"), device);
	return driver_find(name);
}

int readiness_check_specs(const struct readiness *readiness)
{
	for (size_t i = 0; i < readiness->devices.count; i++) {
		const char *device = readiness->devices.items[i];
		struct device_spec spec;
		struct problem problem;

		if ((readiness_driver_of(device) || strchr(device, '=')) &&
		    spec_parse(device, &spec, &problem) < 0)
			return report_usage("--device '%s': %s", device, problem.text);
	}
	return 0;
}

static bool parse_spec(const char *device, struct device_spec *spec)
{
	struct problem unused;

	return spec_parse(device, spec, &unused) == 0;
}

bool readiness_has_unnamed_spec(const struct readiness *readiness)
{
	struct device_spec spec;

	for (size_t i = 0; i < readiness->devices.count; i++)
		if (parse_spec(readiness->devices.items[i], &spec) && spec.option_count > 0 &&
		    !spec_text(&spec, "name", NULL))
			return true;
	return false;
}

/* The daemon numbers the unnamed specs of a singular driver in their order, as sim0 and sim1. */
static uint64_t count_unnamed_before(const struct readiness *readiness, size_t index,
				     const struct counter_driver *driver)
{
	struct device_spec earlier;
	uint64_t count = 0;

	for (size_t i = 0; i < index; i++)
		count += parse_spec(readiness->devices.items[i], &earlier) &&
			 earlier.driver == driver && !spec_text(&earlier, "name", NULL);
	return count;
}

/* A bare driver means all its devices. With options, a spec means the name that it would give. */
static bool spec_means(const struct readiness *readiness, size_t index,
		       const struct device_spec *spec, const struct timesync_device_info *info)
{
	const struct counter_driver *driver = spec->driver;
	const char *name = spec_text(spec, "name", NULL);
	const char *prefix = name ? name : driver->name, *number;
	uint64_t wanted = spec_integer(spec, "index", UINT64_MAX);

	if (strcmp(info->driver, driver->name) != 0)
		return false;
	if (spec->option_count == 0 || !strcmp(info->name, prefix))
		return true;
	if (strncmp(info->name, prefix, strlen(prefix)) != 0)
		return false;
	number = info->name + strlen(prefix);
	if (number[strspn(number, "0123456789")])
		return false;
	if (driver->singular)
		return !name &&
		       strtoull(number, NULL, 10) == count_unnamed_before(readiness, index, driver);
	return wanted == UINT64_MAX || strtoull(number, NULL, 10) == wanted;
}

static bool means(const struct readiness *readiness, size_t index, struct timesync *ts,
		  const struct timesync_device_info *info)
{
	const char *word = readiness->devices.items[index];
	struct timesync_device_info found;
	struct timesync_device *device;
	struct device_spec spec;

	if (parse_spec(word, &spec))
		return spec_means(readiness, index, &spec, info);
	return timesync_get_device(ts, word, &device) == 0 &&
	       timesync_describe_device(device, &found) == 0 && !strcmp(found.name, info->name);
}

bool readiness_selects(const struct readiness *readiness, struct timesync *ts,
		       const struct timesync_device_info *info)
{
	for (size_t i = 0; i < readiness->devices.count; i++)
		if (means(readiness, i, ts, info))
			return true;
	return readiness->devices.count == 0;
}

/* The state alone may be that of a pushed counter whose program has ended. */
static bool converts_now(struct timesync *ts, const struct timesync_device_info *info)
{
	const struct timesync_query query = { .flags = TIMESYNC_NEAR_NOW };
	struct timesync_device *device;
	uint64_t ticks;

	return (info->state == TIMESYNC_STATE_WARMING_UP ||
		info->state == TIMESYNC_STATE_TRACKING) &&
	       timesync_get_device(ts, info->name, &device) == 0 &&
	       timesync_to_ticks(device, clock_ns(CLOCK_REALTIME), &query, &ticks) == 0;
}

static enum progress blame(struct survey *survey, const struct timesync_device_info *info)
{
	SET_TEXT(survey->obstacle, "%s does not convert: it is %s%s%s", info->name,
		 timesync_state_name(info->state), info->problem[0] ? "; " : "", info->problem);
	return PENDING;
}

static void blame_absence(struct survey *survey, const char *word)
{
	size_t size = sizeof(survey->obstacle);
	size_t used = (size_t)snprintf(survey->obstacle, size,
				       "there is no device '%.200s'; the daemon has:%s", word,
				       survey->count ? "" : " none");

	for (size_t i = 0; i < survey->count && used < size; i++)
		used += (size_t)snprintf(survey->obstacle + used, size - used, "%s %s",
					 i ? "," : "", survey->devices[i].name);
}

static enum progress look_at_named(const struct readiness *readiness, size_t index,
				   struct survey *survey)
{
	const char *word = readiness->devices.items[index];
	const struct counter_driver *driver = readiness_driver_of(word);
	const struct timesync_device_info *absent = NULL;
	bool is_found = false;

	for (size_t i = 0; i < survey->count; i++) {
		const struct timesync_device_info *info = &survey->devices[i];

		if (!means(readiness, index, survey->ts, info))
			continue;
		/* A driver's devices include those of which only history is left. */
		if (info->state == TIMESYNC_STATE_ABSENT)
			absent = info;
		else if (converts_now(survey->ts, info))
			is_found = true;
		else
			return blame(survey, info);
	}
	if (is_found) {
		SET_TEXT(survey->obstacle, "the daemon is still looking for devices");
		return driver && !driver->singular && survey->host.searching ? PENDING : READY;
	}
	if (absent)
		return blame(survey, absent);
	blame_absence(survey, word);
	return survey->host.searching || readiness->waits_for_newcomers ? PENDING : HOPELESS;
}

/* When time is up, the devices that convert will do. */
static enum progress look_at_all(struct survey *survey, bool is_last_look)
{
	bool is_starting = survey->host.searching, has_one = false;

	SET_TEXT(survey->obstacle, "the daemon has no device; 'timesync doctor' says why");
	for (size_t i = 0; i < survey->count; i++) {
		const struct timesync_device_info *info = &survey->devices[i];

		if (converts_now(survey->ts, info))
			has_one = true;
		else
			blame(survey, info);
		is_starting |= info->state == TIMESYNC_STATE_STARTING && !device_is_pushed(info);
	}
	if (!has_one || (is_starting && !is_last_look))
		return PENDING;
	if (survey->host.searching)
		report_warning("the daemon is still looking for devices");
	for (size_t i = 0; i < survey->count; i++) {
		const struct timesync_device_info *info = &survey->devices[i];

		if (info->state != TIMESYNC_STATE_ABSENT && !converts_now(survey->ts, info) &&
		    !device_is_pushed(info)) {
			blame(survey, info);
			report_warning("%s", survey->obstacle);
		}
	}
	return READY;
}

static enum progress look(const struct readiness *readiness, struct data_source *data_source,
			  struct survey *survey, bool is_last_look)
{
	enum progress progress = READY;
	int r = data_source->ts ? 0 : data_source_try_open(data_source);

	if (r == 0)
		r = timesync_describe_host(data_source->ts, &survey->host);
	if (r < 0) {
		SET_TEXT(survey->obstacle, "%s", data_source_strerror(data_source, r));
		return r == -ECONNREFUSED || r == -ETIMEDOUT || r == -EBUSY ? PENDING : HOPELESS;
	}
	survey->ts = data_source->ts;
	if (data_source_list_devices(data_source, &survey->devices, &survey->count)) {
		SET_TEXT(survey->obstacle, "the daemon's devices are unknown");
		return HOPELESS;
	}
	if (readiness->devices.count == 0)
		progress = look_at_all(survey, is_last_look);
	for (size_t i = 0; i < readiness->devices.count && progress == READY; i++)
		progress = look_at_named(readiness, i, survey);
	free(survey->devices);
	return progress;
}

int readiness_wait(const struct readiness *readiness, struct data_source *data_source)
{
	const struct timespec pause = timespec_from_ns(LOOK_PERIOD_NS);
	int64_t start_ns = clock_ns(CLOCK_MONOTONIC);
	struct survey survey;

	for (;;) {
		bool is_last_look = clock_ns(CLOCK_MONOTONIC) - start_ns >= readiness->timeout_ns;
		enum progress progress = look(readiness, data_source, &survey, is_last_look);

		if (progress == READY)
			return 0;
		if (readiness->check && readiness->check(readiness->context))
			return EXIT_FAILURE;
		if (progress == HOPELESS)
			return report_error("%s", survey.obstacle);
		if (is_last_look)
			return report_error("gave up after %g s: %s",
					    (double)readiness->timeout_ns / NS_PER_S,
					    survey.obstacle);
		nanosleep(&pause, NULL);
	}
}
