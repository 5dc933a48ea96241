#include "log_fit.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "clock_steps.h"
#include "daemon/estimator/held_bursts.h"
#include "daemon/estimator/knot_maker.h"
#include "daemon/estimator/step.h"
#include "false_run.h"
#include "knot_queue.h"
#include "left_over.h"
#include "log_span.h"
#include "lost_run.h"
#include "short_log.h"

/* Each pass can bring to light what the one before hid, but seldom more than once. */
#define MOST_PASSES 8
#define MOST_WANDER_PASSES 3
#define MOST_LEFT_OVER_ROUNDS 3

struct pass {
	struct reading_log *log;
	struct knot_queue queue;
	struct log_fit_report *report;
	struct tracker *tracker;
	struct clock_steps steps;
	struct knot before_last; /* the knot before the report's last */
	uint8_t number; /* from 1 */
	uint64_t left_over_off_ns; /* the most of any burst since the last knot */
	double skipped_off_ns; /* how far the false bursts since the last knot lay off its line */
	size_t skipped_run; /* how many bursts the last run of false ones had, */
	size_t knots_since_run; /* and the knots of the line that has followed it */
	uint64_t contradicted; /* readings that were rejected although the device answered */
	const char *cause; /* of the last burst that a fault made useless */

	/* What it has learnt for the next. */
	uint32_t wander_ppb;
	uint64_t wander_line;
	bool found_false, found_unsteady, has_false_brackets, ends_in_false_brackets;
};

static void add_notice(struct log_fit_report *report, uint64_t line, const char *text)
{
	if (report->notice_count < LOG_FIT_NOTICES) {
		report->notices[report->notice_count].line = line;
		SET_TEXT(report->notices[report->notice_count].text, "%s", text);
	}
	report->notice_count++;
}

/* Marks the bursts that brought the last @count knots before @end, and those held back for them. */
static void mark_false(struct pass *pass, struct log_burst *end, size_t count)
{
	while (end > pass->log->bursts && !end[-1].knots)
		end--;
	for (; end > pass->log->bursts && (count || !end[-1].knots); end--) {
		count -= MIN(count, end[-1].knots);
		if (!end[-1].false_since_pass)
			end[-1].false_since_pass = pass->number;
	}
	pass->found_false = true;
}

static void mark_unsteady(struct pass *pass, struct log_burst *burst, int64_t steady_until_ns)
{
	struct log_burst *first = pass->log->bursts, *end = burst;

	burst->is_unsteady = pass->found_unsteady = true;
	for (; burst > first && !burst[-1].is_unsteady &&
	       (!burst[-1].knots || burst[-1].knot_ns > steady_until_ns);
	     burst--)
		burst[-1].is_unsteady = true;
	/* That the first bursts lay on no later line is no longer held against them. */
	for (bool is_start = burst == first; is_start && burst < end && burst->false_since_pass;
	     burst++)
		burst->false_since_pass = 0;
}

/* A line that is briefer than the run that it proved false, and then breaks, may be the false one.
 */
static void doubt_brief_witness(struct pass *pass, struct log_burst *burst,
				const struct tracker_result *result)
{
	const struct knot *next = result->knots;

	if (!result->knot_count)
		return;
	if (pass->knots_since_run &&
	    (next->epoch != pass->report->last.epoch || next->flags & KNOT_ORDER_ONLY)) {
		if (pass->knots_since_run < pass->skipped_run && !result->retract_count &&
		    pass->report->last.spread_ppb != SPREAD_UNKNOWN_PPB)
			mark_false(pass, burst, pass->knots_since_run);
		pass->skipped_run = 0;
	}
	pass->knots_since_run += result->knot_count;
}

static void learn(struct pass *pass, struct log_burst *burst, const struct tracker_result *result)
{
	if (result->retract_count)
		mark_false(pass, burst, result->retract_count);
	doubt_brief_witness(pass, burst, result);
	if (result->turned_unsteady && !burst->is_unsteady)
		mark_unsteady(pass, burst, result->steady_until_ns);
	if (result->wander_ppb > pass->wander_ppb) {
		pass->wander_ppb = result->wander_ppb;
		pass->wander_line = pass->wander_line ? pass->wander_line : burst->line;
	}
	if (result->fault || result->state != TIMESYNC_STATE_FAILING)
		pass->contradicted += result->rejected_readings;
	if (result->fault)
		pass->cause = result->problem;
	pass->ends_in_false_brackets = result->fault == TRACKER_FAULT_FALSE_BRACKETS;
	pass->has_false_brackets |= pass->ends_in_false_brackets;
}

