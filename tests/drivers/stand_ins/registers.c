/*
 * A preloaded clock_gettime() that keeps a counter in a file up to date, as if it were a register:
 * each read of CLOCK_REALTIME stores the present count. $STAND_IN_REGISTERS is "HZ PATH".
 */
#include "model.h"

#include <dlfcn.h>
#include <sys/mman.h>

static int (*real_clock_gettime)(clockid_t clock, struct timespec *time);
static volatile uint64_t *counter;
static struct model model;

__attribute__((constructor)) static void map_counter(void)
{
	char *rest = getenv("STAND_IN_REGISTERS");

	REQUIRE(rest);
	model.hz = strtoll(rest, &rest, 10);
	counter = mmap(NULL, sizeof(*counter), PROT_READ | PROT_WRITE, MAP_SHARED,
		       open(rest + 1, O_RDWR | O_CLOEXEC), 0);
	REQUIRE(counter != MAP_FAILED);
}

__attribute__((visibility("default"))) int clock_gettime(clockid_t clock, struct timespec *time)
{
	struct timespec raw;
	int r;

	if (!real_clock_gettime)
		*(void **)&real_clock_gettime = dlsym(RTLD_NEXT, "clock_gettime");
	r = real_clock_gettime(clock, time);
	if (counter && clock == CLOCK_REALTIME &&
	    real_clock_gettime(CLOCK_MONOTONIC_RAW, &raw) == 0)
		*counter = model_ticks_at(&model, raw.tv_sec * NS_PER_S + raw.tv_nsec);
	return r;
}
