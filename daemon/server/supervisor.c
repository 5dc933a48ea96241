#include "supervisor.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "daemon/base/log.h"
#include "daemon/base/service_manager.h"
#include "daemon/device/pushed_names.h"

#define CHECK_INTERVAL_US UINT64_C(1000000)
#define SCAN_INTERVAL_NS (10 * NS_PER_S)

struct supervisor {
	struct event_base *base;
	struct service *service;
	struct event *check;
	struct event *step;
	int step_timer;
	bool has_watchdog;
	int64_t scanned_ns;
	char status[2 * TIMESYNC_TEXT_SIZE];
};

static void report_status(struct supervisor *supervisor)
{
	struct timesync_host_info host;
	char status[sizeof(supervisor->status)], trouble[TIMESYNC_TEXT_SIZE] = "";
	size_t configured = 0, tracking = 0;

	for (struct source *source = supervisor->service->device_list->sources; source;
	     source = source->next) {
		struct timesync_device_info info = source_info(source);

		if (!source->spec && info.state == TIMESYNC_STATE_ABSENT)
			continue;
		configured++;
		if (state_is_usable(info.state))
			tracking++;
		else if (!trouble[0])
			SET_TEXT(trouble, "; %s is %s", info.name, timesync_state_name(info.state));
	}
	store_thread_describe(supervisor->service->store_thread, &host);
	SET_TEXT(status, "STATUS=Tracking %zu of %zu devices%s%s%s", tracking, configured, trouble,
		 host.store_problem[0] ? "; " : "", host.store_problem);
	status[strcspn(status, "\n")] = '\0';
	if (strcmp(status, supervisor->status) != 0)
		service_manager_notify(status);
	SET_TEXT(supervisor->status, "%s", status);
}

static void on_check(evutil_socket_t unused, short what, void *context)
{
	struct supervisor *supervisor = context;
	struct service *service = supervisor->service;
	int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	bool is_making_progress = !store_thread_is_stuck(service->store_thread);

	/* A hung device or a full disk is no reason to restart: that would mend neither. */
	for (struct source *source = service->device_list->sources; source; source = source->next)
		is_making_progress &= source_check(source);
	if (supervisor->has_watchdog && is_making_progress)
		service_manager_notify("WATCHDOG=1");
	report_status(supervisor);
	pushed_names_expire(service->device_list);

	if (now_ns - supervisor->scanned_ns >= SCAN_INTERVAL_NS) {
		supervisor->scanned_ns = now_ns;
		discovery_scan(&service->device_list->discovery);
	}
	if (!runtime_is_intact(service->runtime)) {
		log_message(LOG_ERR, NULL,
			    "%s was emptied, so clients cannot find this daemon; stopping",
			    service->runtime->path);
		event_base_loopbreak(supervisor->base);
	}
}

/* The timer never expires. The kernel cancels it when the wall clock is set, or on resume. */
static int arm_step_timer(int fd)
{
	const struct itimerspec never = { .it_value.tv_sec = INT64_MAX / NS_PER_S - 1 };
	int r = timerfd_settime(fd, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET, &never, NULL);

	return r < 0 && errno != ECANCELED ? -errno : 0;
}

static void on_step(evutil_socket_t fd, short what, void *context)
{
	struct supervisor *supervisor = context;
	uint64_t expirations;

	if (read(fd, &expirations, sizeof(expirations)) >= 0 || errno != ECANCELED)
		return;
	arm_step_timer(fd);
	supervisor->service->clock_steps++;
	for (struct source *source = supervisor->service->device_list->sources; source;
	     source = source->next)
		source_on_clock_step(source);
	log_message(LOG_NOTICE, NULL, "the host's clock was stepped");
}

int supervisor_new(struct event_base *base, struct service *service, struct supervisor **out)
{
	struct supervisor *supervisor = calloc(1, sizeof(*supervisor));
	uint64_t interval_us = CHECK_INTERVAL_US, watchdog_us = service_manager_watchdog_us();
	struct timeval interval;

	if (!supervisor)
		return -ENOMEM;
	supervisor->base = base;
	supervisor->service = service;
	supervisor->scanned_ns = clock_ns(CLOCK_MONOTONIC);
	supervisor->has_watchdog = watchdog_us > 0;
	if (supervisor->has_watchdog)
		interval_us = MIN(interval_us, watchdog_us / 3);
	interval = (struct timeval){ (time_t)(interval_us / 1000000),
				     (suseconds_t)(interval_us % 1000000) };

	supervisor->step_timer = timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC | TFD_NONBLOCK);
	if (supervisor->step_timer < 0 || arm_step_timer(supervisor->step_timer) < 0)
		log_message(LOG_NOTICE, NULL,
			    "steps of the host's clock will be seen only at resyncs: %s",
			    strerror(errno));
	supervisor->check = event_new(base, -1, EV_PERSIST, on_check, supervisor);
	supervisor->step =
		event_new(base, supervisor->step_timer, EV_READ | EV_PERSIST, on_step, supervisor);
	if (!supervisor->check || !supervisor->step ||
	    event_add(supervisor->check, &interval) < 0 ||
	    (supervisor->step_timer >= 0 && event_add(supervisor->step, NULL) < 0)) {
		supervisor_free(supervisor);
		return -ENOMEM;
	}
	*out = supervisor;
	return 0;
}

void supervisor_free(struct supervisor *supervisor)
{
	if (supervisor->check)
		event_free(supervisor->check);
	if (supervisor->step)
		event_free(supervisor->step);
	close(supervisor->step_timer);
	free(supervisor);
}

void supervisor_announce_ready(struct supervisor *supervisor)
{
	report_status(supervisor);
	service_manager_notify("READY=1");
}
