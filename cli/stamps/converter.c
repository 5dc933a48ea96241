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
	struct timesync_device *present = converter->device;

	converter->may_have_grown = false;
	/* A failure can take seconds, so it is not tried again until the device shows life. */
	if (converter->settle_failed &&
	    newest_knot(converter).position == converter->failed_position)
		return;
	/* After a restart of the counter, only a new handle can settle. The first goes on
	 * converting, as it knows if its history has been replaced. */
	timesync_get_device(converter->data_source.ts, converter->info.name, &present);
	converter->settle_failed =
		data_source_settle(&converter->data_source, present, converter->info.name) < 0;
	converter->failed_position = newest_knot(converter).position;
	timesync_describe_device(converter->device, &converter->info);
}

static int complete_query(struct converter *converter)
{
	struct timesync_query *query = &converter->query;

	if (converter->epoch > converter->info.epoch)
		return report_error("%s has no epoch %" PRIu64 "; its newest is %" PRIu32,
				    converter->info.name, converter->epoch, converter->info.epoch);
	/* A file from `fit` may know one clock alone. */
	for (int i = 0; converter->clock_choice == OPTION_UNSAID; i++) {
		if (!(converter->info.missing_clocks & 1u << clocks[i]) ||
		    i + 1 == ARRAY_SIZE(clocks))
			converter->clock_choice = i;
	}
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
	if (stamps_may_have_missed_reset(&converter->stamps))
		report_warning(
			"a later boot of %s fits some of the stamps too, but they show no reset, so they were kept in the one before; --epoch N picks a boot",
			converter->info.name);
	data_source_close(&converter->data_source);
}

static int start(struct converter *converter, enum timesync_unit unit, bool is_log)
{
	struct timesync_stamps *stamps = &converter->stamps;
	const struct stamp_form *form = &stamps->source.form;
	struct timesync_stamp_form given;
	int r;

	if (converter->stamp.unit != OPTION_UNSAID)
		unit = (enum timesync_unit)converter->stamp.unit;
	if (stamp_options_form(&converter->stamp, unit, &given))
		return EXIT_USAGE;
	if (converter->order != OPTION_UNSAID)
		given.order = converter->order == ORDER_STREAM ? TIMESYNC_ORDER_STREAM :
								 TIMESYNC_ORDER_ANY;
	r = stamps_start(stamps, converter->device, &given, &converter->query);
	if (r < 0)
		return data_source_fail(&converter->data_source, "describe the device", r);

	/* A log is in time order, but where "now" moves on, that places each line. */
	if (is_log && converter->order == OPTION_UNSAID &&
	    !((converter->query.flags & TIMESYNC_NEAR_NOW) && stamp_source_wraps(&stamps->source)))
		stamps->method = STAMPS_IN_ORDER;
	converter->is_plain = !is_log && stamps->method == STAMPS_ALONE &&
			      unit == TIMESYNC_UNIT_TICKS && !form->bits && !form->offset &&
			      !form->wrap && !form->step && !stamps->source.device_wrap_ticks;
	return 0;
}

int converter_start_log(struct converter *converter, enum timesync_unit unit)
{
	return start(converter, unit, true);
}

int converter_start_table(struct converter *converter)
{
	return start(converter, TIMESYNC_UNIT_TICKS, false);
}

static int64_t knot_ns(const struct converter *converter, const struct timesync_dev_time_info *knot)
{
	const int64_t times_ns[] = { knot->start_realtime_ns, knot->start_monotonic_ns,
				     knot->start_raw_ns, knot->start_boottime_ns };

	return times_ns[converter->clock_choice];
}

void converter_expect_new_ticks(struct converter *converter)
{
	struct timesync_dev_time_info knot;

	if (converter->data_source.file)
		return;
	knot = newest_knot(converter);
	converter->may_have_grown = true;
	converter->resync_ns = knot_ns(converter, &knot);
	converter->unwatched_ns = (double)(clock_ns(CLOCK_BOOTTIME) - knot.start_boottime_ns) *
				  knot.frequency_hz / converter->info.nominal_hz * (RATE_ROOM + 1) /
				  RATE_ROOM;
}

/* Whether the counter can have restarted since the last resync, and come to show a stamp that was
 * placed at @ns. Of a stamp that repeats, only the last wrap has such a rival. */
static bool fits_restart(const struct converter *converter, int64_t ns, double from_zero_ns,
			 double period_ns)
{
	return from_zero_ns <= converter->unwatched_ns && !converter->query.epoch &&
	       (double)(converter->resync_ns - ns) < period_ns;
}

static bool ticks_fit_restart(const struct converter *converter, int64_t ns, uint64_t ticks)
{
	double ns_per_tick = 1e9 / converter->info.nominal_hz;

	return fits_restart(converter, ns, (double)ticks * ns_per_tick,
			    (double)counter_mask(converter->info.bits) * ns_per_tick);
}

/* Whether a batch, converted when @knot was the newest, holds only times that a resync leaves. */
static bool all_final(const struct converter *converter, const struct timesync_dev_time_info *knot,
		      const uint64_t *ticks, const int64_t *ns, size_t count)
{
	const int64_t end_ns = knot_ns(converter, knot);

	for (size_t i = 0; i < count; i++)
		if (ns[i] >= end_ns || ticks_fit_restart(converter, ns[i], ticks[i]))
			return false;
	return newest_knot(converter).position == knot->position;
}

