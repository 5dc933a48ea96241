/*
 * Process 1 of a guest. It runs the real daemon on a simulated counter, does to the kernel's clock
 * all that an NTP client can, and counts the answers whose bounds miss the truth.
 */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/timex.h>
#include <sys/wait.h>
#include <unistd.h>

#include "timesync.h"
#include "drivers/sim_model.h"
#include "lib/base/util.h"

#define RUNTIME_DIR "/tmp/run"
#define MAX_STAMPS 4000
#define PATIENCE_NS (120 * NS_PER_S)
#define CLOCK_COUNT 4

static const int clocks[CLOCK_COUNT] = { CLOCK_REALTIME, CLOCK_BOOTTIME, CLOCK_MONOTONIC,
					 CLOCK_MONOTONIC_RAW };
static const struct sim_model model = { .hz = 1e9, .ppm = 20, .step_ticks = 1, .bits = 64 };

struct stamp {
	uint64_t ticks;
	int64_t before_ns[CLOCK_COUNT];
	int64_t after_ns[CLOCK_COUNT];
};

struct trial {
	pid_t daemon;
	struct timesync *ts;
	struct timesync_device *device;
	int64_t disturbed_ns; /* CLOCK_MONOTONIC_RAW of the last thing done to the clock */
	int64_t offset_ns; /* CLOCK_REALTIME - CLOCK_MONOTONIC at the last stamp */
	size_t forecasts;
	size_t wrong;
	size_t stamp_count;
	struct stamp stamps[MAX_STAMPS];
};

static void require(bool condition, const char *what)
{
	if (condition)
		return;
	printf("gave up on %s (errno %d)\n", what, errno);
	exit(EXIT_FAILURE);
}

static int64_t raw_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC_RAW);
}

static struct timesync_dev_time_info newest_knot(const struct trial *trial)
{
	struct timesync_dev_time_info knot = { 0 };

	if (trial->device)
		timesync_get_dev_time_info(trial->device, &knot);
	return knot;
}

static void start_daemon(struct trial *trial)
{
	int64_t started_ns = raw_ns();

	trial->daemon = fork();
	if (trial->daemon == 0) {
		execl("/accel-timesyncd", "accel-timesyncd", "--runtime-dir", RUNTIME_DIR,
		      "--store", "/tmp/store", "--period", "0.25", "--device",
		      "sim:name=dut,hz=1e9,ppm=20", NULL);
		_exit(EXIT_FAILURE);
	}
	while (newest_knot(trial).start_raw_ns < started_ns) {
		require(raw_ns() < started_ns + PATIENCE_NS, "the daemon's first knot");
		usleep(20000);
		if (!trial->device && (trial->ts || timesync_connect(RUNTIME_DIR, &trial->ts) == 0))
			timesync_get_device(trial->ts, "dut", &trial->device);
	}
}

/* Returns the library's result, and counts an answer that misses the stamp. */
static int judge(struct trial *trial, const struct stamp *stamp, size_t clock,
		 struct timesync_time *out)
{
	const struct timesync_query query = { .clock = clocks[clock] };
	int64_t first_ns = MIN(stamp->before_ns[clock], stamp->after_ns[clock]);
	int64_t last_ns = MAX(stamp->before_ns[clock], stamp->after_ns[clock]);
	int r = timesync_convert(trial->device, stamp->ticks, &query, out);

	if (r == 0 && (out->earliest_ns > last_ns || out->latest_ns < first_ns) &&
	    trial->wrong++ < 5)
		printf("clock %d, settled %d: [%" PRId64 ", %" PRId64 "] misses [0, %" PRId64 "]\n",
		       clocks[clock], out->settled, out->earliest_ns - first_ns,
		       out->latest_ns - first_ns, last_ns - first_ns);
	return r;
}

