#include "rig.h"

#include <math.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/estimator/knot_maker.h"

#define START_RAW_NS (1000 * NS_PER_S)
#define MAX_RESYNCS 100000
#define SAMPLE_COST_NS 1500
#define LOOP_COST_NS 30

struct rig *rig_new(uint64_t seed)
{
	struct rig *rig = calloc(1, sizeof(*rig));
	const struct timesync_host_info host = { .host_name = "rig" };

	assert_non_null(rig);
	*rig = (struct rig){
		.device = { .hz = 50e6,
			    .ppm = 23,
			    .drift_ppb = 50,
			    .wander_ppb = 200,
			    .seed = seed,
			    .start_ticks = 123456789012,
			    .step_ticks = 1,
			    .bits = 64 },
		.host.booted_ns = 1800000000 * NS_PER_S,
		.config = { .step_ticks = 1,
			    .wander_ppb = TRACKER_DEFAULT_WANDER_PPB,
			    .boot_tag = 1,
			    .min_period_ns = TRACKER_MIN_PERIOD_NS,
			    .period_ns = NS_PER_S },
		.burst_readings = 16,
		.request_ns = 200,
		.reply_ns = 200,
		.now_ns = START_RAW_NS,
		.random = seed,
		.resyncs = calloc(MAX_RESYNCS, sizeof(struct resync)),
		.knots = malloc(MAX_RESYNCS * sizeof(struct knot)),
		.fd = memfd_create("calibration", MFD_CLOEXEC),
	};
	assert_true(rig->resyncs && rig->knots);
	assert_int_equal(file_writer_new(rig->fd, &host, &rig->writer), 0);
	return rig;
}

void rig_free(struct rig *rig)
{
	timesync_close(rig->ts);
	file_writer_free(rig->writer);
	close(rig->fd);
	tracker_free(rig->tracker);
	free(rig->resyncs);
	free(rig->knots);
	free(rig);
}

int rig_set_up(void **state)
{
	*state = rig_new(test_seed());
	return 0;
}

int rig_tear_down(void **state)
{
	rig_free(*state);
	return 0;
}

struct rig *rig_renew(void **state)
{
	struct rig *old = *state;

	*state = rig_new(random_next(&old->random));
	rig_free(old);
	return *state;
}

int64_t rig_raw_ns(double at_s)
{
	return START_RAW_NS + llround(at_s * 1e9);
}

void rig_fault(struct rig *rig, enum sim_fault_kind kind, double at_s, double for_s, double size)
{
	sim_add_fault(&rig->device,
		      (struct sim_fault){ kind, rig_raw_ns(at_s), rig_raw_ns(at_s + for_s), size });
}

void rig_host_event(struct rig *rig, enum host_event_kind kind, double at_s, double size)
{
	assert_true(rig->host.event_count < FAKE_HOST_MAX_EVENTS);
	rig->host.events[rig->host.event_count++] =
		(struct host_event){ kind, rig_raw_ns(at_s), size };
}

static int64_t realtime_ns(const struct rig *rig)
{
	return fake_host_time_ns(&rig->host, CLOCK_REALTIME, rig->now_ns);
}

static void spend(struct rig *rig, double least_ns)
{
	rig->now_ns += (int64_t)(least_ns * (1 + random_fraction(&rig->random)));
}

static size_t read_burst(struct rig *rig, struct timesync_reading *readings, int64_t *late_ns)
{
	for (size_t i = 0; i < rig->burst_readings; i++) {
		const struct sim_fault *hang = sim_fault_at(&rig->device, SIM_HANG, rig->now_ns);

		if (sim_fault_at(&rig->device, SIM_VANISH, rig->now_ns))
			return 0;
		if (i == 0 || i + 3 <= rig->burst_readings)
			*late_ns = rig->now_ns;
		readings[i].before_ns = realtime_ns(rig);
		rig->now_ns = hang ? hang->until_ns : rig->now_ns;
		spend(rig, rig->request_ns);
		readings[i].ticks = sim_reply(&rig->device, rig->now_ns);
		spend(rig, rig->reply_ns);
		readings[i].after_ns = realtime_ns(rig);
		spend(rig, LOOP_COST_NS);
	}
	if (rig->spoil)
		rig->spoil(rig, readings, rig->burst_readings);
	return rig->burst_readings;
}

static struct host_sample sample_host(struct rig *rig, int64_t raw_ns)
{
	int64_t wall_ns = fake_host_time_ns(&rig->host, CLOCK_REALTIME, raw_ns);

	if (rig->config.mode == TRACKER_LOGGED)
		return (struct host_sample){ .raw_ns = wall_ns, .monotonic_ns = wall_ns };
	return fake_host_sample(&rig->host, raw_ns, &rig->random);
}

static void start_daemon(struct rig *rig)
{
	if (rig->config.mode != TRACKER_POLLED)
		rig->interval_s = rig->interval_s > 0 ? rig->interval_s : 1;
	rig->config.nominal_hz =
		rig->config.nominal_hz > 0 ? rig->config.nominal_hz : rig->device.hz;
	rig->config.bits = rig->device.bits;
	assert_int_equal(
		tracker_new(&rig->config, rig->last.epoch ? &rig->last : NULL, &rig->tracker), 0);
}

void rig_stop_daemon(struct rig *rig)
{
	tracker_free(rig->tracker);
	rig->tracker = NULL;
	rig->previous_push = (struct host_sample){ 0 };
}

