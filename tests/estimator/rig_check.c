/* Holds the library's answers against the rig's truth. */
#include <errno.h>
#include <math.h>

#include "daemon/estimator/host_log.h"
#include "rig.h"

#define MOMENTS 300
#define SLIGHT_CHANGE_SHOWS_NS (3 * NS_PER_S)

static const int clocks[] = { CLOCK_REALTIME, CLOCK_MONOTONIC, CLOCK_MONOTONIC_RAW,
			      CLOCK_BOOTTIME };

/* The last one that had ended by then, or NULL. */
static const struct resync *resync_before(const struct rig *rig, int64_t raw_ns)
{
	size_t low = 0, high = rig->resync_count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (rig->resyncs[middle].ended_ns <= raw_ns)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? &rig->resyncs[low - 1] : NULL;
}

/* A stop or a change of speed shows only once it has added up to more than the brackets. */
static int64_t time_to_show_ns(const struct sim_fault *fault, const struct resync *resync)
{
	double change = fault->kind == SIM_SPEED ? fabs(fault->size - 1) : 1;

	if (fault->kind != SIM_SPEED && fault->kind != SIM_PAUSE)
		return 0;
	return change < 1e-3 ?
		       SLIGHT_CHANGE_SHOWS_NS :
		       (int64_t)MIN((double)resync->blur_ns / change, SLIGHT_CHANGE_SHOWS_NS);
}

/* When the pause or the nap began that holds a moment; INT64_MIN if the counter ran then. */
static int64_t stopped_since_ns(const struct rig *rig, int64_t raw_ns)
{
	const struct sim_fault *pause = sim_fault_at(&rig->device, SIM_PAUSE, raw_ns);
	int64_t cycle_ns = rig->device.cycle_ns;

	if (pause)
		return pause->from_ns;
	if (cycle_ns && raw_ns % cycle_ns >= rig->device.awake_ns)
		return raw_ns - raw_ns % cycle_ns + rig->device.awake_ns;
	return INT64_MIN;
}

/* It stopped so shortly before a reading that the knot took the value for a passing one. */
static bool stopped_at_a_knot(const struct rig *rig, int64_t raw_ns)
{
	int64_t from_ns = stopped_since_ns(rig, raw_ns);
	const struct resync *next;

	if (from_ns == INT64_MIN)
		return false;
	next = resync_before(rig, from_ns);
	next = next ? next + 1 : rig->resyncs;
	return next < rig->resyncs + rig->resync_count && next->device_seen_ns == next->began_ns &&
	       (rig->burst_readings == 1 ? next->began_ns - from_ns < next->blur_ns :
					   rig->has_random_faults && from_ns >= next->late_ns &&
						   sim_ticks(&rig->device, raw_ns) == next->ticks);
}

/* Of the resyncs around a fault: the last to end before it, and the first to begin after. */
struct around {
	const struct resync *before, *after;
};

static bool find_around(const struct rig *rig, int64_t from_ns, int64_t until_ns,
			struct around *out)
{
	const struct resync *end = rig->resyncs + rig->resync_count;

	out->before = out->after = resync_before(rig, from_ns);
	while (out->after && out->after < end && out->after->began_ns <= until_ns)
		out->after++;
	return out->after && out->after < end;
}

/* Nothing contradicts a reply that order took, if the counter had left its line before. */
static bool came_under_order(struct around around)
{
	const struct resync *before = around.before;

	return before[1].is_under_order &&
	       (before->is_under_order || before->device_seen_ns != before->began_ns);
}

/* What the brackets and the allowance leave open at the next knot after a moment. */
static double room_after_ns(const struct rig *rig, int64_t raw_ns)
{
	const struct resync *before = resync_before(rig, raw_ns), *next = before + 1;
	double span_s;

	while (next + 1 < rig->resyncs + rig->resync_count &&
	       next->device_seen_ns != next->began_ns)
		next++;
	span_s = (double)(next->began_ns - before->device_seen_ns) / 1e9;
	return (double)before->blur_ns + 2.0 * before->wander_ppb * span_s * MAX(span_s, 1);
}

/* Where only the device shows a slew, one can undo a jump or a pause before the next resync. */
static bool is_undone_by_slew(const struct rig *rig, const struct sim_fault *fault,
			      struct around around)
{
	int64_t from_ns = around.before->began_ns, until_ns = around.after->began_ns;
	double gain_ns = (double)(fake_host_time_ns(&rig->host, CLOCK_MONOTONIC_RAW, until_ns) -
				  fake_host_time_ns(&rig->host, CLOCK_MONOTONIC_RAW, from_ns) -
				  (until_ns - from_ns));
	double moved_ns =
		fault->kind == SIM_JUMP ? fault->size : (double)(fault->from_ns - fault->until_ns);