static void tally(struct log_fit_report *report, uint64_t line, const struct tracker_result *result)
{
	struct timesync_device_info *device = &report->device;

	device->resyncs++;
	device->rejected_readings += result->rejected_readings;
	device->epoch = report->last.epoch;
	device->state = result->state;
	device->step_ticks = result->step_ticks;
	device->wander_ppb = result->wander_ppb;
	report->end_problem = result->problem;
	report->predicts = result->forecast_valid;
	if (result->notice) {
		add_notice(report, line, result->notice);
		SET_TEXT(device->problem, "%s", result->notice);
	}
}

/* How far a reading ends from the line through @knot, if whole wraps do not count. */
static double off_line_ns(const struct knot *knot, double tick_ns,
			  const struct timesync_reading *reading)
{
	uint64_t mask = counter_mask(knot->bits);
	double span_ns = (double)(reading->after_ns - knot->realtime_ns);
	double moved_ns = (double)(int64_t)((reading->ticks - knot->ticks) & mask) * tick_ns;

	return fabs(remainder(moved_ns - span_ns, ((double)mask + 1) * tick_ns));
}

static void skip_false(struct pass *pass, const struct log_burst *burst)
{
	const struct timesync_reading *reading = &pass->log->readings[burst->first];
	const struct knot *last = &pass->report->last;

	if (burst == pass->log->bursts || !burst[-1].false_since_pass) {
		add_notice(pass->report, burst->line,
			   "the bursts that begin here proved false, and are left out");
		pass->skipped_run = pass->knots_since_run = 0;
	}
	pass->skipped_run += last->epoch > 0;
	pass->report->device.rejected_readings += burst->count;
	pass->contradicted += burst->count;
	if (last->epoch)
		pass->skipped_off_ns =
			MAX(pass->skipped_off_ns,
			    off_line_ns(last, slope_to_double(last->raw_slope), reading) +
				    (double)(reading->after_ns - reading->before_ns));
}

/* Bursts that seemed false may also have seen a step of the clock, or of the counter, undone. */
static void allow_for_skipped(struct pass *pass, struct knot *knot)
{
	const struct knot *last = &pass->report->last;

	if (knot->epoch == last->epoch)
		knot->bow_ns += (uint64_t)ceil(
			MIN(pass->skipped_off_ns, (double)(knot->raw_ns - last->raw_ns)));
	pass->skipped_off_ns = 0;
}

/*
 * A burst that a segment passes over may be true after all: if the oscillator can have strayed that
 * far, or the counter can have lost a whole wrap around it. The burst @end brought @knot.
 */
static void allow_for_dropped(const struct reading_log *log, size_t end, const struct knot *last,
			      struct knot *knot)
{
	double span_ns = (double)(knot->raw_ns - last->raw_ns);
	double tick_ns = span_ns / (double)(knot->ticks - last->ticks), bow_ns = 0;

	if (knot->epoch != last->epoch || knot->spread_ppb == SPREAD_UNKNOWN_PPB)
		return;
	for (size_t i = end; i > 0 && !log->bursts[i - 1].knots; i--) {
		const struct timesync_reading *first = &log->readings[log->bursts[i - 1].first];
		double off_ns = off_line_ns(last, tick_ns, first) + tick_ns +
				(double)(first->after_ns - first->before_ns);

		/* The burst that @last was made of may lie up to a tick after it. */
		if (first->before_ns <= last->realtime_ns + last->late_ns ||
		    log_burst_is_blank(log, i - 1) ||
		    first[log->bursts[i - 1].count - 1].after_ns >= knot->realtime_ns)
			continue;
		if (knot->ticks - last->ticks > log->mask && off_ns > (double)knot->bow_ns)
			bow_ns = span_ns;
		else if (off_ns <= MOST_WANDER * span_ns)
			bow_ns = MAX(bow_ns, off_ns);
	}
	knot->bow_ns = MAX(knot->bow_ns, (uint64_t)ceil(bow_ns));
}

