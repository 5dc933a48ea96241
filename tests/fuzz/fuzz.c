#include "fuzz.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <sys/mman.h>
#include <unistd.h>

#define SAMPLE_EPOCH_KNOTS 8
#define SAMPLE_TICKS_PER_S 50000000
#define RING_KNOTS 16

void input_read(struct input *input, void *out, size_t size)
{
	size_t count = MIN(size, input->size);

	memset(out, 0, size);
	if (!count)
		return;
	memcpy(out, input->data, count);
	input->data += count;
	input->size -= count;
}

uint64_t input_number(struct input *input, size_t size)
{
	uint64_t number = 0;

	input_read(input, &number, size);
	return number;
}

void input_damage(struct input *input, void *data, size_t size)
{
	for (uint64_t count = input_number(input, 1) % 16; count && size; count--) {
		size_t width = 1 + input_number(input, 1) % 8;
		size_t offset = input_number(input, 2) % size;

		input_read(input, (char *)data + offset, MIN(width, size - offset));
	}
}

static int remove_one(const char *path, const struct stat *file, int type, struct FTW *place)
{
	return remove(path);
}

static void remove_scratch_folder(void)
{
	nftw(scratch_folder(), remove_one, 4, FTW_DEPTH | FTW_PHYS);
}

const char *scratch_folder(void)
{
	static char path[] = "/tmp/timesync-fuzz-XXXXXX";
	static bool is_made;

	REQUIRE(is_made || (mkdtemp(path) && atexit(remove_scratch_folder) == 0));
	is_made = true;
	return path;
}

static struct knot unlinked_knot(uint64_t position)
{
	int64_t ns = (int64_t)(position + 1) * NS_PER_S;
	uint32_t epoch = 1 + (uint32_t)position / SAMPLE_EPOCH_KNOTS;

	return (struct knot){
		.ticks = (1 + position % SAMPLE_EPOCH_KNOTS) * SAMPLE_TICKS_PER_S,
		.realtime_ns = 20000 * NS_PER_DAY + ns - (position >= 12 ? 3 * NS_PER_S : 0),
		.monotonic_ns = ns,
		.raw_ns = ns,
		.boottime_ns = ns,
		.raw_slope = slope_from_ratio(NS_PER_S, SAMPLE_TICKS_PER_S),
		.monotonic_slope = slope_from_ratio(NS_PER_S, SAMPLE_TICKS_PER_S),
		.epoch = epoch,
		.bits = epoch == 1 ? 27 : 64,
		.early_ns = 100,
		.late_ns = 100,
		.lifetime_ms = 10000,
	};
}

struct knot sample_knot(uint64_t position)
{
	struct knot knot = unlinked_knot(0);

	for (uint64_t at = 1; at <= position; at++) {
		struct knot previous = knot;

		knot = unlinked_knot(at);
		knot_link(&knot, &previous);
	}
	return knot;
}

struct timesync_device_info sample_info(void)
{
	return (struct timesync_device_info){ .name = "dut",
					      .driver = "sim",
					      .pci_address = "0000:3b:00.0",
					      .nominal_hz = SAMPLE_TICKS_PER_S,
					      .bits = 64,
					      .epoch = SAMPLE_KNOTS / SAMPLE_EPOCH_KNOTS };
}

static void write_scratch_file(const char *name, const void *data, size_t size)
{
	char path[PATH_MAX];
	int fd;

	SET_TEXT(path, "%s/%s", scratch_folder(), name);
	fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	REQUIRE(write(fd, data, size) == (ssize_t)size && ftruncate(fd, (off_t)size) == 0);
	close(fd);
}

int connect_to_sample_page(struct input *input, struct timesync **out)
{
	struct daemon_state state = { .format.version = PAGE_VERSION };
	size_t size = page_size(RING_KNOTS);
	struct page *page = page_new(RING_KNOTS);

	REQUIRE(page);
	memcpy(state.format.magic, STATE_MAGIC, sizeof(state.format.magic));
	memcpy(page->format.magic, PAGE_MAGIC, sizeof(page->format.magic));
	page->format.version = PAGE_VERSION;
	page->end = SAMPLE_KNOTS;
	page->info[0] = sample_info();
	for (uint64_t position = 0; position < SAMPLE_KNOTS; position++)
		*page_slot(page, position) = sample_knot(position);

	input_damage(input, &state, sizeof(state));
	input_damage(input, page, offsetof(struct page, info));
	input_damage(input, page->info, sizeof(page->info));
	input_damage(input, page_slot(page, 0), RING_KNOTS * sizeof(struct knot));
	write_scratch_file(STATE_FILE_NAME, &state, sizeof(state));
	write_scratch_file("dut" PAGE_SUFFIX, page, size - input_number(input, 1) * 32 % size);
	page_unmap(page);
	return timesync_connect(scratch_folder(), out);
}

