/* Takes each burst in, and says how the device is doing and when to look again. */
#include "tracker_private.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "lib/base/util.h"

#define NOMINAL_TOLERANCE 1e-3

int tracker_new(const struct tracker_config *config, const struct knot *last, struct tracker **out)
{
	struct tracker *tracker;
	int r;

	if (config->bits < 1 || config->bits > 64 || !(config->nominal_hz > 0))
		return -EINVAL;
	tracker = calloc(1, sizeof(*tracker));
	if (!tracker)
		return -ENOMEM;
	r = filter_new(&tracker->maker.filter);
	if (r < 0) {
		free(tracker);
		return r;
	}
	tracker->config = *config;
	tracker->shape =
		(struct counter_shape){ counter_mask(config->bits), MAX(config->step_ticks, 1) };
	allowance_configure(&tracker->allowance, config->wander_ppb);
	if (last) {
		tracker->maker.last = *last;
		if (last->boot_tag == config->boot_tag && last->bits == config->bits &&
		    last->raw_slope && !(last->flags & TIMESYNC_KNOT_VOID))
			epoch_resume(tracker, last);
	}
	*out = tracker;
	return 0;
}

void tracker_free(struct tracker *tracker)
{
	if (!tracker)
		return;
	filter_free(tracker->maker.filter);
	free(tracker);
}

void tracker_reconfigure(struct tracker *tracker, const struct tracker_config *config)
{
	allowance_configure(&tracker->allowance, config->wander_ppb);
	tracker->config.wander_ppb = config->wander_ppb;
	tracker->config.min_period_ns = config->min_period_ns;
	tracker->config.period_ns = config->period_ns;
}

static double ns_per_tick(const struct tracker *tracker)
{
	return tracker->on_course ? rate_middle(tracker->course.rate) :
				    1e9 / tracker->config.nominal_hz;
}

static void tell_of_surprises(struct tracker *tracker, struct tracker_result *out)
{
	double nominal = 1e9 / tracker->config.nominal_hz;
	struct rate_range rate = tracker->course.rate;

	if (!tracker->told_of_rate && tracker->warm &&
	    MAX(rate.least / nominal, nominal / rate.most) > 1 + NOMINAL_TOLERANCE) {
		tracker->told_of_rate = true;
		GIVE_NOTICE(
			tracker, out,
			"the counter runs at %.0f Hz, not at its nominal %.0f Hz; using the measured rate",
			1e9 / slope_to_double(tracker->maker.last.raw_slope),
			tracker->config.nominal_hz);
	} else if (!tracker->told_of_wander &&
		   tracker->allowance.wander > tracker->allowance.configured) {
		tracker->told_of_wander = true;
		GIVE_NOTICE(
			tracker, out,
			"the rate moved by more than the %" PRIu32
			" ppb a second allowed, so bounds are widened; if that is usual for this device, set wander_ppb=%.0f",
			tracker->config.wander_ppb, tracker->allowance.wander * 1e9);
	}
}

static bool is_stuck(struct tracker *tracker, const struct sighting *sighting)
{
	const struct timesync_reading *last = &sighting->readings[sighting->count - 1];
	double step_ns = (double)tracker->shape.step_ticks * ns_per_tick(tracker);

	if (last->ticks != tracker->newest.ticks || !tracker->newest.after_ns) {
		tracker->newest = *last;
		return false;
	}
	return last->ticks == sighting->readings[0].ticks &&
	       (double)(last->before_ns - tracker->newest.after_ns) > 2 * step_ns;
}

static void learn_step(struct tracker *tracker, const struct burst *burst,
		       const struct sighting *sighting)
{
	double tick_ns =
		candidate_rough_ns_per_tick(&tracker->candidate, sighting, ns_per_tick(tracker));
	uint64_t known = tracker->shape.step_ticks;
	uint64_t found = step_finder_feed(&tracker->step_finder, burst->readings, burst->count,
					  tracker->shape.mask, tick_ns);

	/* Two steps must fit a knot's margins. */
	if (tracker->config.step_ticks > 1 || (double)found * tick_ns > 1e9)
		return;
	if (found > known && tracker->on_course)
		course_loosen(&tracker->course,
			      (int64_t)ceil((double)(found - known) * tracker->course.rate.most));
	tracker->shape.step_ticks = found;
}

