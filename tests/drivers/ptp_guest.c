/*
 * Process 1 of a QEMU guest with an igb network card. It runs the daemon with no options, and
 * checks conversions against the kernel's other way of reading the card's clock, clock_gettime().
 */
#include <err.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "guest_init.h"
#include "timesync.h"
#include "lib/base/util.h"

#define AWAIT(condition)                                 \
	for (int tries = 0; !(condition); usleep(20000)) \
	require(++tries < 5000, "waiting for " #condition, __LINE__)

#define RUNTIME_DIR "/tmp/run"
#define READING_COUNT 100

static clockid_t card_clock;

static void load_modules(void)
{
	glob_t modules;

	REQUIRE(glob("/modules/*", 0, NULL, &modules) == 0);
	for (size_t i = 0; i < modules.gl_pathc; i++) {
		const char *path = modules.gl_pathv[i];
		const int compressed = strstr(path, ".ko.") ? 4 : 0;

		REQUIRE(syscall(SYS_finit_module, open(path, O_RDONLY | O_CLOEXEC), "",
				compressed) == 0);
	}
}

static pid_t start_daemon(void)
{
	const pid_t pid = fork();

	if (pid == 0) {
		execl("/bin/accel-timesyncd", "accel-timesyncd", "--runtime-dir", RUNTIME_DIR,
		      "--store", "/tmp/timesync.db", "--period", "0.2", NULL);
		err(EXIT_FAILURE, "accel-timesyncd");
	}
	return pid;
}

static struct timesync_device_info describe(struct timesync_device *device)
{
	struct timesync_device_info info;

	REQUIRE(timesync_describe_device(device, &info) == 0);
	return info;
}

static bool is_usable(struct timesync_device *device)
{
	const uint32_t state = describe(device).state;

	return state == TIMESYNC_STATE_WARMING_UP || state == TIMESYNC_STATE_TRACKING;
}

static bool holds_card_clock(pid_t pid)
{
	bool holds = false;

	for (int fd = 0; fd < 256; fd++) {
		char link[64], target[64] = "";

		SET_TEXT(link, "/proc/%d/fd/%d", pid, fd);
		if (readlink(link, target, sizeof(target) - 1) > 0)
			holds |= strcmp(target, "/dev/ptp0") == 0;
	}
	return holds;
}

static void check_conversions(struct timesync_device *device)
{
	struct timesync_reading readings[READING_COUNT];
	int64_t widest_ns = 0;

	for (struct timesync_reading *one = readings; one < readings + READING_COUNT; one++) {
		usleep(10000);
		one->before_ns = clock_ns(CLOCK_REALTIME);
		one->ticks = (uint64_t)clock_ns(card_clock);
		one->after_ns = clock_ns(CLOCK_REALTIME);
	}
	REQUIRE(timesync_settle(device) == 0);
	for (struct timesync_reading *one = readings; one < readings + READING_COUNT; one++) {
		struct timesync_time time;

		REQUIRE(timesync_convert(device, one->ticks, NULL, &time) == 0 && time.settled);
		REQUIRE(time.earliest_ns <= one->after_ns && one->before_ns <= time.latest_ns);
		widest_ns = MAX(widest_ns, time.latest_ns - time.earliest_ns);
	}
	printf("widest interval: %" PRId64 " ns\n", widest_ns);
}

int main(void)
{
	struct timesync_device *host, *card;
	struct timesync *ts;
	pid_t daemon;

	become_init();
	daemon = start_daemon();
	AWAIT(timesync_connect(RUNTIME_DIR, &ts) == 0);
	AWAIT(timesync_get_device(ts, "host", &host) == 0 && is_usable(host));

	/* The clock appears while the daemon runs. The signal only brings the next scan forward. */
	load_modules();
	REQUIRE(kill(daemon, SIGHUP) == 0);
	AWAIT(timesync_get_device(ts, "0000:00:05.0", &card) == 0 && is_usable(card));
	REQUIRE(strcmp(describe(card).name, "ptp0") == 0);
	/* The kernel's FD_TO_CLOCKID(). */
	card_clock = (clockid_t)(~(unsigned int)open("/dev/ptp0", O_RDONLY) << 3 | 3);
	check_conversions(card);

	REQUIRE(holds_card_clock(daemon));
	REQUIRE(timesync_release_device(card) == 0 && !holds_card_clock(daemon));
	REQUIRE(timesync_resume_device(card) == 0);
	AWAIT(is_usable(card));
	check_conversions(card);
	puts("PASSED");
	power_off();
}
