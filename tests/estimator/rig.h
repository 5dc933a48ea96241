/*
 * A simulated device and host, driven as the daemon drives them, through the tracker and a
 * calibration file to the library's answers, which are held against the truth.
 *
 * Times in seconds count from the moment at which the rig starts.
 */
#pragma once

#include "check.h"
#include "fake_host.h"
#include "drivers/sim_model.h"
#include "lib/format/file_writer.h"

struct resync {
	int64_t began_ns;
	int64_t late_ns; /* when the last three readings began, which it takes to show a stop */
	int64_t ended_ns;
	int64_t device_seen_ns; /* when the newest knot's burst began */
	int64_t blur_ns; /* how wide that knot's margins are together */
	uint64_t ticks; /* of that knot, as the device shows them */
	uint32_t wander_ppb;
	uint32_t epoch;
	bool is_under_order; /* only order bounds that knot */
	bool forecast_valid;
};

struct rig {
	/* The set-up. rig_new() gives a 50 MHz crystal, read 16 times in 0.6 us each. */
	struct sim_model device;
	struct fake_host host;
	struct tracker_config config;
	size_t burst_readings;
	double request_ns; /* each way takes between its time and twice that */
	double reply_ns;
	double interval_s; /* between bursts; 0 to let the tracker choose */
	double push_delay_s;
	uint32_t asked_epoch; /* named in queries, unless 0 */
	bool speed_is_wander; /* so forecasts must hold through changes of speed */
	bool asks_only_settled; /* as a nap that nothing has shown yet spoils a forecast */
	bool has_random_faults; /* so some may be of the kinds that cannot be seen */
	/* Spoils a burst's readings, if set. */
	void (*spoil)(struct rig *rig, struct timesync_reading *readings, size_t count);

	/* What has happened. */
	int64_t now_ns;
	uint64_t random;
	struct tracker_result result;
	struct knot last;
	size_t knot_count;
	size_t retracted;
	size_t rejected;
	size_t notice_count;
	char notice[TIMESYNC_TEXT_SIZE];
	size_t resync_count;

	struct resync *resyncs;
	struct knot *knots;
	struct host_sample previous_push;
	struct tracker *tracker;
	int fd;
	struct file_writer *writer;
	struct timesync *ts;
	struct timesync_device *handle;
};

/* Of answers that held the truth; any other fails the test. */
struct tally {
	size_t asked;
	size_t settled;
	size_t predicted;
	int64_t widest_ns; /* half of the widest settled interval */
	int64_t widest_predicted_ns;
	int64_t worst_error_ns; /* of a settled time */
};

struct rig *rig_new(uint64_t seed);
void rig_free(struct rig *rig);

int64_t rig_raw_ns(double at_s);
void rig_fault(struct rig *rig, enum sim_fault_kind kind, double at_s, double for_s, double size);
/* Add them in time order. */
void rig_host_event(struct rig *rig, enum host_event_kind kind, double at_s, double size);

/* One burst, now. */
void rig_resync(struct rig *rig);
void rig_run_until(struct rig *rig, double until_s);
/* No bursts until then. */
void rig_skip_to(struct rig *rig, double until_s);
/* The next burst finds a new tracker that has only the last knot. */
void rig_stop_daemon(struct rig *rig);

/* Ends the run, and opens its file. */
struct timesync_device *rig_open(struct rig *rig);
/* Asks about many moments on every clock, most of all around faults and resyncs. */
struct tally rig_check(struct rig *rig, double from_s, double until_s);
/* The same, where every moment must have a settled and a predicted answer. */
struct tally rig_check_answered(struct rig *rig, double from_s, double until_s);
/* Whether every resync since then has left a forecast. */
bool rig_forecasts_since(const struct rig *rig, double from_s);

/* A test whose state is a new rig. */
#define RIG_TEST(test) cmocka_unit_test_setup_teardown(test, rig_set_up, rig_tear_down)
int rig_set_up(void **state);
int rig_tear_down(void **state);
/* Replaces the test's rig with a new one, for the next of several cases. */
struct rig *rig_renew(void **state);
