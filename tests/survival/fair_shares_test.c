/* What one greedy user can take from others: the store's room by settling, and the locks on IDs. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "check.h"
#include "daemon/device/settlers.h"
#include "daemon/runtime/drawn_ids.h"
#include "daemon/runtime/id_stock.h"
#include "daemon/store/records.h"
#include "daemon/store/retention.h"

#define DAY_S 86400
#define STOCKS 3
#define LEASES 600

static void test_settling_flat_out_for_a_day_adds_under_twelve_knots_a_second(void **unused)
{
	struct settlers settlers = { 0 };
	int64_t knots = 0;

	for (int64_t now_ns = NS_PER_S; now_ns < DAY_S * NS_PER_S; now_ns += 10 * NS_PER_MS) {
		int32_t pid = (int32_t)(knots++ % 100);

		now_ns = settlers_book_resync(&settlers, 1000, pid, now_ns, INT64_MAX);
	}
	assert_in_range(knots, 10 * DAY_S, 12 * DAY_S);
}

static void test_ten_settles_a_second_never_wait(void **unused)
{
	struct settlers settlers = { 0 };

	for (int64_t now_ns = NS_PER_S; now_ns < DAY_S * NS_PER_S; now_ns += 100 * NS_PER_MS)
		assert_int_equal(settlers_book_resync(&settlers, 1000, 1, now_ns, INT64_MAX),
				 now_ns);
}

static int by_first_id(const void *a, const void *b)
{
	const struct timesync_lease *left = a, *right = b;

	return (left->first_id > right->first_id) - (left->first_id < right->first_id);
}

static void set_lock(int file, short type)
{
	assert_int_equal(fcntl(file, F_OFD_SETLK, &(struct flock){ .l_type = type }), 0);
}

/* A file stands in for the host's locks, which other tests' daemons need. */
static void test_ids_neither_stop_nor_repeat_while_another_holds_the_locks(void **unused)
{
	static struct timesync_lease leases[LEASES];
	struct daemon_state states[STOCKS] = { 0 };
	struct id_stock stocks[STOCKS];
	char path[] = "/tmp/timesync-locks-XXXXXX";
	int holder = mkstemp(path);
	size_t drawn = 0;

	set_lock(holder, F_WRLCK);
	for (size_t i = 0; i < STOCKS; i++) {
		id_stock_open(&stocks[i], &(struct runtime){ .state = &states[i] });
		close(stocks[i].locks);
		stocks[i].locks = open(path, O_RDWR);
		stocks[i].range_count = 0;
	}
	unlink(path);
	for (size_t i = 0; i < LEASES; i++) {
		if (i == LEASES / 2)
			set_lock(holder, F_UNLCK);
		/* Long enough in all to use up the moments that were claimed without a lock. */
		usleep(2000);
		while (id_stock_lease(&stocks[i % STOCKS], UINT64_MAX, &leases[i]) < 0)
			usleep(100);
		drawn += leases[i].first_id >= FIRST_DRAWN_ID;
		assert_true(states[i % STOCKS].next_id < FIRST_DRAWN_ID);
	}
	assert_in_range(drawn, LEASES / 2, LEASES - 1);
	qsort(leases, LEASES, sizeof(*leases), by_first_id);
	for (size_t i = 1; i < LEASES; i++)
		assert_true(leases[i - 1].first_id + leases[i - 1].count <= leases[i].first_id);
	for (size_t i = 0; i < STOCKS; i++)
		id_stock_close(&stocks[i]);
	close(holder);
}

static void test_a_drawn_lease_ages_out_and_moves_no_later_id(void **unused)
{
	const struct timesync_lease young = { .first_id = 100, .count = 10, .leased_ns = 900 };
	const struct timesync_lease old = { .first_id = FIRST_DRAWN_ID,
					    .count = 10,
					    .leased_ns = 1 };
	struct retention limits = { .max_age_ns = 500,
				    .max_bytes = 1 << 30,
				    .now_realtime_ns = 1000 };
	struct timesync_lease found;
	struct store store = { 0 };
	char path[] = "/tmp/timesync-leases-XXXXXX";

	close(mkstemp(path));
	assert_int_equal(store_open(&store, path, true), 0);
	store_write_host(&store, &(struct timesync_host_info){ 0 });
	store_write_lease(&store, &young);
	store_write_lease(&store, &old);
	assert_int_equal(store_next_id(&store), 110);
	assert_true(store_find_lease(&store, old.first_id + 9, &found));
	retention_apply(&store, &limits);
	assert_false(store_find_lease(&store, old.first_id, &found));
	assert_true(store_find_lease(&store, young.first_id, &found));
	assert_int_equal(store_finish(&store), 0);
	store_leave_wal_mode(&store);
	store_close(&store);
	unlink(path);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_settling_flat_out_for_a_day_adds_under_twelve_knots_a_second),
		cmocka_unit_test(test_ten_settles_a_second_never_wait),
		cmocka_unit_test(test_ids_neither_stop_nor_repeat_while_another_holds_the_locks),
		cmocka_unit_test(test_a_drawn_lease_ages_out_and_moves_no_later_id),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