static void take_stamp(struct trial *trial, struct stamp *stamp)
{
	int64_t knot_ns = newest_knot(trial).start_raw_ns, offset_ns;
	struct timesync_time time;

	for (size_t i = 0; i < CLOCK_COUNT; i++)
		stamp->before_ns[i] = clock_ns(clocks[i]);
	stamp->ticks = sim_ticks(&model, stamp->before_ns[CLOCK_COUNT - 1]);
	stamp->after_ns[CLOCK_COUNT - 1] = stamp->before_ns[CLOCK_COUNT - 1];
	for (size_t i = CLOCK_COUNT - 1; i-- > 0;)
		stamp->after_ns[i] = clock_ns(clocks[i]);

	/* The kernel inserts a leap second by itself. */
	offset_ns = clock_ns(CLOCK_REALTIME_COARSE) - clock_ns(CLOCK_MONOTONIC_COARSE);
	if (llabs(offset_ns - trial->offset_ns) > NS_PER_S / 2)
		trial->disturbed_ns = raw_ns();
	trial->offset_ns = offset_ns;
	for (size_t i = 0; i < CLOCK_COUNT && knot_ns > trial->disturbed_ns; i++)
		trial->forecasts += judge(trial, stamp, i, &time) == 0 && !time.settled;
}

static void watch(struct trial *trial, double seconds)
{
	int64_t until_ns = raw_ns() + (int64_t)(seconds * 1e9);

	do {
		take_stamp(trial, &trial->stamps[MIN(trial->stamp_count, MAX_STAMPS - 1)]);
		trial->stamp_count += trial->stamp_count < MAX_STAMPS;
		usleep(3000);
	} while (raw_ns() < until_ns);
}

/* However slow the guest is, some forecasts from after the disturbance get judged. */
static void watch_recovery(struct trial *trial, double seconds)
{
	int64_t deadline_ns = raw_ns() + PATIENCE_NS;
	size_t forecasts = trial->forecasts;

	watch(trial, seconds);
	while (trial->forecasts == forecasts) {
		require(raw_ns() < deadline_ns, "a forecast");
		watch(trial, 0.05);
	}
}

static void adjust(struct trial *trial, struct timex change)
{
	require(adjtimex(&change) >= 0, "adjtimex");
	trial->disturbed_ns = raw_ns();
}

static void step(struct trial *trial, long seconds)
{
	adjust(trial, (struct timex){ .modes = ADJ_SETOFFSET, .time.tv_sec = seconds });
}

static void report(struct trial *trial, const char *name)
{
	struct timesync_time time = { 0 }, previous = { 0 };
	size_t settled = 0;

	for (int tries = 0; timesync_settle(trial->device) < 0; tries++)
		require(tries < 10, "settling");
	for (size_t clock = 0; clock < CLOCK_COUNT; clock++) {
		for (size_t i = 0; i < trial->stamp_count; i++, previous = time) {
			settled +=
				judge(trial, &trial->stamps[i], clock, &time) == 0 && time.settled;
			trial->wrong +=
				clocks[clock] != CLOCK_REALTIME && i > 0 && time.ns < previous.ns;
		}
	}
	judge(trial, &trial->stamps[trial->stamp_count - 1], 0, &time);
	printf("RESULT {\"name\": \"%s\", \"asked\": %zu, \"settled\": %zu, \"forecasts\": %zu, \"wrong\": %zu, \"epoch\": %" PRIu32
	       ", \"last_width_ns\": %" PRId64 "}\n",
	       name, trial->stamp_count * CLOCK_COUNT, settled, trial->forecasts, trial->wrong,
	       time.epoch, time.latest_ns - time.earliest_ns);
	trial->stamp_count = trial->forecasts = trial->wrong = 0;
}

/* Ends with a segment in which nothing was done to the clock. */
static void conclude(struct trial *trial, const char *name)
{
	watch_recovery(trial, 0.3);
	report(trial, name);
}

static void try_steps(struct trial *trial)
{
	static const long sizes_s[] = { 1, -1, 3600, -3600 };

	for (size_t i = 0; i < ARRAY_SIZE(sizes_s); i++) {
		watch(trial, 0.1);
		step(trial, sizes_s[i]);
		watch_recovery(trial, 0.15);
	}
	conclude(trial, "steps");
}

