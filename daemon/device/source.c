#include "source.h"

#include <errno.h>

#include "daemon/base/log.h"

/* Enough for a break with the past to be confirmed, or for a slow counter to move. */
#define URGENT_TRIES 12
/* A quarter of what may wait in the page, which leaves the store time to take them. */
#define KNOTS_PER_COMMIT 512

int64_t source_room_ns(struct source *source)
{
	uint64_t stored_end = source->watch->stored_end;

	if (stored_end != source->stored_end) {
		source->stored_end = stored_end;
		source->extra_resyncs = (struct token_bucket){ 0 };
	}
	return MIN(token_bucket_ready_ns(&source->extra_resyncs, EXTRA_RESYNCS),
		   source->last_burst_ns + source->period_ns);
}

int64_t source_due_ns(struct source *source)
{
	int64_t due_ns = source->last_burst_ns + MIN(source->next_period_ns, source->period_ns);
	int64_t room_ns = source_room_ns(source);

	if (source->urgent_tries)
		due_ns = MIN(due_ns, source->urgent_ns);
	due_ns = MAX(due_ns, source->last_burst_ns + TRACKER_MIN_PERIOD_NS);
	return source->bursts_begun ? MAX(due_ns, room_ns) : 0;
}

void source_begin_burst(struct source *source)
{
	int64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (now_ns < source->last_burst_ns + source->period_ns)
		token_bucket_take(&source->extra_resyncs, EXTRA_RESYNCS, now_ns);
	source->last_burst_ns = now_ns;
	source->bursts_begun++;
}

void source_hurry(struct source *source)
{
	source_hurry_at(source, 0);
}

void source_hurry_at(struct source *source, int64_t due_ns)
{
	source->urgent_ns = due_ns;
	source->urgent_tries = URGENT_TRIES;
	source->urgent_burst = source->bursts_begun + 1;
	if (source->sampler)
		thread_bell_ring(source->sampler);
}

void source_set_state(struct source *source, enum timesync_state state, const char *problem)
{
	struct timesync_device_info *info = &source->info;
	bool was_usable = state_is_usable(info->state);
	bool is_news = state != info->state || (state == TIMESYNC_STATE_FAILING && problem &&
						strcmp(problem, info->problem) != 0);

	if (state_is_usable(state) && !was_usable)
		log_message(LOG_INFO, source->name, "tracking, in epoch %u", info->epoch);
	else if (problem && is_news && state != TIMESYNC_STATE_STARTING)
		log_message(LOG_WARNING, source->name, "%s: %s", timesync_state_name(state),
			    problem);
	info->state = state;
	if (problem)
		SET_TEXT(info->problem, "%s", problem);
	else
		SET_TEXT(info->problem, "%s%s%s", source->warning,
			 source->warning[0] && source->notice[0] ? "; " : "", source->notice);
	publisher_describe(source->page, info);
}

static void log_nominal_rate(const struct source *source)
{
	static const char *const origins[] = {
		[TIMESYNC_RATE_FROM_DEVICE] = "the device",
		[TIMESYNC_RATE_FROM_CHIP_TABLE] = "the chip table",
		[TIMESYNC_RATE_FROM_DEFAULT] = "the general default",
		[TIMESYNC_RATE_FROM_USER] = "the user",
	};
	const struct timesync_device_info *info = &source->info;

	log_message(LOG_INFO, source->name, "%s: %u bits, nominal rate %.0f Hz from %s",
		    info->model[0] ? info->model : info->driver, info->bits, info->nominal_hz,
		    origins[info->rate_source]);
}

static void configure_tracker(struct source *source)
{
	source->tracker_config.min_period_ns = source->min_period_ns;
	source->tracker_config.period_ns = source->period_ns;
	source->tracker_config.mode = source->spec ? TRACKER_POLLED : TRACKER_PUSHED;
	if (source->tracker)
		tracker_reconfigure(source->tracker, &source->tracker_config);
}

void source_set_periods(struct source *source, int64_t period_ns, const struct config *config)
{
	if (period_ns != source->period_ns && !publisher_holds_an_hour(source->page, period_ns))
		log_message(LOG_NOTICE, source->name,
			    "at this period its page may hold less than an hour, until a restart");
	source->period_ns = period_ns;
	source->min_period_ns = MIN(config->min_period_ns, source->period_ns);
	configure_tracker(source);
}

int source_renew_tracker(struct source *source)
{
	source->notice[0] = '\0';
	if (source->tracker)
		tracker_free(source->tracker);
	source->tracker = NULL;
	return tracker_new(&source->tracker_config, publisher_newest(source->page),
			   &source->tracker);
}

