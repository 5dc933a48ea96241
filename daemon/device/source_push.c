#include "source_push.h"

#include <errno.h>

#include "host_clock.h"

#define OLDEST_PUSH_NS (5 * NS_PER_S)
#define PUSH_SILENCE_NS (10 * NS_PER_S)

bool source_is_pushed(const struct source *source)
{
	return strcmp(source->info.driver, PUSH_DRIVER_NAME) == 0;
}

static int64_t longest_silence_ns(const struct source *source)
{
	const struct knot *newest = publisher_newest(source->page);

	return MAX(PUSH_SILENCE_NS, newest ? newest->lifetime_ms * NS_PER_MS : 0);
}

void source_expect_pushes(struct source *source)
{
	const struct knot *newest = publisher_newest(source->page);

	if (!source_is_pushed(source) || !newest || newest->boot_tag != source->page->boot_tag ||
	    clock_ns(CLOCK_REALTIME) - newest->realtime_ns > longest_silence_ns(source))
		return;
	source->last_burst_ns = clock_ns(CLOCK_MONOTONIC);
	source_set_state(source, TIMESYNC_STATE_STARTING, "waiting for the next push");
}

bool source_pushes_have_ceased(const struct source *source, int64_t now_ns)
{
	return source_is_pushed(source) && source->info.state != TIMESYNC_STATE_ABSENT &&
	       !source->is_released && now_ns - source->last_burst_ns > longest_silence_ns(source);
}

static int begin_pushes(struct source *source, const struct timesync_counter *counter,
			const struct config *config)
{
	struct counter_traits traits = {
		.nominal_hz = counter->nominal_hz,
		.rate_source = TIMESYNC_RATE_FROM_USER,
		.bits = counter->bits,
		.step_ticks = counter->step_ticks,
		.wander_ppb = counter->wander_ppb,
	};
	static const struct device_spec no_options;
	int r;

	driver_complete_traits(&no_options, &traits);
	source_set_periods(source, config->period_ns, config);
	r = source_on_open(source, &traits);
	if (r == 0 && source->info.state == TIMESYNC_STATE_ABSENT) {
		source->last_burst_ns = clock_ns(CLOCK_MONOTONIC);
		source_set_state(source, TIMESYNC_STATE_STARTING,
				 "no readings have been pushed yet");
	}
	return r;
}

int source_register_push(struct source *source, const struct timesync_counter *counter,
			 uint32_t uid, const struct config *config)
{
	int r = -EPERM;

	pthread_mutex_lock(&source->lock);
	if (source_is_pushed(source) && source->info.owner_uid == uid)
		r = begin_pushes(source, counter, config);
	pthread_mutex_unlock(&source->lock);
	return r;
}

static bool are_recent_and_ordered(const struct timesync_reading *readings, size_t count)
{
	int64_t now_ns = clock_ns(CLOCK_REALTIME), earliest_ns = now_ns - OLDEST_PUSH_NS;

	for (size_t i = 0; i < count; i++) {
		if (readings[i].before_ns < earliest_ns ||
		    readings[i].after_ns < readings[i].before_ns || readings[i].after_ns > now_ns)
			return false;
		earliest_ns = readings[i].before_ns;
	}
	return true;
}

static int feed_push(struct source *source, const struct timesync_reading *readings, size_t count)
{
	struct burst burst = { .readings = readings, .count = count };

	if (clock_ns(CLOCK_MONOTONIC) < source_room_ns(source))
		return -EBUSY;
	host_clock_sample(&burst.after);
	burst.before = source->last_push.raw_ns ? source->last_push : burst.after;
	source->last_push = burst.after;
	source_begin_burst(source);
	source_end_burst(source, &burst, 0, NULL);
	return 0;
}

/* A later registration, with another rate or width, may have been lost with the last knots. */
static bool may_be_misdescribed(const struct source *source)
{
	const struct knot *newest = publisher_newest(source->page);

	return newest &&
	       (source->page->loss_position == source->page->end || (newest->flags & KNOT_FILLER));
}

int source_push(struct source *source, const struct timesync_reading *readings, size_t count,
		uint32_t uid, const struct config *config)
{
	const struct timesync_device_info *info = &source->info;
	int r = 0;

	pthread_mutex_lock(&source->lock);
	if (!source_is_pushed(source) || info->owner_uid != uid || source->is_released)
		r = -EPERM;
	else if (!are_recent_and_ordered(readings, count))
		r = -EINVAL;
	else if (!source->tracker && may_be_misdescribed(source))
		r = -ENODEV;
	/* The program registered with an earlier run of the daemon. */
	else if (!source->tracker)
		r = begin_pushes(source,
				 &(struct timesync_counter){ .nominal_hz = info->nominal_hz,
							     .step_ticks = info->step_ticks,
							     .bits = info->bits,
							     .wander_ppb = info->wander_ppb },
				 config);
	if (r == 0)
		r = feed_push(source, readings, count);
	pthread_mutex_unlock(&source->lock);
	return r;
}

struct push_use source_push_use(struct source *source)
{
	const struct runtime *runtime = source->context->runtime;
	struct push_use use = { 0 };
	const struct knot *newest;

	pthread_mutex_lock(&source->lock);
	newest = publisher_newest(source->page);
	use.is_pushed = source_is_pushed(source);
	use.is_live = use.is_pushed && source->info.state != TIMESYNC_STATE_ABSENT &&
		      !source->is_released;
	use.owner_uid = source->info.owner_uid;
	if (source->last_burst_ns || !newest)
		use.idle_ns = clock_ns(CLOCK_MONOTONIC) -
			      MAX(source->last_burst_ns, runtime->started_monotonic_ns);
	else if (newest->boot_tag == runtime->boot_tag)
		use.idle_ns = clock_ns(CLOCK_BOOTTIME) - runtime->time_offsets.boottime_ns -
			      newest->boottime_ns;
	else
		use.idle_ns = clock_ns(CLOCK_REALTIME) - newest->realtime_ns;
	pthread_mutex_unlock(&source->lock);
	return use;
}