	return gain_ns * moved_ns > 0 &&
	       fabs(gain_ns - moved_ns) <= room_after_ns(rig, fault->from_ns);
}

/* There, the line that replies would return to moves when a slew starts or stops. */
static bool slew_hides_return(const struct rig *rig, struct around around)
{
	for (size_t i = 0; rig->host.raw_is_slewed && i < rig->host.event_count; i++) {
		const struct host_event *event = &rig->host.events[i];

		if (event->kind >= HOST_SLEW && event->raw_ns > around.before->device_seen_ns &&
		    event->raw_ns < around.after->ended_ns)
			return true;
	}
	return false;
}

/* Whether a fault is of a kind that docs/bounds.md says cannot be seen, and explains the miss. */
static bool is_unseen(const struct rig *rig, const struct sim_fault *fault, int64_t raw_ns,
		      int64_t error_ns, bool is_settled)
{
	int64_t until_ns = fault->kind == SIM_JUMP ? fault->from_ns : fault->until_ns;
	double size_ns = fault->kind == SIM_JUMP || fault->kind == SIM_LIE ?
				 fabs(fault->size) :
				 (double)(fault->until_ns - fault->from_ns);
	struct around around;

	if (!find_around(rig, fault->from_ns, until_ns, &around) ||
	    raw_ns < around.before->began_ns || raw_ns > around.after->ended_ns)
		return false;
	if (fault->kind == SIM_JUMP || fault->kind == SIM_PAUSE)
		return is_undone_by_slew(rig, fault, around) && (double)error_ns <= size_ns;
	/* Noise hides its start, or the return to the old line. */
	if (fault->kind == SIM_LIE)
		return size_ns <= MAX(room_after_ns(rig, fault->from_ns),
				      room_after_ns(rig, fault->until_ns)) &&
		       (!is_settled || (double)error_ns <= size_ns);
	if (fault->kind != SIM_STICK)
		return false;
	/* A reply that sticks during a burst may be off by less than its bracket. */
	if (around.before[1].began_ns < fault->from_ns &&
	    (double)error_ns <= 2 * (rig->request_ns + rig->reply_ns))
		return true;
	return (came_under_order(around) || slew_hides_return(rig, around)) &&
	       (double)error_ns <= size_ns;
}

/*
 * Without adjtimex(), a slew that has gained no more by the end of a resync than the kernel's
 * dither does in a period reads as that dither. A forecast from there is off by what the slew goes
 * on to gain.
 */
static bool slew_passed_for_dither(const struct rig *rig, int64_t raw_ns, int64_t error_ns)
{
	const struct resync *resync = resync_before(rig, raw_ns);
	double span_ns, noise_ns;

	if (!rig->host.refuses_adjtimex || rig->host.raw_is_slewed || !resync ||
	    resync < rig->resyncs + 2)
		return false;
	/* Each of two spans is measured from two samples. */
	span_ns = (double)(resync->ended_ns - resync[-1].ended_ns);
	noise_ns = 3 * FAKE_HOST_DOUBT_NS *
		   (1 + span_ns / (double)(resync[-1].ended_ns - resync[-2].ended_ns));
	for (size_t i = 0; i < rig->host.event_count; i++) {
		int64_t from_ns = rig->host.events[i].raw_ns;
		double change = fabs(fake_host_slew(&rig->host, from_ns) -
				     fake_host_slew(&rig->host, from_ns - 1));
		double in_burst_ns =
			change * (double)(resync->ended_ns - MAX(from_ns, resync->began_ns));

		/* A burst that the daemon reads has a sample at each end. */
		if (rig->config.mode == TRACKER_POLLED && in_burst_ns > 3 * FAKE_HOST_DOUBT_NS)
			continue;
		if (from_ns > resync[-1].ended_ns && from_ns < resync->ended_ns &&
		    change * (double)(resync->ended_ns - from_ns) <= DITHER * span_ns + noise_ns &&
		    (double)error_ns <= (change - ADJTIME_SLEW) * (double)(raw_ns - from_ns))
			return true;
	}
	return false;
}

static bool is_excused(const struct rig *rig, int64_t raw_ns, int64_t error_ns, bool is_settled)
{
	if (!is_settled && slew_passed_for_dither(rig, raw_ns, error_ns))
		return true;
	for (size_t i = 0; rig->has_random_faults && i < rig->device.fault_count; i++)
		if (is_unseen(rig, &rig->device.faults[i], raw_ns, error_ns, is_settled))
			return true;
	return stopped_at_a_knot(rig, raw_ns);
}

