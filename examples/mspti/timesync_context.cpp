#include "timesync_context.h"

#include <algorithm>
#include <string>

#include <dlfcn.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static uint32_t ThreadOrCaller(uint32_t threadId)
{
	return threadId ? threadId : static_cast<uint32_t>(syscall(SYS_gettid));
}

static uint64_t RawNs()
{
	timespec now;

	clock_gettime(CLOCK_MONOTONIC_RAW, &now);
	return static_cast<uint64_t>(now.tv_sec * 1000000000 + now.tv_nsec);
}

/* A container renumbers its devices, so the daemon knows them by the host's physical ID. */
static bool FindPhysicalId(uint32_t deviceId, uint32_t *physicalId)
{
	using Lookup = int (*)(uint32_t, uint32_t *);
	static void *const hal = dlopen("libascend_hal.so", RTLD_LAZY);
	const Lookup lookup =
		hal ? reinterpret_cast<Lookup>(dlsym(hal, "drvDeviceGetPhyIdByIndex")) : nullptr;

	*physicalId = deviceId;
	return hal && (!lookup || lookup(deviceId, physicalId) == 0);
}

TimesyncContext::TimesyncContext()
{
	timesync_connect(nullptr, &session);
}

TimesyncContext &TimesyncContext::GetInstance()
{
	/* Never destroyed, as mspti's threads convert until the process is gone. */
	alignas(TimesyncContext) static char storage[sizeof(TimesyncContext)];
	static TimesyncContext *const instance = new (storage) TimesyncContext;

	return *instance;
}

bool TimesyncContext::Connected() const
{
	return session;
}

bool TimesyncContext::InitDevTimeInfo(uint32_t deviceId)
{
	timesync_device *device;
	uint32_t physicalId;

	if (!session || deviceId >= maxDevices || !FindPhysicalId(deviceId, &physicalId) ||
	    timesync_get_device(session, ("davinci" + std::to_string(physicalId)).c_str(),
				&device) < 0)
		return false;
	devices[deviceId] = device;
	return true;
}

bool TimesyncContext::InitHostTimeInfo(bool hostFreqIsEnable)
{
	timesync_device *device;
	uint64_t before, ticks;

	if (!session || timesync_get_device(session, "host", &device) < 0)
		return false;
	/* Where it cannot trust the cycle counter, the daemon tracks the raw clock in its place. */
	before = RawNs();
	if (timesync_host_ticks(device, &ticks) < 0 ||
	    (hostFreqIsEnable && before <= ticks && ticks <= RawNs()))
		return false;
	hostStampsAreCycles = hostFreqIsEnable;
	host = device;
	return true;
}

timesync_device *TimesyncContext::Device(uint32_t deviceId) const
{
	return deviceId < maxDevices ? devices[deviceId].load() : nullptr;
}

static uint64_t Convert(timesync_device *device, uint64_t ticks)
{
	int64_t ns = 0;

	if (device)
		timesync_to_realtime(device, ticks, &ns);
	return static_cast<uint64_t>(ns);
}

uint64_t TimesyncContext::GetRealTimeFromSysCnt(uint32_t deviceId, uint64_t sysCnt) const
{
	return Convert(Device(deviceId), sysCnt);
}

std::vector<uint64_t>
TimesyncContext::GetRealTimeFromSysCnt(uint32_t deviceId,
				       const std::vector<uint64_t> &sysCnts) const
{
	timesync_device *device = Device(deviceId);
	std::vector<uint64_t> times(sysCnts.size());

	if (device &&
	    timesync_to_realtime_batch(device, sysCnts.data(),
				       reinterpret_cast<int64_t *>(times.data()), times.size()) < 0)
		std::replace(times.begin(), times.end(), static_cast<uint64_t>(INT64_MIN),
			     UINT64_C(0));
	return times;
}

uint64_t TimesyncContext::GetRealTimeFromSysCnt(uint64_t hostSysCnt) const
{
	timesync_device *device = host;
	timesync_query raw{};

	raw.clock = CLOCK_MONOTONIC_RAW;
	if (device && !hostStampsAreCycles &&
	    timesync_to_ticks(device, static_cast<int64_t>(hostSysCnt), &raw, &hostSysCnt) < 0)
		return 0;
	return Convert(device, hostSysCnt);
}

uint64_t TimesyncContext::UpdateCorrelationId(uint32_t threadId)
{
	uint64_t id = 0;

	if (session)
		timesync_next_correlation_id(session, &id);
	threadId = ThreadOrCaller(threadId);
	ThreadIds &ids = threadIds[threadId % threadIds.size()];
	std::lock_guard<std::mutex> guard(ids.lock);

	return ids.current[threadId] = id;
}

uint64_t TimesyncContext::GetCorrelationId(uint32_t threadId)
{
	threadId = ThreadOrCaller(threadId);
	ThreadIds &ids = threadIds[threadId % threadIds.size()];
	std::lock_guard<std::mutex> guard(ids.lock);
	const auto found = ids.current.find(threadId);

	return found == ids.current.end() ? 0 : found->second;
}