/*
 * If the counter lost time after the last knot, it may have stopped at that very value, unseen. And
 * a value that outlasts its reading may see the clock's next step. So it gets a segment of its own.
 */
static int allow_for_stop_at_knot(struct pass *pass, const struct knot *next)
{
	struct knot *last = &pass->report->last, pair[2] = { *last, *last };
	int64_t tick_ns = (int64_t)ceil(slope_to_double(last->raw_slope));
	int64_t span_ns = next->raw_ns - last->raw_ns;
	bool may_have_stopped =
		next->flags & KNOT_ORDER_ONLY &&
		(int64_t)slope_apply(last->raw_slope, next->ticks - last->ticks) < span_ns;
	bool may_see_step = knot_step_ns(last, next) && last->late_ns > last->bracket_ns;
	int r;

	if (!(may_have_stopped || may_see_step) || last->spread_ppb == SPREAD_UNKNOWN_PPB ||
	    last->epoch != pass->before_last.epoch || last->ticks - pass->before_last.ticks < 2 ||
	    last->raw_ns - pass->before_last.raw_ns <= tick_ns)
		return 0;
	pair[0].ticks--;
	pair[0].realtime_ns -= tick_ns;
	pair[0].boottime_ns = pair[0].monotonic_ns = pair[0].raw_ns -= tick_ns;
	pair[0].late_ns += pair[0].late_ns < UINT32_MAX;
	pair[1].flags &= (uint16_t)~KNOT_ORDER_ONLY;
	if (may_have_stopped)
		pair[1].bow_ns = (uint64_t)span_ns + next->late_ns;
	pair[1].host_bow_ns += (uint64_t)llabs(knot_step_ns(&pass->before_last, next));
	knot_link(&pair[0], &pass->before_last);
	knot_link(&pair[1], &pair[0]);
	*last = pair[1];
	pass->report->knots++;
	knot_queue_retract(&pass->queue);
	r = knot_queue_add(&pass->queue, &pair[0]);
	return r < 0 ? r : knot_queue_add(&pass->queue, &pair[1]);
}

/* Bursts that no line took may be false ones, by as much as they left the line's rate. */
static void allow_for_left_over(struct pass *pass, const struct log_burst *burst,
				struct tracker_result *result)
{
	pass->left_over_off_ns = MAX(pass->left_over_off_ns, burst->off_ns);
	for (struct knot *knot = result->knots; knot < result->knots + result->knot_count; knot++)
		if (knot->flags & KNOT_ORDER_ONLY)
			knot->host_bow_ns = MAX(knot->host_bow_ns, pass->left_over_off_ns);
	if (result->knot_count)
		pass->left_over_off_ns = 0;
}

/* The gap after a knot competes for all that the counter can reach at that knot's rate. */
static void allow_for_lost_run(struct pass *pass, const struct log_burst *burst,
			       struct tracker_result *result)
{
	char text[TIMESYNC_TEXT_SIZE];

	if (result->knot_count) {
		struct knot *knot = &result->knots[result->knot_count - 1];

		knot->raw_slope = knot->monotonic_slope = slope_from_double(
			MIN(slope_to_double(knot->raw_slope), burst->lost_tick_ns));
	}
	SET_TEXT(
		text,
		"the %zu bursts that begin here have no history, as they keep to no line and order cannot count their ticks; if the counter changes speed, give its highest rate as --hz; check --bits, and read it several times a wrap",
		burst->lost_bursts);
	add_notice(pass->report, burst->line, text);
}

/* Applies hindsight to the new knots and to the one before them, and writes them. */
static int write_knots(struct pass *pass, struct knot *knots, size_t count)
{
	struct log_fit_report *report = pass->report;
	int r = count ? allow_for_stop_at_knot(pass, knots) : 0;

	if (count)
		allow_for_skipped(pass, knots);
	if (count && !report->knots)
		left_over_widen_first(pass->log, knots);
	for (size_t i = 0; r == 0 && i < count; i++) {
		knot_link(&knots[i], &report->last);
		pass->before_last = report->last;
		report->last = knots[i];
		r = knot_queue_add(&pass->queue, &knots[i]);
	}
	report->knots += count;
	return r;
}

