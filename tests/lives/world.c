#include "world.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/device/host_clock.h"
#include "lib/base/host_identity.h"
#include "lib/base/random.h"

#define FIRST_WALL_NS (INT64_C(1800000000) * NS_PER_S)
#define DOUBT_NS 20

struct world world;

int64_t world_clock_ns(int clock)
{
	if (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE)
		return FIRST_WALL_NS + world.now_ns + world.stepped_ns;
	return world.now_ns - world.booted_ns - (clock == CLOCK_BOOTTIME ? 0 : world.slept_ns);
}

uint64_t world_ticks(size_t index)
{
	const struct counter_run *run = &world.runs[index];
	double counted =
		(double)(MAX(world.now_ns, run->resumes_ns) - run->paused_ns - run->began_ns) *
		1e-9 * run->nominal_hz * (1 + world.ppm / 1e6);

	return ((uint64_t)run->start_ticks + (uint64_t)counted) & counter_mask(run->bits);
}

struct counter_run *world_restart_counter(void)
{
	const struct counter_run *last = &world.runs[world.run];

	if (++world.run == WORLD_MAX_RUNS)
		abort();
	world.runs[world.run] = (struct counter_run){ .began_ns = world.now_ns,
						      .nominal_hz = last->nominal_hz,
						      .bits = last->bits };
	return &world.runs[world.run];
}

static struct host_sample sample_host(void)
{
	int64_t ns = world_clock_ns(CLOCK_MONOTONIC);

	return (struct host_sample){ .raw_ns = ns,
				     .monotonic_ns = ns,
				     .realtime_offset_ns = world_clock_ns(CLOCK_REALTIME) - ns,
				     .boottime_offset_ns = world.slept_ns,
				     .doubt_ns = DOUBT_NS };
}

struct burst world_read_burst(struct timesync_reading *readings, size_t count)
{
	struct burst burst = { .before = sample_host(), .readings = readings, .count = count };

	for (size_t i = 0; i < count; i++) {
		world.now_ns += 100;
		readings[i].before_ns = world_clock_ns(CLOCK_REALTIME);
		world.now_ns += 200 + (int64_t)random_below(&world.random, 2000);
		readings[i].ticks = world_ticks(world.run);
		world.now_ns += 200 + (int64_t)random_below(&world.random, 2000);
		readings[i].after_ns = world_clock_ns(CLOCK_REALTIME);
	}
	world.now_ns += 100;
	burst.after = sample_host();
	return burst;
}

/* The program's own definitions of these come before those of its libraries. */

int clock_gettime(clockid_t clock, struct timespec *now)
{
	*now = timespec_from_ns(world_clock_ns(clock));
	return 0;
}

/* SQLite waits for a lock with one of these two. */
int usleep(useconds_t microseconds)
{
	return 0;
}

int nanosleep(const struct timespec *wanted, struct timespec *left)
{
	return 0;
}

void host_clock_sample(struct host_sample *out)
{
	*out = sample_host();
}

int64_t host_clock_utc_error_ns(void)
{
	return -1;
}

struct time_offsets host_time_offsets(void)
{
	return (struct time_offsets){ 0 };
}

int host_boot_id(char boot_id[BOOT_ID_SIZE])
{
	return snprintf(boot_id, BOOT_ID_SIZE, "%08x", world.boot + 1) < 0 ? -1 : 0;
}

uint32_t host_boot_tag(const char *boot_id)
{
	return (uint32_t)strtoul(boot_id, NULL, 16);
}