int converter_convert_batch(struct converter *converter, const uint64_t *ticks, int64_t *ns,
			    int64_t *earliest_ns, int64_t *latest_ns, size_t count)
{
	struct timesync_dev_time_info knot = newest_knot(converter);
	int r = timesync_convert_batch(converter->device, ticks, &converter->query, ns, earliest_ns,
				       latest_ns, count);

	if (!converter->may_have_grown || (r == 0 && all_final(converter, &knot, ticks, ns, count)))
		return r;
	converter_settle(converter);
	return converter_convert_batch(converter, ticks, ns, earliest_ns, latest_ns, count);
}

static inline bool is_bare_ticks(const struct converter *converter, struct decimal stamp)
{
	return converter->is_plain && !stamp.exponent &&
	       stamp.digits <= counter_mask(converter->info.bits);
}

static bool stamp_fits_restart(const struct converter *converter, struct decimal stamp, int64_t ns)
{
	double from_zero_ns, period_ns;

	if (is_bare_ticks(converter, stamp))
		return ticks_fit_restart(converter, ns, stamp.digits);
	stamps_measure_last(&converter->stamps, &from_zero_ns, &period_ns);
	return fits_restart(converter, ns, from_zero_ns, period_ns);
}

static inline int convert_once(struct converter *converter, struct decimal stamp,
			       const struct stamp_arrival *arrival, struct timesync_time *out)
{
	if (arrival)
		return stamps_convert_arrived(&converter->stamps, stamp, arrival, out);
	if (is_bare_ticks(converter, stamp))
		return timesync_convert(converter->device, stamp.digits, &converter->query, out);
	return stamps_convert(&converter->stamps, stamp, out);
}

int converter_convert(struct converter *converter, struct decimal stamp,
		      const struct stamp_arrival *arrival, struct timesync_time *out)
{
	struct timesync_stamps before;
	int r;

	if (!converter->may_have_grown)
		return convert_once(converter, stamp, arrival, out);
	before = converter->stamps;
	r = convert_once(converter, stamp, arrival, out);
	if (r == 0 && out->settled && (arrival || !stamp_fits_restart(converter, stamp, out->ns)))
		return 0;
	converter_settle(converter);
	converter->stamps = before;
	return convert_once(converter, stamp, arrival, out);
}

static const char *explain_ambiguity(const struct converter *converter, struct decimal stamp)
{
	static const char *const remedies[] = {
		[DOUBT_WHICH_BOOT] =
			"; give --order stream if each boot has a line here and no two are 7/8 of a wrap apart, time switched off included, or convert each boot with --epoch N",
		[DOUBT_UNREAD_BOOT] =
			"; or a boot that was too short to be read; give --order stream if the history has each boot, or convert each with --epoch N",
		[DOUBT_ROW_ORDER] =
			"; the stamps step back, jump or begin another thread at or above this one, so give --epoch N if they are from one boot, --order stream if they are in time order, or --order any if all lie near --near",
	};
	enum stamp_doubt doubt = converter->stamps.doubt;
	const char *remedy = doubt < ARRAY_SIZE(remedies) ? remedies[doubt] : NULL;
	struct timesync_candidate candidates[CANDIDATES_SHOWN];
	size_t count = 0;

	stamps_list_candidates(&converter->stamps, stamp, candidates, ARRAY_SIZE(candidates),
			       &count);
	if (remedy && converter->stamps.is_stream)
		remedy =
			"; convert the stamps from here on by themselves, with --near TIME for the first";
	return candidates_explain(candidates, count, &converter->query, remedy);
}

const char *converter_strerror(const struct converter *converter, struct decimal stamp, int error)
{
	static const char *const doubts[] = {
		[DOUBT_STEP_BACK] =
			"the stamps step back at or above this line, and no wrap or reset explains it; give --bits or --wrap if they wrap, or --order any if they are in no order",
		[DOUBT_TOO_MANY_RESETS] =
			"the stamps from here on step back more often than the history has boots for; convert each boot with --epoch N, or give --bits or --wrap if they wrap, or --order any if they are in no order",
		[DOUBT_MISSED_WRAPS] =
			"the log may reach outside the history, so nothing tells how often the counter wrapped before it was first read; give --near TIME for the first stamp",
		[DOUBT_NEAR_LOST] =
			"the stamps may have wrapped or been reset before any had a time; leave out those above, and give --near for the first that is left, or give --order any if they are in no order",
		[DOUBT_TOO_EARLY] =
			"it would lie long before the line arrived; check the device, and --unit, --offset and --bits",
		[DOUBT_TOO_LATE] =
			"it would lie after the line arrived; check the device, and --unit and --offset",
	};
	bool file = converter->data_source.file;

	switch (error) {
	case -ENOTUNIQ:
		return explain_ambiguity(converter, stamp);
	case -EILSEQ:
		return doubts[converter->stamps.doubt];
	case -EDOM:
		return stamp.exponent < 0 && !converter->stamps.source.form.unit_exponent ?
			       "ticks are whole numbers; check --unit" :
			       "it is larger than --wrap or --bits allows";
	case -ENOLINK:
		return "its wrap and the counter's do not line up, so it could be from any moment; check --wrap and --bits, or track the counter with all its bits, or give --epoch N too if its width has changed";
	case -ENOTSUP:
		return "the file was fitted from a log of another clock; leave out --clock";
	case -EIDRM:
		return "the daemon has begun the device's history anew since this command started; run it again, with --near";
	case -EAGAIN:
		return "the device has not been sampled yet; 'timesync status' says why";
	case -ESTALE:
		return file ? "stale: it lies too far past the file's last resync; export again after the work has ended" :
			      "stale: it lies too far past the last good resync; check the device's name, and 'timesync status'";
	case -ERANGE:
		return "out of range: no history covers it, so it is from a time when the counter was not watched, or --unit or --offset is wrong; 'timesync history' shows the ticks that are covered";
	default:
		return data_source_strerror(&converter->data_source, error);
	}
}
