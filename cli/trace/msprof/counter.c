#include "counter.h"

#include <inttypes.h>
#include <string.h>

#include "cli/io/format.h"
#include "cli/io/report.h"

/* msprof's anchors are off by some 100 us. Two counters that started apart differ by seconds. */
#define MAX_ANCHOR_ERROR_NS (10 * NS_PER_MS)

const char *counter_name(const struct counter *counter)
{
	static char text[32];

	SET_TEXT(text, "NPU %d", counter->number);
	return counter->number == ANCHOR_OF_HOST ? "the host" : text;
}

static int convert_near(struct timesync_device *device, uint64_t ticks, int32_t clock, int64_t *ns)
{
	const struct timesync_query query = { .clock = clock,
					      .flags = TIMESYNC_NEAR,
					      .near_ns = *ns };
	struct timesync_time time;
	int r = timesync_convert(device, ticks, &query, &time);

	if (r == 0)
		*ns = time.ns;
	return r;
}

/* By way of the device's ticks, and then of what is less than one of them. */
static int convert_raw(struct timesync_device *device, int64_t raw_ns, int64_t *ns)
{
	const struct timesync_query query = { .clock = CLOCK_MONOTONIC_RAW,
					      .flags = TIMESYNC_NEAR,
					      .near_ns = *ns };
	int64_t tick_raw_ns = *ns;
	uint64_t ticks;
	int r = timesync_to_ticks(device, raw_ns, &query, &ticks);

	if (r == 0)
		r = convert_near(device, ticks, CLOCK_MONOTONIC_RAW, &tick_raw_ns);
	if (r == 0)
		r = convert_near(device, ticks, CLOCK_REALTIME, ns);
	if (r == 0)
		*ns += raw_ns - tick_raw_ns;
	return r;
}

int counter_convert(const struct counter *counter, enum exporter exporter, int64_t *ns)
{
	double miss_ns;
	uint64_t ticks = anchor_ticks(&counter->anchor, exporter, *ns, &miss_ns);

	if (counter->is_borrowed)
		return convert_raw(counter->device, (int64_t)ticks, ns);
	return convert_near(counter->device, ticks, CLOCK_REALTIME, ns);
}

static int64_t anchor_realtime_ns(const struct counter *counter)
{
	return counter->anchor.raw_ns + counter->anchor.to_realtime_ns[EXPORTER_CPP];
}

static bool fits_anchor(const struct counter *counter)
{
	int64_t ns = anchor_realtime_ns(counter);

	return counter_convert(counter, EXPORTER_CPP, &ns) == 0 &&
	       llabs(ns - anchor_realtime_ns(counter)) <= MAX_ANCHOR_ERROR_NS;
}

static int refuse_several(const struct counter *counter, const char *other_name)
{
	char number[16] = "host";

	if (counter->number != ANCHOR_OF_HOST)
		SET_TEXT(number, "%d", counter->number);
	return report_error(
		"both %s and %s fit msprof's anchor for %s; pick one with --counter %s=NAME",
		counter->device_name, other_name, counter_name(counter), number);
}

static int search(struct counter *counter, struct data_source *source, const char *name)
{
	struct timesync_device_info *devices, named;
	struct counter tried = *counter;
	size_t count;
	int status = 0;

	if ((name && data_source_get_device(source, name, &tried.device, &named)) ||
	    data_source_list_devices(source, &devices, &count))
		return EXIT_FAILURE;
	for (size_t i = 0; i < count && status == 0; i++) {
		if ((name && strcmp(named.name, devices[i].name) != 0) ||
		    timesync_get_device(source->ts, devices[i].name, &tried.device) < 0 ||
		    !fits_anchor(&tried))
			continue;
		if (counter->device)
			status = refuse_several(counter, devices[i].name);
		counter->device = tried.device;
		SET_TEXT(counter->device_name, "%s", devices[i].name);
	}
	free(devices);
	return status;
}

int counter_find_device(struct counter *counter, struct data_source *source, const char *name,
			const struct counter *spare)
{
	if (search(counter, source, name))
		return EXIT_FAILURE;
	if (!counter->device && !name && spare && counter->anchor.ticks_are_raw_ns) {
		counter->device = spare->device;
		counter->is_borrowed = true;
		SET_TEXT(counter->device_name, "%s", spare->device_name);
	}
	if (!counter->device || !fits_anchor(counter))
		return report_error(
			"no device's history has the ticks of %s, %" PRIu64
			", at %s; use a calibration from the profile's own host and time, which covers that counter",
			counter_name(counter), counter->anchor.ticks,
			ISO(anchor_realtime_ns(counter)));
	data_source_settle(source, counter->device, counter->device_name);
	return 0;
}
