/*
 * The conversion and correlation-ID methods of mspti's ContextManager, on libtimesync.
 *
 * Add this folder's two files to mspti, link with -ltimesync -ldl, and hook in as follows. Each
 * hook stands under `if (context.Connected())`, so that mspti still works where there is no daemon.
 *
 * In csrc/common/context_manager.cpp, with `auto &context = TimesyncContext::GetInstance()`:
 *
 *   InitDevTimeInfo(deviceId)              also call context.InitDevTimeInfo(deviceId)
 *   InitHostTimeInfo()                     also call context.InitHostTimeInfo(HostFreqIsEnable())
 *   GetRealTimeFromSysCnt(), all three     return the method of that name
 *   GetHostTimeInfo()                      return false, so that host markers use
 * GetHostTimeStampNs() GetCorrelationId(threadId)             return the method of that name
 *   UpdateAndReportCorrelationId(tid)      take the ID from context.UpdateCorrelationId(tid)
 *
 * In csrc/activity/ascend/parser/mstx_parser.cpp, markers pass ContextManager by and call
 * CalculateRealTime(). For a device's, call GetRealTimeFromSysCnt(deviceId, timestamp) there; for
 * the end of a host range, call GetHostTimeStampNs().
 */
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <unordered_map>
#include <vector>

#include <timesync.h>

/* Threads may share it. A stamp that has no time gives 0, and never a guess. */
class TimesyncContext
{
      public:
	static TimesyncContext &GetInstance();

	bool Connected() const;

	/* @deviceId is the HAL's index in this process. Call it again after a device reset, as
	 * mspti does every few seconds. */
	bool InitDevTimeInfo(uint32_t deviceId);
	/* Host stamps are cycles if @hostFreqIsEnable, and CLOCK_MONOTONIC_RAW otherwise. */
	bool InitHostTimeInfo(bool hostFreqIsEnable);

	uint64_t GetRealTimeFromSysCnt(uint32_t deviceId, uint64_t sysCnt) const;
	std::vector<uint64_t> GetRealTimeFromSysCnt(uint32_t deviceId,
						    const std::vector<uint64_t> &sysCnts) const;
	uint64_t GetRealTimeFromSysCnt(uint64_t hostSysCnt) const;

	/* A new ID, unique on the host, as the current one of a thread; 0 is the calling thread. */
	uint64_t UpdateCorrelationId(uint32_t threadId = 0);
	uint64_t GetCorrelationId(uint32_t threadId = 0);

      private:
	/* The HAL's limit, with virtual devices. */
	static constexpr size_t maxDevices = 1140;

	/* mspti's parsers set and read IDs for other threads, also for ones that have ended, so
	 * timesync_current_correlation_id() will not do. */
	struct alignas(64) ThreadIds {
		std::mutex lock;
		std::unordered_map<uint32_t, uint64_t> current;
	};

	TimesyncContext();
	timesync_device *Device(uint32_t deviceId) const;

	timesync *session = nullptr;
	std::array<std::atomic<timesync_device *>, maxDevices> devices{};
	std::atomic<timesync_device *> host{};
	std::atomic<bool> hostStampsAreCycles{};
	std::array<ThreadIds, 64> threadIds;
};