static void refuse_times(struct tracker *tracker, const struct burst *burst,
			 struct tracker_result *out)
{
	int64_t since_ns = tracker->config.period_ns ? burst->before.monotonic_ns :
						       burst->after.monotonic_ns - LATEST_PUSH_NS;

	if (tracker->host_log.step_seen_ns > MAX(since_ns, 0)) {
		out->problem = "the host clock was stepped during the readings";
		out->awaits_confirmation = true;
		pace_disturb(&tracker->pace);
	} else {
		out->problem = "the readings took over two seconds each, or their times are false";
		out->state = TIMESYNC_STATE_FAILING;
	}
}

static void take_readings(struct tracker *tracker, const struct burst *burst,
			  struct tracker_result *out)
{
	struct sighting sighting;
	int64_t taken_ns;

	if (!sighting_take(&tracker->host_log, burst, tracker->config.period_ns == 0,
			   tracker->shape.mask, &sighting)) {
		refuse_times(tracker, burst, out);
		return;
	}
	/* Only in a log can time run backwards. Live, the pushes have crossed. */
	taken_ns = sighting_end_ns(&sighting);
	if (burst->after.doubt_ns && taken_ns <= tracker->newest_burst_ns) {
		out->problem = "the readings are older than the ones before";
		return;
	}
	tracker->newest_burst_ns = taken_ns;

	learn_step(tracker, burst, &sighting);
	if (tracker->on_course && epoch_follow(tracker, &sighting, out))
		return;
	if (is_stuck(tracker, &sighting)) {
		candidate_clear(&tracker->candidate);
		tracker->stuck_ticks = tracker->newest.ticks;
		tracker->forecast_valid = false;
		out->problem = "the counter is not advancing";
		out->state = TIMESYNC_STATE_FAILING;
		return;
	}
	epoch_hold_back(tracker, &sighting, out);
}

static enum timesync_state calm_state(const struct tracker *tracker)
{
	if (tracker_is_suspicious(tracker))
		return TIMESYNC_STATE_SUSPECT;
	if (!tracker->on_course || tracker->candidate.count)
		return TIMESYNC_STATE_STARTING;
	return tracker->warm ? TIMESYNC_STATE_TRACKING : TIMESYNC_STATE_WARMING_UP;
}

static void watch_host(struct tracker *tracker, const struct burst *burst)
{
	int64_t watch_ns = pace_lifetime_ns(&tracker->pace, &tracker->config);

	/* A last knot from the future is from another boot, whatever its tag says. */
	if (tracker->pace.bursts == 1 && burst->after.raw_ns < tracker->maker.last.raw_ns) {
		tracker->on_course = false;
		tracker->host_log = (struct host_log){ 0 };
	}
	host_log_add(&tracker->host_log, &burst->before, watch_ns);
	host_log_add(&tracker->host_log, &burst->after, watch_ns);
}

static void report(struct tracker *tracker, struct tracker_result *out)
{
	size_t held_readings = candidate_readings(&tracker->candidate);

	if (out->knot_count && !out->notice)
		tell_of_surprises(tracker, out);
	if (!out->knot_count && !host_view_holds(&tracker->maker.last_host, &tracker->host_log))
		tracker->forecast_valid = false;
	if (out->state == TIMESYNC_STATE_FAILING) {
		out->next_period_ns = tracker->config.period_ns;
	} else {
		out->state = calm_state(tracker);
		out->next_period_ns = pace_next_ns(&tracker->pace, &tracker->config,
						   out->knot_count, tracker->maker.rate_is_moving);
	}
	out->rejected_readings = tracker->open_readings - held_readings;
	tracker->open_readings = held_readings;
	out->forecast_valid = tracker->forecast_valid;
	out->step_ticks = tracker->shape.step_ticks;
	out->wander_ppb = (uint32_t)lround(tracker->allowance.wander * 1e9);
}

void tracker_feed(struct tracker *tracker, const struct burst *burst, struct tracker_result *out)
{
	*out = (struct tracker_result){ 0 };
	tracker->open_readings += burst->count;
	pace_note_burst(&tracker->pace, &tracker->config, burst->after.raw_ns);
	watch_host(tracker, burst);
	if (burst->restarted) {
		tracker->on_course = tracker->forecast_valid = false;
		tracker->stuck_ticks = 0;
		candidate_clear(&tracker->candidate);
	}

	if (burst->count) {
		take_readings(tracker, burst, out);
	} else {
		out->problem = "the device could not be read";
		out->state = TIMESYNC_STATE_FAILING;
	}
	report(tracker, out);
}
