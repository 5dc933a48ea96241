/* Frames, and how the host tells them from log text. */
#include "check.h"
#include "agents/host/link_stream.h"

#include <string.h>

#define TEXT "[12] temp 21 °C, µs, € and 🙂\n"
#define TICKS UINT64_C(0x0123456789abcdef)

static struct link_stream stream;
static char text[1 << 16];
static size_t text_length;
static size_t message_count;

static void take_text(void *context, uint8_t byte)
{
	text[text_length++ % (sizeof(text) - 1)] = (char)byte;
}

static void take_message(void *context, const struct link_message *message)
{
	assert_int_equal(message->count, 1);
	assert_int_equal(message->numbers[0], TICKS);
	message_count++;
}

static void restart(void)
{
	stream = (struct link_stream){ .on_text = take_text, .on_message = take_message };
	memset(text, 0, MIN(text_length, sizeof(text)));
	text_length = message_count = 0;
}

static void feed(const void *bytes, size_t length)
{
	link_stream_feed(&stream, bytes, length);
}

static struct timesync_link_writer reading(void)
{
	struct timesync_link_writer writer;

	timesync_link_begin(&writer, TIMESYNC_LINK_REPLY + TIMESYNC_LINK_READ, 5);
	timesync_link_put_number(&writer, 0xdeadbeef);
	timesync_link_put_number(&writer, TICKS);
	timesync_link_end(&writer);
	return writer;
}

/* The example in docs/link-protocol.md, whose checksum came from zlib. */
static void test_a_request_has_the_documented_bytes(void **state)
{
	const uint8_t expected[] = { 0xc0, 0x80, 0xaa, 0xb0, 0x82, 0xad,
				     0x99, 0xbd, 0xb9, 0x84, 0x80, 0xc1 };
	struct timesync_link_writer writer;

	timesync_link_begin(&writer, TIMESYNC_LINK_READ, 300);
	timesync_link_end(&writer);
	assert_int_equal(writer.length, sizeof(expected));
	assert_memory_equal(writer.frame, expected, sizeof(expected));

	restart();
	feed(expected, sizeof(expected));
	assert_int_equal(message_count + text_length, 0);
}

static void test_a_frame_may_interrupt_text_at_any_byte(void **state)
{
	struct timesync_link_writer writer = reading();

	for (size_t cut = 0; cut <= strlen(TEXT); cut++) {
		restart();
		feed(TEXT, cut);
		feed(writer.frame, writer.length);
		feed(&TEXT[cut], strlen(TEXT) - cut);
		assert_string_equal(text, TEXT);
		assert_int_equal(message_count, 1);
	}
}

static void test_text_and_a_frame_may_interrupt_a_frame_at_any_byte(void **state)
{
	struct timesync_link_writer writer = reading();

	for (size_t cut = 0; cut <= writer.length; cut++) {
		restart();
		feed(writer.frame, cut);
		feed(TEXT, strlen(TEXT));
		feed(writer.frame, writer.length);
		feed(writer.frame + cut, writer.length - cut);
		assert_string_equal(text, TEXT);
		assert_int_equal(message_count, 2);
	}
}

static void test_a_lost_byte_costs_its_own_frame_and_no_text(void **state)
{
	struct timesync_link_writer writer = reading();

	for (size_t lost = 0; lost < writer.length; lost++) {
		restart();
		for (int i = 0; i < 2 * LINK_MAX_NESTING; i++) {
			feed(writer.frame, lost);
			feed(writer.frame + lost + 1, writer.length - lost - 1);
		}
		feed(TEXT, strlen(TEXT));
		feed(writer.frame, writer.length);
		assert_string_equal(text, TEXT);
		assert_int_equal(message_count, 1);
	}
}

static void test_noise_never_gives_a_wrong_message_or_hides_the_next(void **state)
{
	struct timesync_link_writer whole = reading();
	uint64_t random = test_seed();

	restart();
	for (int i = 0; i < 50000; i++) {
		struct timesync_link_writer damaged = whole;
		size_t before;

		for (uint64_t hits = 1 + random_below(&random, 4); hits; hits--)
			damaged.frame[random_below(&random, whole.length)] ^=
				(uint8_t)(random_next(&random) & (i % 2 ? 0xff : 0x3f));
		feed(damaged.frame, damaged.length);
		before = message_count;
		feed(whole.frame, whole.length);
		assert_int_equal(message_count, before + 1);
	}
}

static void test_latin_1_text_passes_even_some_time_after_a_frame_lost_its_end(void **state)
{
	const char line[] = "21 \xb0 \xb1\x35 \xe9t\xe9\n";

	restart();
	feed(reading().frame, 5);
	for (int i = 0; i < 1024; i++)
		feed(".", 1);
	feed(line, strlen(line));
	assert_string_equal(text + 1024, line);
}

static void test_a_number_beyond_64_bits_is_refused(void **state)
{
	const uint8_t bytes[] = { [0 ... 8] = 0xff, 0x01, [10 ... 18] = 0xff, 0x02 };
	struct timesync_link_fields fields = { bytes, bytes + sizeof(bytes), false };

	assert_int_equal(timesync_link_take_number(&fields), UINT64_MAX);
	assert_false(fields.malformed);
	timesync_link_take_number(&fields);
	assert_true(fields.malformed);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_request_has_the_documented_bytes),
		cmocka_unit_test(test_a_frame_may_interrupt_text_at_any_byte),
		cmocka_unit_test(test_text_and_a_frame_may_interrupt_a_frame_at_any_byte),
		cmocka_unit_test(test_a_lost_byte_costs_its_own_frame_and_no_text),
		cmocka_unit_test(test_noise_never_gives_a_wrong_message_or_hides_the_next),
		cmocka_unit_test(
			test_latin_1_text_passes_even_some_time_after_a_frame_lost_its_end),
		cmocka_unit_test(test_a_number_beyond_64_bits_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
