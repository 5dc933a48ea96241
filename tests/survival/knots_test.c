/* The store's runs of knots, and its view of them, against plain arrays. */
#include <stdlib.h>
#include <unistd.h>

#include "check.h"
#include "daemon/store/knot_tables.h"
#include "daemon/store/knots.h"

#define DEVICES 3
#define POSITIONS 40000
#define MOST_AT_ONCE 300

/* A knot with an epoch of 0 is not there. */
static struct device {
	struct knot knots[POSITIONS];
	struct knot_range range;
	uint64_t next;
} devices[DEVICES];
static struct store store;
static uint64_t seed;

/* Mostly near the knot before, and now and then anything at all. */
static struct knot make_knot(struct knot knot)
{
	uint64_t spread = random_below(&seed, 20) ? 1000 : UINT64_MAX;

#define MOVE(field, ...) \
	knot.field = (__typeof__(knot.field))((uint64_t)knot.field + random_next(&seed) % spread);
	EACH_KNOT_FIELD(MOVE)
	knot.epoch |= 1;
	return knot;
}

static void append(int64_t id, bool is_plain)
{
	struct device *device = &devices[id];
	uint64_t first = device->next + (random_below(&seed, 30) ? 0 : random_below(&seed, 500));
	size_t count = 1 + random_below(&seed, random_below(&seed, 40) ? 4 : MOST_AT_ONCE);
	struct knot knot = device->knots[device->next - (device->next > 0)];

	if (first + count > POSITIONS)
		return;
	for (size_t i = 0; i < count; i++)
		knot = device->knots[first + i] = make_knot(knot);
#define AS_PARAMETER(field, ...) ", ?"
#define AS_TYPE(field, ...) "i"
#define AS_ARGUMENT(field, ...) , (int64_t)device->knots[at].field
	for (uint64_t at = first; is_plain && at < first + count; at++)
		STORE_RUN(&store,
			  "INSERT INTO plain_knots VALUES (?, ?" EACH_KNOT_FIELD(AS_PARAMETER) ")",
			  "ii" EACH_KNOT_FIELD(AS_TYPE), id, at EACH_KNOT_FIELD(AS_ARGUMENT));
	if (!is_plain)
		store_append_knots(&store, id, first, &device->knots[first], count);
	if (!device->range.end)
		device->range.first = first;
	device->next = device->range.end = first + count;
}

static void drop(int64_t id, uint64_t position)
{
	struct device *device = &devices[id];
	struct knot_range *range = &device->range;
	int64_t count = 0;

	for (; range->first < range->end &&
	       (range->first < position || !device->knots[range->first].epoch);
	     range->first++) {
		count += device->knots[range->first].epoch != 0;
		device->knots[range->first].epoch = 0;
	}
	if (range->first == range->end)
		*range = (struct knot_range){ 0 };
	assert_int_equal(store_drop_knots(&store, id, position), count);
}

static void check_read(int64_t id, uint64_t from)
{
	const struct device *device = &devices[id];
	struct knot_range range = store_knot_range(&store, id);
	size_t capacity = 1 + random_below(&seed, 40), count = 0;
	struct knot found[40];
	uint64_t position = from;
	size_t found_count = store_read_knots_of(&store, id, &position, found, capacity);

	assert_memory_equal(&range, &device->range, sizeof(range));
	while (from < range.end && !device->knots[from].epoch)
		from++;
	while (count < capacity && from + count < range.end && device->knots[from + count].epoch)
		count++;
	assert_int_equal(found_count, count);
	if (!count)
		return;
	assert_int_equal(position, from);
	assert_memory_equal(found, &device->knots[from], count * sizeof(*found));
	assert_in_range(store_run_end(&store, id, from), from + 1, MIN(from + RUN_SIZE, range.end));
}

static void check_view(int64_t id)
{
	sqlite3_stmt *row = store_query(
		&store, "SELECT * FROM knots WHERE device_id = ? ORDER BY position", "i", id);

	for (uint64_t at = 0; at < POSITIONS; at++) {
		const struct knot *knot = &devices[id].knots[at];
		int column = 1;

		if (!knot->epoch)
			continue;
		assert_true(store_row(&store, row));
		assert_int_equal(sqlite3_column_int64(row, column), at);
#define CHECK(field, ...)                                                     \
	assert_int_equal(sqlite3_column_type(row, ++column), SQLITE_INTEGER); \
	assert_int_equal(sqlite3_column_int64(row, column), (int64_t)knot->field);
		EACH_KNOT_FIELD(CHECK)
	}
	assert_false(store_row(&store, row));
	assert_int_equal(
		STORE_INTEGER(
			&store, 0,
			"SELECT group_concat(position + 1, '') FROM dev_time_info WHERE device = CAST(? AS TEXT)",
			"i", id),
		devices[id].range.end);
}

static void take_step(bool is_plain)
{
	/* The last device is seldom written, so that its runs lie far apart. */
	int64_t id = (int64_t)random_below(&seed, random_below(&seed, 100) ? DEVICES - 1 : DEVICES);
	struct device *device = &devices[id];
	uint64_t position = random_below(&seed, MIN(device->next + 2, POSITIONS));
	uint64_t choice = random_below(&seed, 1000);

	if (choice < 600) {
		append(id, is_plain);
	} else if (choice < 640) {
		drop(id, choice == 600 ? position : device->range.first + random_below(&seed, 40));
	} else if (choice < 700) {
		device->knots[position].flags = (uint16_t)random_next(&seed);
		store_set_knot_flags(&store, id, position, device->knots[position].flags);
	} else {
		check_read(id, position);
	}
}

static void test_knots_come_back_as_they_were_written(void **state)
{
	char path[] = "/tmp/timesync-knots-XXXXXX";

	seed = test_seed();
	close(mkstemp(path));
	assert_int_equal(store_open(&store, path, true), 0);
	STORE_RUN(&store, "BEGIN", "");
	for (int64_t id = 0; id < DEVICES; id++)
		STORE_RUN(&store, "INSERT INTO devices (id, name, lineage) VALUES (?1, ?1, 0)", "i",
			  id);
	for (int step = 0; step < 8000; step++) {
		take_step(step < 400);
		for (int64_t id = 0; step % 2000 == 399 && id < DEVICES; id++)
			check_view(id);
	}
	for (int64_t id = 0; id < DEVICES; id++)
		drop(id, POSITIONS);
	assert_int_equal(
		STORE_INTEGER(
			&store, 1,
			"SELECT (SELECT count(*) FROM knot_runs) + (SELECT count(*) FROM knot_groups)",
			""),
		0);
	assert_int_equal(store_finish(&store), 0);
	store_leave_wal_mode(&store);
	store_close(&store);
	unlink(path);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(
		test_knots_come_back_as_they_were_written) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