/* A counter that wraps may also restart just where its old line would have it. */
static bool may_have_restarted(const struct pass *pass, const struct log_burst *burst)
{
	const struct timesync_reading *first = &pass->log->readings[burst->first];
	const struct counter_shape shape = { .mask = pass->log->mask,
					     .lap_ticks = pass->log->lap_ticks };

	return pass->skipped_off_ns > 0 &&
	       (double)counter_shown(&shape, first->ticks) *
			       slope_to_double(pass->report->last.raw_slope) <=
		       1.125 * (double)(first->after_ns - first[-1].before_ns);
}

static int take_out_step(struct pass *pass, const struct log_burst *burst, struct burst *fed)
{
	const struct reading_log *log = pass->log;
	const struct log_burst *next =
		burst + 1 < log->bursts + log->burst_count ? burst + 1 : NULL;
	enum clock_step step = clock_steps_find(&pass->steps, &log->readings[burst->first],
						next ? &log->readings[next->first] : NULL);

	if (step != CLOCK_STEP_NONE &&
	    (pass->report->device.missing_clocks & 1u << CLOCK_REALTIME)) {
		SET_TEXT(pass->report->refusal,
			 "its time runs back at line %" PRIu64
			 ", which only a reboot does to that clock; fit each boot by itself",
			 burst->line);
		return -EDOM;
	}
	fed->restarted = burst->restarted || burst->begins_epoch || step == CLOCK_STEP_UNMEASURED ||
			 (burst > log->bursts && burst[-1].false_since_pass &&
			  may_have_restarted(pass, burst));
	fed->after.realtime_offset_ns = -pass->steps.shift_ns;
	/* Sums of times must stay inside 63 bits. */
	if (pass->steps.shift_ns > INT64_C(1) << 61) {
		SET_TEXT(
			pass->report->refusal,
			"by line %" PRIu64
			" its time has run back by over 70 years; check that the rows are in time order",
			burst->line);
		return -EDOM;
	}
	return 0;
}

static void note_knots(const struct pass *pass, struct log_burst *burst,
		       const struct tracker_result *result)
{
	const struct knot *last = &pass->report->last;

	burst->knots = (uint8_t)result->knot_count;
	burst->knot_is_on_line = last->spread_ppb != SPREAD_UNKNOWN_PPB;
	burst->knot_may_sleep = result->may_sleep;
	burst->epoch = last->epoch;
	burst->knot_ns = last->raw_ns;
	burst->knot_tick_ns = slope_to_double(last->raw_slope);
	burst->held_bursts = 0;
	for (const struct log_burst *next = burst;
	     burst->knots && next > pass->log->bursts && !next[-1].knots &&
	     !next[-1].false_since_pass &&
	     pass->log->readings[next->first - 1].before_ns <=
		     pass->log->readings[burst->first].before_ns &&
	     pass->log->readings[next->first - 1].after_ns >= result->knots->realtime_ns;
	     next--)
		burst->held_bursts++;
}

static int feed(struct pass *pass, struct log_burst *burst)
{
	const struct timesync_reading *logged = &pass->log->readings[burst->first];
	struct timesync_reading readings[TIMESYNC_MAX_BURST];
	struct burst fed = { .readings = readings,
			     .count = burst->count,
			     .is_unsteady = burst->is_unsteady,
			     .is_on_line = burst->is_on_line && !burst->is_unsteady,
			     .is_alone = burst->is_alone };
	struct tracker_result result;
	int r = take_out_step(pass, burst, &fed);

	if (r < 0)
		return r;
	for (size_t i = 0; i < burst->count; i++) {
		readings[i] = logged[i];
		readings[i].before_ns += pass->steps.shift_ns;
		fed.after.raw_ns = readings[i].after_ns += pass->steps.shift_ns;
	}
	tracker_feed(pass->tracker, &fed, &result);
	learn(pass, burst, &result);
	allow_for_left_over(pass, burst, &result);
	if (burst->lost_bursts)
		allow_for_lost_run(pass, burst, &result);
	for (size_t i = 0; i < result.knot_count; i++)
		allow_for_dropped(pass->log, (size_t)(burst - pass->log->bursts),
				  i ? &result.knots[i - 1] : &pass->report->last, &result.knots[i]);
	r = write_knots(pass, result.knots, result.knot_count);
	if (result.knot_count)
		clock_steps_note_knot(&pass->steps, &pass->report->last, &logged[burst->count - 1]);
	tally(pass->report, burst->line, &result);
	note_knots(pass, burst, &result);
	return r;
}