int source_on_open(struct source *source, const struct counter_traits *traits)
{
	struct tracker_config *config = &source->tracker_config;
	struct timesync_device_info *info = &source->info;
	bool is_same = source->tracker && config->bits == traits->bits &&
		       config->nominal_hz == traits->nominal_hz &&
		       config->step_ticks == traits->step_ticks;

	/* Stamps in seconds depend on the nominal rate, so a new one needs a new epoch. A default
	 * is no new rate: it stands in for a board that is silent, or is a guess that varies. */
	source->has_restarted |=
		traits->restarted ||
		(traits->rate_source != TIMESYNC_RATE_FROM_DEFAULT &&
		 publisher_has_other_rate(source->page, traits->nominal_hz,
					  traits->rate_source == TIMESYNC_RATE_FROM_USER));
	if (traits->boot_identity) {
		source->has_restarted |=
			source->boot_identity && source->boot_identity != traits->boot_identity;
		source->boot_identity = traits->boot_identity;
	}
	if (traits->warning[0] && strcmp(traits->warning, source->warning) != 0)
		log_message(LOG_WARNING, source->name, "%s", traits->warning);
	SET_TEXT(source->warning, "%s", traits->warning);
	if (traits->uuid[0])
		SET_TEXT(info->identity, "%s", traits->uuid);
	SET_TEXT(info->model, "%s", traits->model);
	info->nominal_hz = config->nominal_hz = traits->nominal_hz;
	info->bits = config->bits = traits->bits;
	info->rate_source = traits->rate_source;
	config->step_ticks = traits->step_ticks;
	config->wander_ppb = traits->wander_ppb ? traits->wander_ppb : TRACKER_DEFAULT_WANDER_PPB;
	config->boot_tag = source->context->runtime->boot_tag;
	configure_tracker(source);
	if (is_same)
		return 0;

	info->step_ticks = config->step_ticks;
	info->wander_ppb = config->wander_ppb;
	publisher_describe(source->page, info);
	log_nominal_rate(source);
	if (traits->detail[0])
		log_message(LOG_INFO, source->name, "%s", traits->detail);
	return source_renew_tracker(source);
}

static void publish(struct source *source, const struct tracker_result *result)
{
	struct timesync_device_info *info = &source->info;
	const struct knot *newest = publisher_newest(source->page);
	bool had_epoch = newest && !(newest->flags & KNOT_FILLER);
	bool may_forecast = result->forecast_valid && source->bursts_begun > source->stepped_burst;

	if (!may_forecast)
		publisher_withhold(source->page, true);
	publisher_retract(source->page, result->retract_count);
	for (size_t i = 0; i < result->knot_count; i++)
		publisher_append(source->page, &result->knots[i]);
	if (may_forecast && result->knot_count)
		publisher_withhold(source->page, false);

	if (result->retract_count)
		log_message(LOG_WARNING, source->name, "the last %zu knots proved false",
			    result->retract_count);
	if (result->knot_count && result->knots[result->knot_count - 1].epoch != info->epoch) {
		if (had_epoch)
			log_message(LOG_NOTICE, source->name,
				    "the counter restarted, so epoch %u has ended", info->epoch);
		info->epoch = result->knots[result->knot_count - 1].epoch;
		source->awaits_new_epoch = false;
		store_thread_commit_soon(source->context->store_thread, source->watch);
	}
	if (result->knot_count && source->page->end - source->watch->stored_end >= KNOTS_PER_COMMIT)
		store_thread_commit_soon(source->context->store_thread, source->watch);
	if (result->notice) {
		log_message(LOG_WARNING, source->name, "%s", result->notice);
		SET_TEXT(source->notice, "%s", result->notice);
	}
	info->resyncs += result->knot_count > 0;
	info->rejected_readings += result->rejected_readings;
	info->step_ticks = result->step_ticks;
	info->wander_ppb = result->wander_ppb;
}

static void decide_what_next(struct source *source, const struct tracker_result *result,
			     bool has_readings)
{
	bool is_settled = result->knot_count && !result->awaits_confirmation;

	if (is_settled)
		source->settled_burst = source->bursts_begun;
	/* A request that came during this burst needs another. */
	if (source->bursts_begun >= source->urgent_burst && source->urgent_tries)
		source->urgent_tries = is_settled || !has_readings ? 0 : source->urgent_tries - 1;
	if (!is_settled && !source->urgent_tries && source->spec)
		source->failed_burst = source->bursts_begun;
	source->next_period_ns =
		result->next_period_ns ? result->next_period_ns : source->period_ns;
	source->info.period_ns = MIN(source->next_period_ns, source->period_ns);
	source_tell_waiters(source);
}

void source_end_burst(struct source *source, struct burst *burst, int error, const char *problem)
{
	struct tracker_result result = { 0 };
	bool has_readings = burst->count > 0;

	burst->restarted = source->has_restarted && has_readings;
	source->has_restarted &= !has_readings;
	source->awaits_new_epoch |= burst->restarted;
	if (source->tracker) {
		tracker_feed(source->tracker, burst, &result);
		publish(source, &result);
	}
	decide_what_next(source, &result, has_readings);
	if (has_readings)
		source_set_state(source, result.state, result.knot_count ? NULL : result.problem);
	else
		source_set_state(source,
				 error == -ENODEV ? TIMESYNC_STATE_ABSENT : TIMESYNC_STATE_FAILING,
				 problem);
}

void source_tell_waiters(struct source *source)
{
	if (source->is_awaited)
		mailbox_post(source->context->mailbox, &source->progress);
}
