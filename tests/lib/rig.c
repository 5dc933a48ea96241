#include "rig.h"

#include <fcntl.h>
#include <ftw.h>
#include <math.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/client/handle.h"

static const struct rig *present_rig;

/* The library reads these two clocks only to see how old the newest knot is. In a rig, no more time
 * has passed than the test has let pass. */
int clock_gettime(clockid_t clock, struct timespec *now)
{
	if (!present_rig || (clock != CLOCK_MONOTONIC_COARSE && clock != CLOCK_BOOTTIME))
		return (int)syscall(SYS_clock_gettime, clock, now);
	*now = timespec_from_ns(clock == CLOCK_BOOTTIME ? present_rig->next.boottime_ns :
							  present_rig->next.monotonic_ns);
	return 0;
}

static int answer(struct timesync *ts, struct wire_call *call)
{
	struct rig *rig = ts->source.context;
	const struct wire_range *range = call->request;
	struct wire_knots *reply = call->reply;
	size_t end = rig->count, count;

	if (call->type != WIRE_KNOTS)
		return -ECONNREFUSED;
	rig->fetches++;
	if (rig->store_error)
		return rig->store_error;
	reply->position = range->position;
	if (reply->position < rig->lost_from)
		end = rig->lost_from;
	else
		reply->position = MAX(reply->position, rig->lost_to);
	count = MIN(range->count, end - reply->position);
	memcpy(reply->knots, rig->knots + reply->position, count * sizeof(struct knot));
	call->reply_size = sizeof(*reply) + count * sizeof(struct knot);
	return 0;
}

int rig_set_up(void **state)
{
	static const struct backend stand_in_store = { .call = answer };
	const struct page_seed seed = { .info = { .name = "dut",
						  .nominal_hz = 50e6,
						  .step_ticks = 1,
						  .state = TIMESYNC_STATE_TRACKING,
						  .identity = "GPU-1234abcd-0000",
						  .pci_address = "0000:3b:00.0" } };
	struct rig *rig = calloc(1, sizeof(*rig));
	struct problem problem;

	present_rig = *state = rig;
	if (!rig)
		return -1;
	SET_TEXT(rig->directory, "/tmp/timesync-rig-XXXXXX");
	if (!mkdtemp(rig->directory) || runtime_open(&rig->runtime, rig->directory, &problem) < 0 ||
	    runtime_publish(&rig->runtime, 0, &problem) < 0 ||
	    publisher_create(&rig->runtime, &seed, NS_PER_S, &rig->page) < 0 ||
	    timesync_connect(rig->directory, &rig->ts) < 0)
		return -1;
	SET_TEXT(rig->file_path, "%s/exported", rig->directory);
	rig->ts->source.backend = &stand_in_store;
	rig->ts->source.context = rig;
	rig->ts->source.time_offsets = (struct time_offsets){ 0 };
	rig->hz = 50e6;
	rig->next = (struct knot){
		.ticks = 1000000000,
		.realtime_ns = RIG_START_NS,
		.monotonic_ns = 100 * NS_PER_S,
		.raw_ns = 200 * NS_PER_S,
		.boottime_ns = 300 * NS_PER_S,
		.epoch = 1,
		.bits = 64,
		.early_ns = RIG_MARGIN_NS,
		.late_ns = RIG_MARGIN_NS,
		.bow_ns = RIG_BOW_NS,
		.spread_ppb = 1000,
		.wander_ppb = 2000,
		.lifetime_ms = RIG_LIFETIME_MS,
		.boot_tag = rig->runtime.boot_tag,
	};
	return 0;
}

static int remove_entry(const char *path, const struct stat *file, int kind, struct FTW *walk)
{
	return remove(path);
}

int rig_tear_down(void **state)
{
	struct rig *rig = *state;
	int r = nftw(rig->directory, remove_entry, 4, FTW_DEPTH | FTW_PHYS);

	timesync_close(rig->ts);
	page_unmap(rig->page);
	runtime_close(&rig->runtime);
	free(rig->knots);
	present_rig = NULL;
	free(rig);
	return r;
}

void rig_advance(struct rig *rig, int64_t ns)
{
	rig->next.ticks += (uint64_t)llround((double)ns * 1e-9 * rig->hz);
	rig->next.realtime_ns += ns;
	rig->next.monotonic_ns += ns;
	rig->next.raw_ns += ns;
	rig->next.boottime_ns += ns;
}

struct knot rig_knot(struct rig *rig)
{
	struct knot knot = rig->next;

	if ((rig->count & (rig->count + 1)) == 0)
		rig->knots = reallocarray(rig->knots, 2 * rig->count + 1, sizeof(knot));
	if (!rig->knots)
		abort();
	knot.raw_slope = knot.monotonic_slope = slope_from_double(1e9 / rig->hz);
	knot_link(&knot, publisher_newest(rig->page));
	rig->knots[rig->count++] = knot;
	publisher_append(rig->page, &knot);
	publisher_withhold(rig->page, false);
	return knot;
}

void rig_run(struct rig *rig, size_t count)
{
	while (count--) {
		rig_advance(rig, NS_PER_S);
		rig_knot(rig);
	}
}

void rig_reset(struct rig *rig, uint64_t ticks)
{
	rig->next.epoch++;
	rig->next.ticks = ticks;
}

struct timesync_device *rig_device(struct rig *rig)
{
	struct timesync_device *device = NULL;

	assert_int_equal(timesync_get_device(rig->ts, "dut", &device), 0);
	return device;
}

int rig_export(struct rig *rig, int64_t from_ns, int64_t to_ns)
{
	int fd = open(rig->file_path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	int r = timesync_export(rig->ts, fd, NULL, 0, from_ns, to_ns);

	close(fd);
	return r;
}

struct timesync_time time_of(struct timesync_device *device, uint64_t ticks,
			     struct timesync_query query)
{
	struct timesync_time time = { 0 };

	assert_int_equal(timesync_convert(device, ticks, &query, &time), 0);
	assert_between(time.ns, time.earliest_ns, time.latest_ns);
	return time;
}

int error_of(struct timesync_device *device, uint64_t ticks, struct timesync_query query)
{
	struct timesync_time time = { .ns = 7 };
	int r = timesync_convert(device, ticks, &query, &time);

	assert_true(r < 0);
	assert_int_equal(time.ns, 7);
	return r;
}
