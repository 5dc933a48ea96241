/* The span stream, on random records and on damaged bytes. */
#include "check.h"
#include "lib/format/span_stream.h"

#include <errno.h>
#include <string.h>

#define RECORDS 200

static const char *const texts[] = { "", "a", "board", "\xff\x01",
				     "01234567890123456789012345678901234567890123456" };

static const char *some_text(uint64_t *random, size_t choices)
{
	return texts[random_next(random) % choices];
}

static struct span_record some_record(uint64_t *random, const struct span_record *previous)
{
	struct span_record record = *previous;

	if (!record.device || random_next(random) % 4 == 0) {
		record = (struct span_record){
			.run = { .epoch = random_next(random) % 2,
				 .kind = random_next(random) % 2 * TIMESYNC_MARK_SPAN,
				 .external_kinds = random_next(random) % 2 * 0x85,
				 .event_count = random_next(random) % 2 * TIMESYNC_MAX_EVENTS },
			.device = some_text(random, 2)
		};
		for (size_t i = 0; i < record.run.event_count; i++)
			record.event_names[i] = i == 7 ? some_text(random, 2) : texts[4];
	}
	record.id = random_next(random);
	record.begin_ticks = random_next(random);
	record.length_ticks = random_next(random);
	for (size_t i = 0; i < TIMESYNC_MAX_EVENTS; i++) {
		record.event_counts[i] = i < record.run.event_count ? random_next(random) : 0;
		record.external_ids[i] =
			record.run.external_kinds >> i & 1 ? random_next(random) : 0;
	}
	record.name = some_text(random, ARRAY_SIZE(texts));
	record.track = some_text(random, ARRAY_SIZE(texts));
	return record;
}

static void assert_same(const struct span_record *a, const struct span_record *b)
{
	assert_memory_equal(&a->run, &b->run, sizeof(a->run));
	assert_memory_equal(&a->id, &b->id,
			    offsetof(struct span_record, name) - offsetof(struct span_record, id));
	assert_string_equal(a->device, b->device);
	assert_string_equal(a->name, b->name);
	assert_string_equal(a->track, b->track);
	for (size_t i = 0; i < a->run.event_count; i++)
		assert_string_equal(a->event_names[i], b->event_names[i]);
}

/* In memory of just that size, so that a sanitizer sees any overrun. */
static struct span_encoder fill(uint64_t *random, struct span_record *records, size_t *count)
{
	size_t capacity = 1 + random_next(random) % 5000;
	struct span_encoder encoder = { .bytes = malloc(capacity), .capacity = capacity };
	struct span_record record = { 0 };

	for (*count = 0; *count < RECORDS; ++*count) {
		records[*count] = record = some_record(random, &record);
		if (!span_encode(&encoder, &record))
			break;
	}
	return encoder;
}

static void test_what_fits_comes_back(void **state)
{
	static struct span_record records[RECORDS];
	uint64_t random = test_seed();

	for (int round = 0; round < 2000; round++) {
		size_t count;
		struct span_encoder encoder = fill(&random, records, &count);
		struct span_decoder decoder = { .next = encoder.bytes,
						.end = encoder.bytes + encoder.size };

		for (size_t i = 0; i < count; i++) {
			assert_int_equal(span_decode(&decoder), 1);
			assert_same(&decoder.record, &records[i]);
		}
		assert_int_equal(span_decode(&decoder), 0);
		free(encoder.bytes);
	}
}

static void test_damage_gives_an_error_or_records_within_the_limits(void **state)
{
	static struct span_record records[RECORDS];
	uint64_t random = test_seed();
	int refusals = 0;

	for (int round = 0; round < 5000; round++) {
		size_t count;
		struct span_encoder encoder = fill(&random, records, &count);
		struct span_decoder decoder = { .next = encoder.bytes,
						.end = encoder.bytes + encoder.size };
		int r;

		for (size_t i = 0; encoder.size && i < 8; i++)
			encoder.bytes[random_next(&random) % encoder.size] =
				(char)random_next(&random);
		while ((r = span_decode(&decoder)) > 0) {
			assert_in_range(decoder.record.run.kind, 0, TIMESYNC_MARK_SPAN);
			assert_in_range(strlen(decoder.record.track), 0, TIMESYNC_NAME_SIZE - 1);
			assert_true(decoder.next <= decoder.end);
		}
		refusals += r == -EBADMSG;
		free(encoder.bytes);
	}
	assert_true(refusals > 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_what_fits_comes_back),
		cmocka_unit_test(test_damage_gives_an_error_or_records_within_the_limits),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
