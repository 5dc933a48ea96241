#include "discovery.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/base/log.h"
#include "daemon/base/thread.h"

struct scan {
	struct discovery *discovery;
	struct device_spec spec;
	bool is_configured;
	bool is_busy; /* from when its thread starts until its result is taken in */
	bool is_wanted_again;
	char reported[TIMESYNC_TEXT_SIZE];
	struct scan *next;

	struct counter_address *found; /* these are its thread's while it is busy */
	size_t count;
	int error;
	struct problem problem;
	struct letter done;
	atomic_int thread_count;
};

static void *run(void *context)
{
	struct scan *scan = context;

	scan->problem.text[0] = '\0';
	scan->count = 0;
	scan->error =
		scan->spec.driver->discover(&scan->spec, scan->found, &scan->count, &scan->problem);
	mailbox_post(scan->discovery->mailbox, &scan->done);
	scan->thread_count--;
	return NULL;
}

static void start(struct scan *scan)
{
	scan->is_wanted_again = scan->is_busy;
	if (scan->is_busy || !scan->is_configured)
		return;
	scan->found = calloc(DRIVER_MAX_COUNTERS, sizeof(*scan->found));
	scan->thread_count++;
	scan->is_busy = scan->found && thread_start("discovery", run, scan, NULL) == 0;
	if (!scan->is_busy) {
		scan->thread_count--;
		free(scan->found);
		scan->found = NULL;
	}
}

static void take_result(struct letter *letter)
{
	struct scan *scan = CONTAINER_OF(letter, struct scan, done);

	if (scan->is_configured && strcmp(scan->problem.text, scan->reported) != 0) {
		SET_TEXT(scan->reported, "%s", scan->problem.text);
		if (scan->reported[0])
			log_message(scan->error == -ENODEV ? LOG_INFO : LOG_WARNING,
				    scan->spec.driver->name, "%s", scan->reported);
	}
	if (scan->is_configured && scan->error == 0)
		scan->discovery->on_found(scan->discovery, &scan->spec, scan->found, scan->count);
	free(scan->found);
	scan->found = NULL;
	scan->is_busy = false;
	if (scan->is_wanted_again)
		start(scan);
}

/* A scan is never freed while the daemon runs, but one that is idle is used for the next spec. */
static struct scan *scan_for(struct discovery *discovery, const struct device_spec *spec)
{
	struct scan *scan, *spare = NULL;

	for (scan = discovery->scans; scan; scan = scan->next) {
		if (memcmp(&scan->spec, spec, sizeof(*spec)) == 0)
			return scan;
		if (!scan->is_configured && !scan->is_busy)
			spare = scan;
	}
	scan = spare ? spare : calloc(1, sizeof(*scan));
	if (!scan)
		return NULL;
	scan->spec = *spec;
	scan->reported[0] = '\0';
	if (!spare) {
		scan->discovery = discovery;
		scan->done.deliver = take_result;
		scan->next = discovery->scans;
		discovery->scans = scan;
	}
	return scan;
}

void discovery_configure(struct discovery *discovery, const struct config *config)
{
	struct scan *scan;

	for (scan = discovery->scans; scan; scan = scan->next)
		scan->is_configured = false;
	for (size_t i = 0; i < config->device_count; i++) {
		scan = config->devices[i].driver->singular ?
			       NULL :
			       scan_for(discovery, &config->devices[i]);
		if (scan)
			scan->is_configured = true;
	}
	discovery_scan(discovery);
}

void discovery_scan(struct discovery *discovery)
{
	for (struct scan *scan = discovery->scans; scan; scan = scan->next)
		start(scan);
}

bool discovery_is_busy(const struct discovery *discovery)
{
	for (const struct scan *scan = discovery->scans; scan; scan = scan->next)
		if (scan->is_busy)
			return true;
	return false;
}

bool discovery_has_threads(const struct discovery *discovery)
{
	for (const struct scan *scan = discovery->scans; scan; scan = scan->next)
		if (scan->thread_count)
			return true;
	return false;
}

void discovery_free(struct discovery *discovery)
{
	while (discovery->scans) {
		struct scan *scan = discovery->scans;

		discovery->scans = scan->next;
		free(scan->found);
		free(scan);
	}
}