static void try_slews(struct trial *trial)
{
	static const struct timex slews[] = {
		{ .modes = ADJ_FREQUENCY, .freq = 400L * 65536 },
		{ .modes = ADJ_FREQUENCY, .freq = -3L * 65536 },
		{ .modes = ADJ_TICK, .tick = 10833 },
		{ .modes = ADJ_TICK, .tick = 9167 },
		{ .modes = ADJ_TICK | ADJ_FREQUENCY, .tick = 10000 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(slews); i++) {
		adjust(trial, slews[i]);
		watch_recovery(trial, 0.6);
	}
	conclude(trial, "slews");
}

static void try_adjtime(struct trial *trial)
{
	adjust(trial, (struct timex){ .modes = ADJ_OFFSET_SINGLESHOT, .offset = -800 });
	watch_recovery(trial, 3.5);
	conclude(trial, "adjtime");
}

/* As systemd-timesyncd steers. */
static void try_pll(struct trial *trial)
{
	const unsigned int modes = ADJ_STATUS | ADJ_NANO | ADJ_OFFSET | ADJ_TIMECONST;

	adjust(trial, (struct timex){ .modes = modes,
				      .status = STA_PLL | STA_FREQHOLD,
				      .offset = 300 * NS_PER_MS,
				      .constant = 1 });
	watch_recovery(trial, 2.5);
	adjust(trial,
	       (struct timex){ .modes = modes, .status = STA_PLL | STA_FREQHOLD, .constant = 1 });
	watch_recovery(trial, 2.5);
	conclude(trial, "pll");
}

static int tai_offset_s(void)
{
	struct timex state = { 0 };

	adjtimex(&state);
	return state.tai;
}

static void try_leap_second(struct trial *trial)
{
	const struct timespec before_midnight = { .tv_sec = 20000L * 86400 - 2,
						  .tv_nsec = 800000000 };
	int tai_before_s = tai_offset_s();

	/* A guest that stalls here misses its midnight. */
	for (int tries = 0; tai_offset_s() == tai_before_s; tries++) {
		require(tries < 10, "the leap second");
		adjust(trial, (struct timex){ .modes = ADJ_STATUS });
		watch(trial, tries ? 1.1 : 0);
		require(clock_settime(CLOCK_REALTIME, &before_midnight) == 0, "clock_settime");
		adjust(trial, (struct timex){ .modes = ADJ_STATUS, .status = STA_INS });
		watch(trial, 1.5);
	}
	conclude(trial, "leap");
}

static void try_daemon_down(struct trial *trial)
{
	kill(trial->daemon, SIGKILL);
	waitpid(trial->daemon, NULL, 0);
	step(trial, -5);
	adjust(trial, (struct timex){ .modes = ADJ_TICK, .tick = 10833 });
	watch(trial, 0.3);
	adjust(trial, (struct timex){ .modes = ADJ_TICK, .tick = 10000 });
	start_daemon(trial);
	watch_recovery(trial, 1.5);
	conclude(trial, "down");
}

static int64_t utc_error_ns(struct trial *trial, int status)
{
	struct timesync_host_info host;

	adjust(trial, (struct timex){ .modes = ADJ_STATUS | ADJ_MAXERROR,
				      .status = status,
				      .maxerror = 7000 });
	require(timesync_describe_host(trial->ts, &host) == 0, "describing the host");
	return host.utc_error_ns;
}

int main(void)
{
	static struct trial trial;

	if (getpid() != 1 || !getenv("TIMESYNC_GUEST")) {
		fputs("This sets the clock, so it runs only as process 1 of a test's guest.\n",
		      stderr);
		return EXIT_FAILURE;
	}
	require(mount("proc", "/proc", "proc", 0, NULL) == 0, "/proc");
	require(mount("dev", "/dev", "devtmpfs", 0, NULL) == 0, "/dev");
	start_daemon(&trial);
	watch_recovery(&trial, 1);
	conclude(&trial, "calm");
	try_steps(&trial);
	try_slews(&trial);
	try_adjtime(&trial);
	try_pll(&trial);
	try_leap_second(&trial);
	try_daemon_down(&trial);
	printf("RESULT {\"name\": \"utc\", \"synchronised_ns\": %" PRId64, utc_error_ns(&trial, 0));
	printf(", \"unsynchronised_ns\": %" PRId64 "}\n", utc_error_ns(&trial, STA_UNSYNC));
	return reboot(RB_POWER_OFF);
}
