/* Decides what each burst means: the next knot, something to hold back, or a new epoch. */
#include "tracker_private.h"

#include <inttypes.h>

#include "continuity.h"
#include "lib/base/util.h"

#define SILENCE_PERIODS 3
#define STEADY_KNOTS 16
/* After a silence that ends this far from the forecast, what the filter knew only misleads it. */
#define LOST_TRACK_NS 1e6

void epoch_resume(struct tracker *tracker, const struct knot *last)
{
	struct fix fix = { last->ticks, last->raw_ns - last->early_ns,
			   last->raw_ns + last->late_ns };
	double ns_per_tick = slope_to_double(last->raw_slope);
	double spread = MIN(last->spread_ppb / 1e9, 0.5);

	course_begin(&tracker->course, last->wander_ppb / 1e9, &fix,
		     (struct rate_range){ ns_per_tick * (1 - spread), ns_per_tick * (1 + spread) });
	host_log_resume(&tracker->host_log, last);
	tracker->on_course = true;
	tracker->epoch_knots = SIZE_MAX;
	tracker->warm = !(last->flags & TIMESYNC_KNOT_WARMING_UP);
}

static bool has_only_paused(const struct tracker *tracker, uint32_t epoch, uint64_t ticks)
{
	const struct knot *last = &tracker->maker.last;

	return last->epoch && last->epoch != epoch && last->boot_tag == tracker->config.boot_tag &&
	       tracker->stuck_ticks >= MAX(last->ticks, 1) && tracker->stuck_ticks <= ticks;
}

/* @tracker->course has taken the burst already. One that was held back predicts nothing. */
static void publish(struct tracker *tracker, const struct vetted_burst *burst, uint32_t epoch,
		    bool was_held, struct tracker_result *out)
{
	struct knot_terms terms = {
		.host_log = &tracker->host_log,
		.rate = tracker->course.rate,
		.wander = tracker->allowance.wander,
		.step_ticks = tracker->shape.step_ticks,
		.step_is_unseen = tracker->step_finder.is_blind && tracker->config.step_ticks <= 1,
		.rate_known_ns = tracker->course.last.latest_ns,
		.heading = { .epoch = epoch,
			     .bits = (uint16_t)tracker->config.bits,
			     .boot_tag = tracker->config.boot_tag },
	};

	tracker->warm |= course_is_mature(&tracker->course, tracker->allowance.wander);
	if (!tracker->warm)
		terms.heading.flags = TIMESYNC_KNOT_WARMING_UP;
	if (has_only_paused(tracker, epoch, burst->fix.ticks))
		terms.heading.flags |= KNOT_AFTER_PAUSE;
	tracker->stuck_ticks = 0;
	terms.heading.lifetime_ms =
		was_held ?
			0 :
			(uint32_t)(pace_lifetime_ns(&tracker->pace, &tracker->config) / NS_PER_MS);
	knot_maker_add(&tracker->maker, burst, &terms);
	tracker->open_readings -= burst->count;
	out->knots[out->knot_count++] = tracker->maker.last;
	tracker->epoch_knots += tracker->epoch_knots < SIZE_MAX;
	if (was_held)
		return;

	host_log_forget_before(&tracker->host_log, tracker->maker.last.raw_ns);
	candidate_clear(&tracker->candidate);
	tracker->forecast_valid = true;
}

/* Whether a fix may fit only because a silence has widened the tolerance. */
static bool is_doubtful(const struct tracker *tracker, int64_t silence_ns, double miss_ns)
{
	const struct course *course = &tracker->course;
	int64_t usual_ns = pace_usual_ns(&tracker->pace, &tracker->config);
	double doubt = course->rate.most / course->rate.least - 1;

	return silence_ns > SILENCE_PERIODS * usual_ns ||
	       miss_ns > (double)(course->last.latest_ns - course->last.earliest_ns) +
				 (doubt + 2 * wander_over(tracker->allowance.wander, usual_ns)) *
					 (double)usual_ns;
}

bool epoch_follow(struct tracker *tracker, const struct sighting *sighting,
		  struct tracker_result *out)
{
	struct course *course = &tracker->course;
	int64_t now_ns = sighting_end_ns(sighting);
	int64_t silence_ns = now_ns - course->last.latest_ns;
	struct vetted_burst burst;
	struct fix fix;
	double miss_ns;

