/* However a batch is arranged, and whatever is cached, it gives what a fresh search gives. */
#include "rig.h"
#include "lib/client/device.h"

#define COUNT 3000

static void run_at_random(struct rig *rig, uint64_t *seed, size_t count)
{
	while (count--) {
		rig_advance(rig, random_below(seed, 4) ? NS_PER_S :
							 (int64_t)random_below(seed, 3 * NS_PER_S) +
								 10 * NS_PER_MS);
		rig->next.ticks += random_below(seed, 10);
		rig->next.late_ns = (uint32_t)random_below(seed, 1000);
		if (random_below(seed, 100) == 0)
			rig->next.realtime_ns +=
				(int64_t)random_below(seed, 20 * NS_PER_S) - 10 * NS_PER_S;
		if (random_below(seed, 150) == 0)
			rig_reset(rig, random_below(seed, 100 * (uint64_t)rig->hz));
		rig_knot(rig);
	}
}

static void arrange(const struct rig *rig, uint64_t *seed, uint64_t *ticks)
{
	size_t stream_count = (size_t[]){ 1, 1, 8, COUNT }[random_below(seed, 4)];
	uint64_t stride = 1 + ((uint64_t)rig->hz >> (2 + random_below(seed, 12)));

	for (size_t i = 0; i < COUNT; i++)
		ticks[i] = i < stream_count ?
				   rig->knots[rig->count - 1 -
					      random_below(seed,
							   MIN(rig->count, 1 + i % 2 * 999 + 20))]
						   .ticks -
					   1 :
				   ticks[i - stream_count] + random_below(seed, stride);
	for (size_t i = 0; i < COUNT; i++) {
		ticks[i] &= counter_mask(rig->next.bits);
		if (random_below(seed, 500) == 0)
			ticks[i] = (uint64_t[]){ 0, UINT64_C(1) << 63, UINT64_MAX }[i % 3];
	}
}

static struct timesync_query random_query(const struct rig *rig, uint64_t *seed)
{
	const struct knot *knot = &rig->knots[random_below(seed, rig->count)];
	struct timesync_query query = (struct timesync_query[]){
		DEFAULTS, DEFAULTS, ANY_EPOCH, QUERY(.epoch = knot->epoch), NEAR(knot->realtime_ns)
	}[random_below(seed, 5)];

	if (random_below(seed, 4) == 0)
		query.clock = CLOCK_MONOTONIC_RAW;
	if (random_below(seed, 8) == 0)
		query.flags |= TIMESYNC_PREDICTED;
	return query;
}

/* Gives what a search does, with nothing cached. */
static int convert_afresh(struct timesync_device *device, uint64_t ticks,
			  const struct timesync_query *query, struct timesync_time *out)
{
	struct placement placement;
	struct view view;
	int r = locate_for_device(device, ticks, query, &view, &placement);

	if (r == 0)
		segment_convert(&placement.segment, ticks, out);
	return r;
}

/* Each call twice: first with every cached answer retired, then with all that are left. */
static void compare_neighbours(struct timesync_device *device, const uint64_t *ticks,
			       const struct timesync_query *asked, const int64_t *ns,
			       uint64_t *seed)
{
	static struct {
		struct timesync_query query;
		struct timesync_time time, duration;
		uint64_t ticks;
		int results[3];
	} calls[2][COUNT / 8];

	memset(calls, 0, sizeof(calls));
	for (size_t i = 0; i < COUNT / 8; i++) {
		calls[0][i].query = *asked;
		/* As profilers give them: a near time for each value, of any quality. */
		if (asked->flags & TIMESYNC_NEAR)
			calls[0][i].query.near_ns =
				(ns[i] == INT64_MIN ? asked->near_ns : ns[i]) +
				((int64_t)random_next(seed) >> (23 + random_below(seed, 16)));
		calls[1][i].query = calls[0][i].query;
	}
	for (size_t pass = 0; pass < 2; pass++) {
		for (size_t i = 0; i < COUNT / 8; i++) {
			__typeof__(calls[0][0]) *call = &calls[pass][i];

			device->salt += pass == 0 ? UINT64_C(1) << 32 : 0;
			call->results[0] =
				timesync_convert(device, ticks[i], &call->query, &call->time);
			call->results[1] = timesync_duration(device, ticks[i], ticks[i + 8],
							     &call->query, &call->duration);
			call->results[2] = timesync_to_ticks(device, ns[i] + (int64_t)i,
							     &call->query, &call->ticks);
		}
	}
	assert_memory_equal(calls[0], calls[1], sizeof(calls[0]));
}