static int finish_pass(struct pass *pass)
{
	struct tracker_result result;
	int r;

	tracker_finish(pass->tracker, &result);
	if (result.turned_unsteady)
		mark_unsteady(pass, &pass->log->bursts[pass->log->burst_count - 1],
			      result.steady_until_ns);
	r = write_knots(pass, result.knots, result.knot_count);
	if (pass->report->last.epoch > pass->report->device.epoch) {
		pass->report->device.epoch = pass->report->last.epoch;
		pass->report->end_problem = NULL;
	}
	return r < 0 ? r : knot_queue_flush(&pass->queue);
}

/* A long step shows only after many readings, but the first knots need it too. */
static void find_first_step(const struct reading_log *log, struct tracker_config *config)
{
	struct step_finder finder = { 0 };

	for (size_t i = 0; i < log->burst_count && !finder.windows_done; i++)
		config->first_step_ticks =
			step_finder_feed(&finder, &log->readings[log->bursts[i].first],
					 log->bursts[i].count, log->mask, 1e9 / log->nominal_hz);
	config->first_step_is_assumed = finder.is_assumed;
}

static uint64_t first_step(const struct tracker_config *config)
{
	return config->step_ticks > 1 ? config->step_ticks : config->first_step_ticks;
}

static struct tracker_config first_config(const struct reading_log *log,
					  const struct timesync_device_info *device)
{
	struct tracker_config config = {
		.mode = TRACKER_LOGGED,
		.nominal_hz = device->nominal_hz,
		.step_ticks = device->step_ticks,
		.bits = device->bits,
		.lap_ticks = log->lap_ticks,
		.wander_ppb = device->wander_ppb,
	};

	find_first_step(log, &config);
	if (!config.wander_ppb)
		config.wander_ppb =
			MAX((uint32_t)(short_log_wander(log, first_step(&config)) * 1e9),
			    TRACKER_DEFAULT_WANDER_PPB);
	return config;
}

static int run_pass(struct pass *pass, const struct timesync_device_info *device,
		    struct tracker_config config)
{
	int r = file_writer_retract(pass->queue.writer, pass->report->knots);

	*pass->report = (struct log_fit_report){ .device = *device };
	config.wander_ppb = pass->wander_ppb;
	if (r == 0)
		r = tracker_new(&config, NULL, &pass->tracker);
	for (size_t i = 0; r == 0 && i < pass->log->burst_count; i++) {
		struct log_burst *burst = &pass->log->bursts[i];

		burst->knots = 0;
		if (burst->false_since_pass && !burst->restarted)
			skip_false(pass, burst);
		else
			r = feed(pass, burst);
	}
	if (r == 0)
		r = finish_pass(pass);
	tracker_free(pass->tracker);
	return r;
}

/* What seemed false under too small an allowance may be true under a larger one. */
static void unmark_false(struct pass *pass)
{
	for (size_t i = 0; i < pass->log->burst_count; i++)
		if (pass->log->bursts[i].false_since_pass == pass->number)
			pass->log->bursts[i].false_since_pass = 0;
}

