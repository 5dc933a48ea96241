#include "converter.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "candidates.h"
#include "cli/io/report.h"

/* In the order of --clock. */
static const clockid_t clocks[] = { CLOCK_REALTIME, CLOCK_MONOTONIC, CLOCK_MONOTONIC_RAW,
				    CLOCK_BOOTTIME };

const char *converter_option_near(const struct option_spec *spec, const char *text)
{
	struct timesync_query *query = spec->target;

	/* On a live pipe, "now" moves on with the input. */
	query->flags = strcmp(text, "now") ? TIMESYNC_NEAR : TIMESYNC_NEAR_NOW;
	return option_time(&(struct option_spec){ .target = &query->near_ns }, text);
}

/* All zero if the device has no knot. */
static struct timesync_dev_time_info newest_knot(const struct converter *converter)
{
	struct timesync_dev_time_info knot = { 0 };

	timesync_get_dev_time_info(converter->device, &knot);
	return knot;
}

void converter_settle(struct converter *converter)
{
	converter->may_have_grown = false;
	/* A failure can take seconds, so it is not tried again until the device shows life. */
	if (converter->settle_failed &&
	    newest_knot(converter).position == converter->failed_position)
		return;
	/* After a restart of the counter, only a new handle can settle. */
	timesync_get_device(converter->data_source.ts, converter->info.name, &converter->device);
	converter->settle_failed = data_source_settle(&converter->data_source, converter->device,
						      converter->info.name) < 0;
	converter->failed_position = newest_knot(converter).position;
	timesync_describe_device(converter->device, &converter->info);
}

static int complete_query(struct converter *converter)
{
	struct timesync_query *query = &converter->query;

	if (converter->epoch > converter->info.epoch)
		return report_error("%s has no epoch %" PRIu64 "; its newest is %" PRIu32,
				    converter->info.name, converter->epoch, converter->info.epoch);
	query->clock = clocks[converter->clock_choice];
	query->epoch = (uint32_t)converter->epoch;
	if (!query->flags && !query->epoch)
		query->flags = TIMESYNC_ANY_EPOCH;
	if (converter->predicted)
		query->flags |= TIMESYNC_PREDICTED;
	return 0;
}

int converter_open(struct converter *converter)
{
	int status = data_source_open(&converter->data_source);

	if (status == 0)
		status = data_source_get_device(&converter->data_source, converter->device_name,
						&converter->device, &converter->info);
	if (status == 0) {
		converter_settle(converter);
		status = complete_query(converter);
	}
	if (status)
		converter_close(converter);
	return status;
}

void converter_close(struct converter *converter)
{
	data_source_close(&converter->data_source);
}

void converter_expect_new_ticks(struct converter *converter)
{
	converter->may_have_grown = !converter->data_source.file;
}

/* Whether a batch, converted when @knot was the newest, holds only settled times. */
static bool all_settled(const struct converter *converter,
			const struct timesync_dev_time_info *knot, const int64_t *ns, size_t count)
{
	const int64_t knot_ns[] = { knot->start_realtime_ns, knot->start_monotonic_ns,
				    knot->start_raw_ns, knot->start_boottime_ns };
	int64_t latest_ns = INT64_MIN;

	for (size_t i = 0; i < count; i++)
		latest_ns = MAX(latest_ns, ns[i]);
	return latest_ns < knot_ns[converter->clock_choice] &&
	       newest_knot(converter).position == knot->position;
}

int converter_convert_batch(struct converter *converter, const uint64_t *ticks, int64_t *ns,
			    int64_t *earliest_ns, int64_t *latest_ns, size_t count)
{
	struct timesync_dev_time_info knot = newest_knot(converter);
	int r = timesync_convert_batch(converter->device, ticks, &converter->query, ns, earliest_ns,
				       latest_ns, count);

	if (!converter->may_have_grown || (r == 0 && all_settled(converter, &knot, ns, count)))
		return r;
	converter_settle(converter);
	return converter_convert_batch(converter, ticks, ns, earliest_ns, latest_ns, count);
}

int converter_convert(struct converter *converter, uint64_t ticks, struct timesync_time *out)
{
	int r = timesync_convert(converter->device, ticks, &converter->query, out);

	if (!converter->may_have_grown || (r == 0 && out->settled))
		return r;
	converter_settle(converter);
	return converter_convert(converter, ticks, out);
}

int converter_convert_next(struct converter *converter, struct timesync_cursor *cursor,
			   uint64_t ticks, struct timesync_time *out)
{
	struct timesync_cursor before = *cursor;
	int r = timesync_convert_next(converter->device, cursor, ticks, &converter->query, out);

	if (!converter->may_have_grown || (r == 0 && out->settled))
		return r;
	converter_settle(converter);
	*cursor = before;
	return converter_convert_next(converter, cursor, ticks, out);
}

const char *converter_strerror(const struct converter *converter, uint64_t ticks, int error)
{
	bool file = converter->data_source.file;

	if (ticks > counter_mask(converter->info.bits))
		return "it has more bits than the device's counter; check --device";
	switch (error) {
	case -ENOTUNIQ:
		return candidates_explain_ticks(converter->device, ticks, &converter->query);
	case -EILSEQ:
		return "ambiguous: the values up to here jump by over half a wrap; give --order stream if they were stamped in this order, or --order any if all lie near --near";
	case -EAGAIN:
		return "the device has not been sampled yet; 'timesync status' says why";
	case -ESTALE:
		return file ? "stale: it lies too far past the file's last resync; export again after the work has ended" :
			      "stale: it lies too far past the last good resync; check the device's name, and 'timesync status'";
	case -ERANGE:
		return "out of range: no history covers it; 'timesync history' shows the ticks that are covered";
	default:
		return data_source_strerror(&converter->data_source, error);
	}
}