static void assert_follows(const struct knot *knot, const struct knot *previous)
{
	assert_between(knot->epoch, previous->epoch, previous->epoch + 1);
	if (knot->epoch != previous->epoch) {
		assert_true(knot->ticks <= counter_mask(knot->bits));
		assert_int_equal(knot->lifetime_ms, 0);
		return;
	}
	assert_true(knot->ticks > previous->ticks);
	assert_true(knot->raw_ns >= previous->raw_ns);
	assert_true(knot->monotonic_ns >= previous->monotonic_ns);
}

static void keep_result(struct rig *rig)
{
	const struct tracker_result *result = &rig->result;

	assert_true(result->knot_count > 0 || result->problem);
	assert_true(result->retract_count <= rig->knot_count);
	for (size_t i = 1; i <= result->retract_count; i++)
		rig->knots[rig->knot_count - i].flags |= TIMESYNC_KNOT_VOID;
	for (size_t i = 0; i < result->knot_count; i++) {
		assert_follows(&result->knots[i], &rig->last);
		rig->last = rig->knots[rig->knot_count++] = result->knots[i];
	}
	rig->retracted += result->retract_count;
	rig->rejected += result->rejected_readings;
	if (result->notice) {
		SET_TEXT(rig->notice, "%s", result->notice);
		rig->notice_count++;
	}
}

static void trace(const struct rig *rig)
{
	const struct tracker_result *result = &rig->result;

	print_message("# %.6f s: %zu knots, %zu retracted, epoch %" PRIu32 ", step %" PRIu64
		      ", wander %" PRIu32 "; %s %s\n",
		      (double)(rig->now_ns - START_RAW_NS) / 1e9, result->knot_count,
		      result->retract_count, rig->last.epoch, result->step_ticks,
		      result->wander_ppb, result->problem ? result->problem : "",
		      result->notice ? result->notice : "");
}

void rig_resync(struct rig *rig)
{
	struct timesync_reading readings[TIMESYNC_MAX_BURST];
	struct burst burst = { .readings = readings };
	struct resync *resync = &rig->resyncs[rig->resync_count];

	assert_true(rig->resync_count++ < MAX_RESYNCS);
	if (!rig->tracker)
		start_daemon(rig);
	resync->began_ns = rig->now_ns;
	burst.before = sample_host(rig, rig->now_ns);
	rig->now_ns += SAMPLE_COST_NS;
	burst.count = read_burst(rig, readings, &resync->late_ns);
	rig->now_ns += SAMPLE_COST_NS;
	resync->ended_ns = rig->now_ns + llround(rig->push_delay_s * 1e9);
	burst.after = sample_host(rig, resync->ended_ns);
	if (rig->config.mode == TRACKER_PUSHED) {
		burst.before = rig->previous_push.raw_ns ? rig->previous_push : burst.after;
		rig->previous_push = burst.after;
	}

	tracker_feed(rig->tracker, &burst, &rig->result);
	keep_result(rig);
	if (getenv("TIMESYNC_TEST_TRACE"))
		trace(rig);
	resync->epoch = rig->last.epoch;
	resync->blur_ns = (int64_t)rig->last.early_ns + rig->last.late_ns;
	resync->ticks = rig->last.ticks & counter_mask(rig->device.bits);
	resync->wander_ppb = rig->result.wander_ppb;
	resync->is_under_order = rig->last.spread_ppb == SPREAD_UNKNOWN_PPB;
	resync->forecast_valid = rig->result.forecast_valid;
	if (rig->result.knot_count)
		resync->device_seen_ns = resync->began_ns;
	else if (resync > rig->resyncs)
		resync->device_seen_ns = resync[-1].device_seen_ns;
}

/* The daemon's timer wakes it for a step of the host clock. */
static int64_t next_resync_ns(const struct rig *rig)
{
	const struct resync *last = &rig->resyncs[rig->resync_count - 1];
	int64_t soonest_ns = last->ended_ns + TRACKER_MIN_PERIOD_NS;
	int64_t next_ns = last->ended_ns + rig->result.next_period_ns;

	if (rig->interval_s > 0)
		return last->began_ns + llround(rig->interval_s * 1e9);
	for (size_t i = 0; i < rig->host.event_count; i++) {
		const struct host_event *event = &rig->host.events[i];

		if (event->kind <= HOST_SUSPEND && event->raw_ns > last->began_ns)
			next_ns = MIN(next_ns, MAX(event->raw_ns + 100 * NS_PER_US, soonest_ns));
	}
	return next_ns;
}

void rig_run_until(struct rig *rig, double until_s)
{
	for (;;) {
		int64_t next_ns =
			rig->tracker ? MAX(next_resync_ns(rig), rig->now_ns) : rig->now_ns;

		if (next_ns >= rig_raw_ns(until_s))
			return;
		rig->now_ns = next_ns;
		rig_resync(rig);
	}
}

void rig_skip_to(struct rig *rig, double until_s)
{
	rig->now_ns = MAX(rig->now_ns, rig_raw_ns(until_s));
}

struct timesync_device *rig_open(struct rig *rig)
{
	struct timesync_device_info info = { .name = "dut",
					     .nominal_hz = rig->config.nominal_hz,
					     .bits = rig->device.bits,
					     .epoch = rig->last.epoch };
	char path[32];

	if (rig->handle)
		return rig->handle;
	SET_TEXT(path, "/proc/self/fd/%d", rig->fd);
	assert_int_equal(file_writer_add_knots(rig->writer, rig->knots, rig->knot_count), 0);
	assert_int_equal(file_writer_end_device(rig->writer, &info, 0, false), 0);
	assert_int_equal(file_writer_finish(rig->writer), 0);
	assert_int_equal(timesync_open_file(path, &rig->ts), 0);
	assert_int_equal(timesync_get_device(rig->ts, "dut", &rig->handle), 0);
	return rig->handle;
}