static void compare_pairs(struct timesync_device *device, const uint64_t *ticks,
			  const struct timesync_query *query, const int64_t *ns,
			  const int64_t *latest_ns)
{
	for (size_t i = 0; i + 1 < COUNT; i += 3) {
		int64_t pair[2] = { (int64_t)ticks[i], (int64_t)ticks[i + 1] }, bounds[2][2];
		int r = timesync_convert_batch(device, (uint64_t *)pair, query, pair, bounds[0],
					       bounds[1], 2);

		assert_int_equal(r < 0, ns[i] == INT64_MIN || ns[i + 1] == INT64_MIN);
		assert_memory_equal(pair, ns + i, sizeof(pair));
		assert_memory_equal(bounds[1], latest_ns + i, sizeof(pair));
		if (memcmp(query, &DEFAULTS, sizeof(*query)) != 0)
			continue;
		assert_int_equal(timesync_to_realtime_batch(device, ticks + i, bounds[0], 2), r);
		assert_memory_equal(bounds[0], pair, sizeof(pair));
	}
}

/* Returns how many elements converted. */
static size_t compare(struct timesync_device *device, const uint64_t *ticks,
		      const struct timesync_query *query, uint64_t *seed)
{
	static int64_t ns[COUNT], earliest_ns[COUNT], latest_ns[COUNT], in_place[COUNT];
	int result =
		timesync_convert_batch(device, ticks, query, ns, earliest_ns, latest_ns, COUNT);
	size_t converted = 0;
	int first_error = 0;

	memcpy(in_place, ticks, sizeof(in_place));
	assert_int_equal(timesync_convert_batch(device, (uint64_t *)in_place, query, in_place, NULL,
						NULL, COUNT),
			 result);
	assert_memory_equal(in_place, ns, sizeof(ns));
	for (size_t i = 0; i < COUNT; i++) {
		struct timesync_time fresh = { .ns = INT64_MIN,
					       .earliest_ns = INT64_MIN,
					       .latest_ns = INT64_MIN };
		struct timesync_time cached = fresh;
		int r = convert_afresh(device, ticks[i], query, &fresh);

		first_error = first_error ? first_error : r;
		converted += r == 0;
		assert_int_equal(timesync_convert(device, ticks[i], query, &cached), r);
		assert_int_equal(cached.ns, fresh.ns);
		assert_int_equal(ns[i], fresh.ns);
		assert_int_equal(earliest_ns[i], fresh.earliest_ns);
		assert_int_equal(latest_ns[i], fresh.latest_ns);
	}
	assert_int_equal(result, first_error);
	compare_pairs(device, ticks, query, ns, latest_ns);
	compare_neighbours(device, ticks, query, ns, seed);
	return converted;
}

static void check_batches(struct rig *rig, double hz, uint16_t bits)
{
	static uint64_t ticks[COUNT];
	uint64_t seed = test_seed();
	size_t converted = 0;

	rig->hz = hz;
	rig->next.bits = bits;
	run_at_random(rig, &seed, 100);
	for (int round = 0; round < 60; round++) {
		struct timesync_query query = random_query(rig, &seed);

		arrange(rig, &seed, ticks);
		converted += compare(rig_device(rig), ticks, &query, &seed);
		/* The same again, with what was cached now out of date. */
		run_at_random(rig, &seed, random_below(&seed, 10));
		if (round % 10 == 9)
			publisher_retract(rig->page, 2);
		converted += compare(rig_device(rig), ticks, &query, &seed);
	}
	assert_true(converted > 10 * (size_t)COUNT);
}

static void test_batches_agree_with_single_calls_at_50_mhz(void **state)
{
	check_batches(*state, 50e6, 64);
}

static void test_batches_agree_with_single_calls_at_3_ghz(void **state)
{
	check_batches(*state, 3e9, 64);
}

static void test_batches_agree_with_single_calls_on_a_slow_counter(void **state)
{
	check_batches(*state, 32768, 64);
}

static void test_batches_agree_with_single_calls_on_a_wrapping_counter(void **state)
{
	check_batches(*state, 19.2e6, 32);
}

static void test_a_batch_too_large_for_the_cache_is_whole_and_ordered(void **state)
{
	const size_t count = 3000001;
	struct rig *rig = *state;
	uint64_t *ticks = calloc(count, sizeof(*ticks));
	int64_t *ns = calloc(count + 1, sizeof(*ns));
	size_t wrong = 0;

	if (!ticks || !ns)
		abort();
	ticks[0] = rig_knot(rig).ticks;
	rig_run(rig, 60);
	for (size_t i = 1; i < count; i++)
		ticks[i] = ticks[0] + 1000 * i;
	assert_int_equal(timesync_to_realtime_batch(rig_device(rig), ticks, ns + 1, count), 0);
	for (size_t i = 0; i < count; i++)
		wrong += ns[i + 1] != RIG_START_NS + 20000 * (int64_t)i;
	free(ticks);
	free(ns);
	assert_int_equal(wrong, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(test_batches_agree_with_single_calls_at_50_mhz),
		RIG_TEST(test_batches_agree_with_single_calls_at_3_ghz),
		RIG_TEST(test_batches_agree_with_single_calls_on_a_slow_counter),
		RIG_TEST(test_batches_agree_with_single_calls_on_a_wrapping_counter),
		RIG_TEST(test_a_batch_too_large_for_the_cache_is_whole_and_ordered),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