static int conclude(const struct pass *pass)
{
	struct log_fit_report *report = pass->report;
	const struct reading_log *log = pass->log;
	/* Of a few bursts that lie on no line, some two may still agree by chance. */
	bool may_be_chance =
		report->knots == 2 && pass->contradicted * log->burst_count >= log->reading_count;
	bool is_contradictory =
		2 * pass->contradicted > log->reading_count || pass->found_false || may_be_chance;
	size_t restarts = !report->knots || is_contradictory ? left_over_restarts(pass->log) : 0;

	/* Restarts come first, as they also make a counter seem to count down. */
	if (restarts)
		SET_TEXT(
			report->refusal,
			"the counter restarts in at least %zu of the %zu gaps between bursts, which leaves too few bursts in a row to show how it runs; read it more often, or use a counter that does not restart",
			restarts, log->burst_count - 1);
	else if (pass->cause &&
		 (!report->knots || is_contradictory || pass->ends_in_false_brackets))
		SET_TEXT(report->refusal, "%s", pass->cause);
	else if (log->burst_count < 2)
		SET_TEXT(
			report->refusal,
			"it has too few usable readings to give a rate; log at least two, some time apart");
	else if (!report->knots)
		SET_TEXT(
			report->refusal,
			"no two bursts agree (%s); check --bits, that the rows are in time order and span many ticks and brackets, and --hz, which with only two bursts must be right to 200 ppm",
			report->end_problem ? report->end_problem : "all proved false");
	else if (is_contradictory)
		SET_TEXT(
			report->refusal,
			"most of its readings contradict each other; check --bits and --hz, and that each value was read between the two times on its row; for a noisy oscillator give --wander-ppb");
	return report->refusal[0] ? -EDOM : 0;
}

static void tell_of_wander(const struct pass *pass, uint32_t given_ppb)
{
	const uint32_t usual_ppb = given_ppb ? given_ppb : TRACKER_DEFAULT_WANDER_PPB;
	char text[TIMESYNC_TEXT_SIZE];

	if (pass->wander_line) {
		SET_TEXT(
			text,
			"the rate moved by more than the %" PRIu32
			" ppb a second allowed, so all bounds are widened as for --wander-ppb %" PRIu32,
			usual_ppb, pass->wander_ppb);
		add_notice(pass->report, pass->wander_line, text);
	} else if (pass->wander_ppb > usual_ppb) {
		SET_TEXT(
			text,
			"the rate is not a crystal's at --hz, and a short log shows little of its wander, so bounds are as for --wander-ppb %" PRIu32
			"; log for longer, or give that option",
			pass->wander_ppb);
		add_notice(pass->report, pass->log->bursts[0].line, text);
	}
}

static int run_passes(struct pass *pass, const struct timesync_device_info *device,
		      const struct tracker_config *config)
{
	for (int count = 1; count <= MOST_PASSES; count++) {
		uint32_t wander_ppb = pass->wander_ppb;
		bool has_grown;
		int r;

		*pass = (struct pass){ .log = pass->log,
				       .queue.writer = pass->queue.writer,
				       .report = pass->report,
				       .number = pass->number + 1,
				       .wander_ppb = wander_ppb,
				       .wander_line = pass->wander_line };
		r = run_pass(pass, device, *config);
		if (r < 0)
			return r;
		has_grown = pass->wander_ppb > wander_ppb && count <= MOST_WANDER_PASSES;
		if (pass->ends_in_false_brackets ||
		    !(has_grown || pass->found_false || pass->found_unsteady))
			break;
		if (has_grown)
			unmark_false(pass);
	}
	return conclude(pass);
}

int log_fit(struct reading_log *log, const struct timesync_device_info *device,
	    struct file_writer *writer, struct log_fit_report *out)
{
	const struct tracker_config config = first_config(log, device);
	struct pass pass = {
		.log = log, .queue.writer = writer, .report = out, .wander_ppb = config.wander_ppb
	};
	int r;

	*out = (struct log_fit_report){ 0 };
	r = run_passes(&pass, device, &config);
	if (r == 0 && false_run_mark(log, pass.number))
		r = run_passes(&pass, device, &config);
	for (int round = 0; round < MOST_LEFT_OVER_ROUNDS; round++) {
		if ((r < 0 && (r != -EDOM || pass.has_false_brackets)) ||
		    !left_over_mark(log, r < 0 ? NULL : &out->last, first_step(&config)))
			break;
		r = run_passes(&pass, device, &config);
	}
	if (r == 0 && lost_run_mark(log))
		r = run_passes(&pass, device, &config);
	if (r == 0)
		tell_of_wander(&pass, device->wander_ppb);
	return r;
}
