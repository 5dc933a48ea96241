/* Uses the mspti adapter as mspti would. It prints lines of "NAME BEFORE_NS NS AFTER_NS", in which
 * NS should lie between the others, and checks the rest itself. */
#include <cassert>
#include <cinttypes>
#include <cstdio>
#include <thread>

#include <time.h>

#include "timesync_context.h"

extern "C" int halGetDeviceInfo(uint32_t device, int32_t module, int32_t info, int64_t *value);

static uint64_t Now(clockid_t clock = CLOCK_REALTIME)
{
	timespec now;

	clock_gettime(clock, &now);
	return static_cast<uint64_t>(now.tv_sec * 1000000000 + now.tv_nsec);
}

static uint64_t ReadCounter(uint32_t deviceId)
{
	int64_t count = 0;

	assert(halGetDeviceInfo(deviceId, 0, 13, &count) == 0);
	return static_cast<uint64_t>(count);
}

static void Print(const char *name, uint64_t before, uint64_t ns, uint64_t after)
{
	printf("%s %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", name, before, ns, after);
}

int main()
{
	TimesyncContext &context = TimesyncContext::GetInstance();

	if (!context.Connected())
		return puts("no daemon") < 0;
	for (uint32_t id = 0; context.InitDevTimeInfo(id); id++) {
		const uint64_t before = Now(), count = ReadCounter(id), after = Now();
		const std::vector<uint64_t> times =
			context.GetRealTimeFromSysCnt(id, { count, UINT64_MAX });

		assert(times[1] == 0 && context.GetRealTimeFromSysCnt(id, UINT64_MAX) == 0);
		Print("batch", before, times[0], after);
		Print("single", before, context.GetRealTimeFromSysCnt(id, count), after);
	}
	assert(context.GetRealTimeFromSysCnt(99999, 5) == 0);

	assert(context.InitHostTimeInfo(false));
	const uint64_t before = Now(), raw = Now(CLOCK_MONOTONIC_RAW), after = Now();
	Print("host", before, context.GetRealTimeFromSysCnt(raw), after);

	uint64_t own = context.UpdateCorrelationId(), others = 0;
	std::thread([&] { others = context.UpdateCorrelationId(7); }).join();
	assert(own && others && own != others);
	assert(context.GetCorrelationId() == own && context.GetCorrelationId(7) == others);
	assert(context.GetCorrelationId(8) == 0);
}