	tracker->only_doubtful = false;
	if (!fix_vet(sighting, &tracker->shape,
		     course_rate_at(course, tracker->allowance.wander, now_ns), &burst))
		return false;
	fix = burst.fix;
	if (course_has_passed(course, tracker->allowance.wander, tracker->shape.mask, &fix)) {
		tracker->open_readings -= burst.count;
		out->problem = "the readings show nothing later than the last knot";
		out->awaits_confirmation = true;
		return true;
	}
	if (!course_place(course, tracker->allowance.wander, tracker->shape.mask, &fix))
		return false;
	miss_ns = knot_maker_miss_ns(&tracker->maker, &fix);
	tracker->only_doubtful = is_doubtful(tracker, silence_ns, miss_ns);
	if (tracker->only_doubtful || !course_advance(course, tracker->allowance.wander, &fix))
		return false;

	fix_renumber(&burst, fix.ticks);
	publish(tracker, &burst, tracker->maker.last.epoch, false, out);
	allowance_relax(&tracker->allowance, silence_ns, miss_ns);
	return true;
}

static void begin_epoch(struct tracker *tracker, const struct agreement *agreement,
			enum verdict verdict, struct tracker_result *out)
{
	uint32_t epoch = tracker->maker.last.epoch;
	/* No third burst ever bore those two out. */
	bool false_start = verdict != VERDICT_BROKE && tracker->epoch_knots == 2;

	if (false_start || (tracker->on_course && tracker->has_former &&
			    verdict_returns_to(&tracker->former, &tracker->course,
					       tracker->shape.mask, agreement))) {
		out->retract_count = tracker->epoch_knots;
		GIVE_NOTICE(tracker, out,
			    "the readings of epoch %" PRIu32 " proved false, and it is withdrawn",
			    epoch);
	}
	tracker->candidate.needs_third |= false_start;
	tracker->has_former = tracker->on_course && !out->retract_count;
	tracker->former = tracker->course;
	tracker->on_course = true;
	tracker->epoch_knots = 0;
	tracker->warm = false;
}

static void weigh(struct tracker *tracker, struct agreement *agreement, struct tracker_result *out)
{
	enum verdict verdict = VERDICT_BROKE;
	uint32_t epoch = tracker->maker.last.epoch;
	struct agreement joined = *agreement;
	/* It had trouble holding a line at the start, and has not been steady for long. */
	bool restless = tracker->candidate.has_bent && tracker->epoch_knots < STEADY_KNOTS;

	if (tracker->on_course)
		verdict = verdict_on(&tracker->course, tracker->shape.mask, restless, &joined);
	if (verdict == VERDICT_TOO_SOON) {
		candidate_wait(&tracker->candidate);
		return;
	}
	if (verdict == VERDICT_CARRIES_ON ||
	    (verdict == VERDICT_WANDERED && tracker->epoch_knots > 2)) {
		agreement = &joined;
	} else {
		begin_epoch(tracker, agreement, verdict, out);
		epoch++;
	}
	if (verdict != VERDICT_CARRIES_ON ||
	    knot_maker_miss_ns(&tracker->maker, &agreement->bursts[0].fix) > LOST_TRACK_NS) {
		filter_reset(tracker->maker.filter);
		pace_disturb(&tracker->pace);
	}
	tracker->course = agreement->course;
	allowance_raise(&tracker->allowance, agreement->wander);
	for (size_t i = 0; i < agreement->count; i++)
		publish(tracker, &agreement->bursts[i], epoch, i + 1 < agreement->count, out);
}

void epoch_hold_back(struct tracker *tracker, const struct sighting *sighting,
		     struct tracker_result *out)
{
	/* Not widened for a silence: that would let a false burst pass for a change of rate. */
	struct rate_range known_rate = rate_widen(tracker->course.rate, tracker->allowance.wander);
	struct expectation expected = {
		.shape = tracker->shape,
		.wander = tracker->allowance.wander,
		.nominal_ns_per_tick = 1e9 / tracker->config.nominal_hz,
		.known_rate = tracker->on_course ? &known_rate : NULL,
	};
	struct agreement agreement;

	if (!tracker->candidate.count)
		pace_disturb(&tracker->pace);
	tracker->forecast_valid = false;
	if (candidate_offer(&tracker->candidate, sighting, &expected, &agreement))
		weigh(tracker, &agreement, out);
	tracker->open_readings -= tracker->candidate.spare_readings;
	tracker->candidate.spare_readings = 0;
	if (out->knot_count)
		return;
	out->awaits_confirmation = true;
	out->problem = tracker_is_suspicious(tracker) ? "the last readings break with the past" :
							"waiting for bursts that agree";
}