bool rig_forecasts_since(const struct rig *rig, double from_s)
{
	const struct resync *resync = resync_before(rig, rig_raw_ns(from_s));

	while (resync < rig->resyncs + rig->resync_count && resync->forecast_valid)
		resync++;
	return resync == rig->resyncs + rig->resync_count;
}

/* A forecast is promised only from the first resync after an event, and if it was not withheld. */
static bool forecast_is_promised(const struct rig *rig, int64_t raw_ns)
{
	/* The value may have been there for a step already, and then the knot before forecast it.
	 */
	int64_t step_ns = (int64_t)(4e9 * (double)rig->device.step_ticks / rig->device.hz) + 1;
	const struct resync *resync = resync_before(rig, raw_ns - step_ns);

	if (rig->asks_only_settled || !resync || !resync->forecast_valid ||
	    !resync_before(rig, raw_ns)->forecast_valid)
		return false;
	for (size_t i = 0; i < rig->device.fault_count && !rig->speed_is_wander; i++) {
		const struct sim_fault *fault = &rig->device.faults[i];

		if (fault->kind <= SIM_SPEED && fault->from_ns <= raw_ns &&
		    fault->from_ns >= resync->device_seen_ns - time_to_show_ns(fault, resync))
			return false;
	}
	for (size_t i = 0; i < rig->host.event_count; i++)
		if (rig->host.events[i].raw_ns <= raw_ns &&
		    rig->host.events[i].raw_ns >=
			    resync->began_ns -
				    (rig->host.raw_is_slewed ? SLIGHT_CHANGE_SHOWS_NS : 0))
			return false;
	return true;
}

static int64_t distance_ns(const struct timesync_time *time, int64_t ns)
{
	return MAX(MAX(time->earliest_ns - ns, ns - time->latest_ns), 0);
}

/* In the time that passed, since a small miss can put a stamp on the wrong side of a step. */
static int64_t miss_ns(const struct rig *rig, int clock, int64_t raw_ns,
		       const struct timesync_time *time)
{
	int64_t least_ns = distance_ns(time, fake_host_time_ns(&rig->host, clock, raw_ns));

	for (size_t i = 0; i < rig->host.event_count; i++) {
		int64_t step_ns = rig->host.events[i].raw_ns;
		int64_t past_ns = step_ns + (step_ns > raw_ns ? 1 : -1);

		least_ns = MIN(
			least_ns,
			llabs(past_ns - raw_ns) +
				distance_ns(time, fake_host_time_ns(&rig->host, clock, past_ns)));
	}
	return least_ns;
}

/* Returns half the interval's width, or -1 for a named error. */
static int64_t ask(struct rig *rig, int64_t raw_ns, int clock, uint32_t flags,
		   struct timesync_time *out)
{
	int64_t truth_ns = fake_host_time_ns(&rig->host, clock, raw_ns);
	struct timesync_query query = { .clock = clock,
					.flags = flags | TIMESYNC_NEAR,
					.epoch = rig->asked_epoch,
					.near_ns = fake_host_time_ns(&rig->host, CLOCK_REALTIME,
								     raw_ns) };
	int r = timesync_convert(rig_open(rig), sim_ticks(&rig->device, raw_ns), &query, out);

	if (r < 0) {
		assert_true(r == -EAGAIN || r == -ESTALE || r == -ERANGE || r == -ENODATA ||
			    r == -ENOTUNIQ);
		return -1;
	}
	assert_between(out->ns, out->earliest_ns, out->latest_ns);
	/* Past the last knot the file forecasts, whatever was asked for. */
	if (!out->settled &&
	    (flags || raw_ns > rig->resyncs[rig->resync_count - 1].device_seen_ns) &&
	    !forecast_is_promised(rig, raw_ns))
		return -1;
	if ((truth_ns < out->earliest_ns || truth_ns > out->latest_ns) &&
	    !is_excused(rig, raw_ns, miss_ns(rig, clock, raw_ns, out), out->settled))
		fail_msg("seed %" PRIu64 ", at %.9f s on clock %d, flags %#x, epoch %" PRIu32
			 ", %s: the truth is outside [%+" PRId64 ", %+" PRId64 "] ns of itself",
			 rig->device.seed, (double)(raw_ns - rig_raw_ns(0)) / 1e9, clock, flags,
			 out->epoch, out->settled ? "settled" : "provisional",
			 out->earliest_ns - truth_ns, out->latest_ns - truth_ns);
	return (out->latest_ns - out->earliest_ns) / 2;
}