static struct timesync_query read_query(struct input *input)
{
	static const int clocks[] = { CLOCK_REALTIME, CLOCK_MONOTONIC, CLOCK_MONOTONIC_RAW,
				      CLOCK_BOOTTIME };
	uint64_t choice = input_number(input, 1);

	return (struct timesync_query){
		.clock = clocks[choice % ARRAY_SIZE(clocks)],
		.flags = (uint32_t)choice / ARRAY_SIZE(clocks) % 16,
		.epoch = (uint32_t)choice / 64,
		.near_ns = sample_knot(input_number(input, 1) % SAMPLE_KNOTS).realtime_ns,
	};
}

static void convert(struct timesync_device *device, struct input *input)
{
	struct timesync_query query = read_query(input);
	uint64_t ticks[40], found = input_number(input, 8);
	int64_t ns[ARRAY_SIZE(ticks)], earliest_ns[ARRAY_SIZE(ticks)], latest_ns[ARRAY_SIZE(ticks)];
	struct timesync_cursor cursor = { 0 };
	struct timesync_time time;

	for (size_t i = 0; i < ARRAY_SIZE(ticks); i++)
		ticks[i] = found + i * SAMPLE_TICKS_PER_S / 4;
	timesync_to_realtime_batch(device, ticks, ns, ARRAY_SIZE(ticks));
	timesync_convert_batch(device, ticks, &query, ns, earliest_ns, latest_ns,
			       ARRAY_SIZE(ticks));
	for (size_t i = 0; i < ARRAY_SIZE(ticks); i += 7) {
		timesync_convert(device, ticks[i], &query, &time);
		timesync_convert_next(device, &cursor, ticks[i], &query, &time);
	}
	timesync_duration(device, ticks[5], ticks[20], &query, &time);
	timesync_to_ticks(device, query.near_ns, &query, &found);
	timesync_record_mark(device, 1, ticks[5], &query, "label");
}

static void read_history(struct timesync *ts, struct timesync_device *device, struct input *input)
{
	struct timesync_dev_time_info knots[SAMPLE_KNOTS];
	struct timesync_event_sample samples[2];
	int64_t from_ns = read_query(input).near_ns;
	int fd = memfd_create("export", MFD_CLOEXEC);
	uint64_t position = 0;
	size_t count = 0;

	timesync_get_dev_time_info(device, knots);
	timesync_seek_history(device, from_ns, &position);
	timesync_read_history(device, &position, knots, ARRAY_SIZE(knots), &count);
	REQUIRE(count <= ARRAY_SIZE(knots));
	timesync_export(ts, fd, NULL, 0, from_ns, INT64_MAX);
	close(fd);
	if (timesync_read_events(device, &position, samples, ARRAY_SIZE(samples), &count) == 0)
		REQUIRE(count <= ARRAY_SIZE(samples));
}

#define REQUIRE_TEXT(array) REQUIRE(memchr(array, '\0', sizeof(array)))

static void ask_daemon(struct timesync *ts)
{
	struct timesync_host_info host;
	struct timesync_lease lease;
	struct timesync_mark mark;
	size_t count;
	uint64_t id;

	if (timesync_describe_host(ts, &host) == 0)
		REQUIRE_TEXT(host.store_problem);
	if (timesync_next_correlation_id(ts, &id) == 0)
		REQUIRE(id != 0);
	if (timesync_find_lease(ts, 1, &lease) == 0)
		REQUIRE_TEXT(lease.command);
	if (timesync_find_marks(ts, 1, &mark, 1, &count) == 0 && count) {
		REQUIRE_TEXT(mark.label);
		REQUIRE(*(const uint8_t *)&mark.time.settled <= 1);
	}
}

void use_library(struct timesync *ts, struct input *input)
{
	uint64_t calls = ~input_number(input, 1);
	struct timesync_device_info info;
	struct timesync_device *device;
	size_t count;

	if (timesync_list_devices(ts, &info, 1, &count) == 0 && count)
		REQUIRE_TEXT(info.problem);
	if (calls & 1)
		ask_daemon(ts);
	if (timesync_get_device(ts, calls & 2 ? "dut" : "3b:00.0", &device) < 0)
		return;
	if (calls & 4)
		timesync_settle(device);
	if (calls & 8)
		convert(device, input);
	if (calls & 16)
		read_history(ts, device, input);
}