static int64_t pick_landmark_ns(struct rig *rig, int64_t anywhere_ns)
{
	uint64_t kind = random_below(&rig->random, 4), pick = random_next(&rig->random);
	const struct resync *resync = resync_before(rig, anywhere_ns);

	if (kind == 0 && rig->host.event_count)
		return rig->host.events[pick % rig->host.event_count].raw_ns;
	if (kind == 1 && rig->device.fault_count)
		return rig->device.faults[pick % rig->device.fault_count].from_ns;
	return kind == 2 && resync ? resync->ended_ns : anywhere_ns;
}

static int64_t pick_moment_ns(struct rig *rig, int64_t from_ns, int64_t until_ns)
{
	int64_t anywhere_ns =
		from_ns + (int64_t)random_below(&rig->random, (uint64_t)(until_ns - from_ns));
	int64_t apart_ns = (int64_t)pow(1e9, random_fraction(&rig->random));
	int64_t near_ns = pick_landmark_ns(rig, anywhere_ns) +
			  (random_below(&rig->random, 2) ? apart_ns : -apart_ns);

	return near_ns >= from_ns && near_ns < until_ns ? near_ns : anywhere_ns;
}

static int compare_ns(const void *a, const void *b)
{
	return (*(const int64_t *)a > *(const int64_t *)b) -
	       (*(const int64_t *)a < *(const int64_t *)b);
}

/*
 * A restart just after a wrap reads as a stop, and is unseen if that is shorter than the brackets.
 * The ticks then run back by so much, and their times with them.
 */
static bool restart_hid_in_brackets(const struct rig *rig, int64_t from_ns, int64_t until_ns,
				    int64_t back_ns)
{
	for (size_t i = 0; i < rig->device.fault_count; i++) {
		const struct sim_fault *fault = &rig->device.faults[i];
		struct around around;

		if (fault->kind == SIM_RESET && fault->from_ns > from_ns &&
		    fault->from_ns <= until_ns &&
		    sim_ticks(&rig->device, until_ns) < sim_ticks(&rig->device, from_ns) &&
		    find_around(rig, fault->from_ns, fault->from_ns, &around))
			return back_ns <= around.after->blur_ns;
	}
	return false;
}

static void check_clock(struct rig *rig, int clock, const int64_t *moments_ns, struct tally *tally)
{
	struct timesync_time time, previous = { 0 };
	int64_t previous_moment_ns = 0;

	for (size_t i = 0; i < MOMENTS; i++) {
		int64_t half_ns = ask(rig, moments_ns[i], clock, TIMESYNC_PREDICTED, &time);

		tally->asked++;
		tally->predicted += half_ns >= 0;
		tally->widest_predicted_ns = MAX(tally->widest_predicted_ns, half_ns);
		half_ns = ask(rig, moments_ns[i], clock, 0, &time);
		if (half_ns < 0 || !time.settled)
			continue;
		tally->settled++;
		tally->widest_ns = MAX(tally->widest_ns, half_ns);
		tally->worst_error_ns =
			MAX(tally->worst_error_ns,
			    llabs(time.ns - fake_host_time_ns(&rig->host, clock, moments_ns[i])));
		if (clock != CLOCK_REALTIME && time.epoch == previous.epoch &&
		    time.ns < previous.ns &&
		    !restart_hid_in_brackets(rig, previous_moment_ns, moments_ns[i],
					     previous.ns - time.ns))
			fail_msg("seed %" PRIu64
				 ", at %.9f s on clock %d: time runs back by %" PRId64 " ns",
				 rig->device.seed, (double)(moments_ns[i] - rig_raw_ns(0)) / 1e9,
				 clock, previous.ns - time.ns);
		previous = time;
		previous_moment_ns = moments_ns[i];
	}
}

struct tally rig_check(struct rig *rig, double from_s, double until_s)
{
	int64_t moments_ns[MOMENTS];
	struct tally tally = { 0 };

	for (size_t i = 0; i < MOMENTS; i++)
		moments_ns[i] = pick_moment_ns(rig, rig_raw_ns(from_s), rig_raw_ns(until_s));
	qsort(moments_ns, MOMENTS, sizeof(moments_ns[0]), compare_ns);
	for (size_t i = 0; i < (rig->config.mode == TRACKER_LOGGED ? 1 : ARRAY_SIZE(clocks)); i++)
		check_clock(rig, clocks[i], moments_ns, &tally);
	return tally;
}

struct tally rig_check_answered(struct rig *rig, double from_s, double until_s)
{
	struct tally tally = rig_check(rig, from_s, until_s);

	if (tally.settled != tally.asked || tally.predicted != tally.asked)
		fail_msg("seed %" PRIu64
			 ", from %g to %g s: of %zu, %zu were settled and %zu predicted",
			 rig->device.seed, from_s, until_s, tally.asked, tally.settled,
			 tally.predicted);
	return tally;
}
