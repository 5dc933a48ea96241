/* The agent's core, built for the host, with a counter that the test moves. */
#include "check.h"
#include "timesync_agent.h"
#include "agents/host/link_stream.h"

#include <string.h>

static uint64_t counter;
static uint32_t event_counts[TIMESYNC_LINK_MAX_EVENTS];
static struct timesync_agent_timer timer;
static struct link_message last;
static size_t message_count;

static uint64_t read_counter(void)
{
	return counter;
}

static void take_text(void *context, uint8_t byte)
{
	fail_msg("the agent wrote the text byte %#x", byte);
}

static void take_message(void *context, const struct link_message *message)
{
	last = *message;
	message_count++;
}

static void write_frame(const uint8_t *bytes, size_t length)
{
	struct link_stream stream = { .on_text = take_text, .on_message = take_message };

	link_stream_feed(&stream, bytes, length);
}

static void boot(uint8_t bits, struct timesync_agent_events *events)
{
	timer = (struct timesync_agent_timer){ read_counter, 168000000, bits, .events = events };
	timesync_agent_start(&timer, write_frame);
}

static struct timesync_link_writer request(unsigned int type, const uint32_t *numbers, size_t count)
{
	struct timesync_link_writer writer;

	timesync_link_begin(&writer, type, TIMESYNC_LINK_SEQUENCES - 1);
	for (size_t i = 0; i < count; i++)
		timesync_link_put_number(&writer, numbers[i]);
	timesync_link_end(&writer);
	return writer;
}

static void ask(unsigned int type, const uint32_t *numbers, size_t count)
{
	struct timesync_link_writer writer = request(type, numbers, count);

	last.type = 0;
	for (size_t i = 0; i < writer.length; i++)
		assert_true(timesync_agent_receive(writer.frame[i]));
	assert_int_equal(last.type, TIMESYNC_LINK_REPLY + type);
	assert_int_equal(last.sequence, TIMESYNC_LINK_SEQUENCES - 1);
}

/* A vendor's start-up code turns interrupts on early, and the daemon may already be asking. */
static void test_calls_before_the_start_do_nothing(void **state)
{
	struct timesync_link_writer writer = request(TIMESYNC_LINK_READ, NULL, 0);
	struct timesync_agent_span span;

	for (size_t i = 0; i < writer.length; i++)
		assert_true(timesync_agent_receive(writer.frame[i]));
	timesync_agent_poll();
	timesync_agent_span_begin(&span, "early", 1);
	timesync_agent_span_end(&span);
	assert_int_equal(timesync_agent_ticks(), 0);
	assert_int_equal(timesync_agent_ticks_to_ns(1), UINT64_MAX);
	assert_int_equal(message_count, 0);
}

static void test_counters_of_every_width_extend_without_losing_a_tick(void **state)
{
	uint64_t random = test_seed();

	for (uint8_t bits = 8; bits <= 64; bits++) {
		uint64_t mask = counter_mask(bits);
		uint64_t truth = random_next(&random) & mask;

		counter = truth | ~mask;
		boot(bits, NULL);
		for (int i = 0; i < 1000; i++) {
			truth += i % 10 ? random_next(&random) & mask : mask;
			counter = (truth & mask) | (random_next(&random) & ~mask);
			assert_int_equal(timesync_agent_ticks(), truth);
		}
	}
}

static void test_scaling_is_exact_and_saturates(void **state)
{
	uint64_t random = test_seed();

	boot(32, NULL);
	for (int i = 0; i < 100000; i++) {
		uint64_t ticks = i % 100 ? random_next(&random) >> (i % 64) : UINT64_MAX;
		unsigned __int128 exact;

		timer.hz = (uint32_t)(random_next(&random) >> (32 + i % 29)) ?: 1;
		timer.divider = i % 3 ? 1 : (uint16_t)random_next(&random);
		exact = (unsigned __int128)ticks * NS_PER_S * (timer.divider ?: 1) / timer.hz;
		assert_int_equal(timesync_agent_ticks_to_ns(ticks), MIN(exact, UINT64_MAX));
	}
	timer.hz = 0;
	assert_int_equal(timesync_agent_ticks_to_ns(0), UINT64_MAX);
}

static void test_the_first_hello_names_a_boot_and_a_restart_forgets_it(void **state)
{
	boot(32, NULL);
	assert_int_equal(last.type, TIMESYNC_LINK_BOOTED);
	ask(TIMESYNC_LINK_HELLO, &(uint32_t){ UINT32_MAX }, 1);
	ask(TIMESYNC_LINK_HELLO, &(uint32_t){ 7 }, 1);
	assert_int_equal(last.boot_identity, UINT32_MAX);
	assert_int_equal(last.numbers[HELLO_BITS], 32);
	assert_int_equal(last.numbers[HELLO_HZ], 168000000);
	assert_int_equal(last.numbers[HELLO_DIVIDER], 1);

	boot(32, NULL);
	ask(TIMESYNC_LINK_READ, NULL, 0);
	assert_int_equal(last.boot_identity, 0);
}

static void test_the_counter_is_read_at_the_last_byte_and_console_input_passes(void **state)
{
	struct timesync_link_writer writer = request(TIMESYNC_LINK_READ, NULL, 0);

	counter = 0;
	boot(32, NULL);
	for (size_t i = 0; i < writer.length; i++) {
		assert_false(timesync_agent_receive('x'));
		counter = 1000 + i;
		assert_true(timesync_agent_receive(writer.frame[i]));
	}
	assert_int_equal(last.numbers[0], counter);
	assert_false(timesync_agent_receive(0xc3));
	assert_false(timesync_agent_receive(0xa9));
}

static void test_damaged_overlong_and_echoed_requests_get_no_answer(void **state)
{
	const uint32_t many[12] = { [0 ... 11] = UINT32_MAX };
	struct timesync_link_writer writers[] = {
		request(TIMESYNC_LINK_READ, NULL, 0),
		request(TIMESYNC_LINK_READ, many, ARRAY_SIZE(many)),
		request(TIMESYNC_LINK_REPLY + TIMESYNC_LINK_READ, many, 2),
	};

	writers[0].frame[3] ^= 1;
	boot(32, NULL);
	message_count = 0;
	for (size_t i = 0; i < ARRAY_SIZE(writers); i++)
		for (size_t k = 0; k < writers[i].length; k++)
			timesync_agent_receive(writers[i].frame[k]);
	assert_int_equal(message_count, 0);
	ask(TIMESYNC_LINK_READ, NULL, 0);
}

static void test_the_largest_span_arrives_with_its_name_cut_at_a_character(void **state)
{
	const char *name = "0123456789012345678901234567890123456789012345€ and more";
	struct timesync_agent_span span;

	counter = UINT64_MAX;
	boot(64, NULL);
	ask(TIMESYNC_LINK_HELLO, &(uint32_t){ UINT32_MAX }, 1);
	for (int i = 0; i < 200; i++) {
		timesync_agent_span_begin(&span, name + i % 2, UINT64_MAX);
		counter += UINT64_MAX;
		timesync_agent_span_end(&span);
		assert_int_equal(last.sequence, i);
		assert_int_equal(strlen(last.name), i % 2 ? 48 : 46);
	}
	assert_int_equal(last.numbers[SPAN_ID], UINT64_MAX);
	assert_int_equal(last.numbers[SPAN_BEGIN_TICKS], counter + 1);
	assert_int_equal(last.numbers[SPAN_LENGTH_TICKS], UINT64_MAX);
}

static enum timesync_link_result select_events(const uint32_t *codes, unsigned int count)
{
	if (codes[0] == 99)
		return TIMESYNC_EVENTS_NO_SUCH_EVENT;
	memset(event_counts, 0, sizeof(event_counts));
	return TIMESYNC_EVENTS_OK;
}

static uint32_t read_event(unsigned int index)
{
	return event_counts[index];
}

static void test_event_counts_pass_wraps_reconnections_and_refusals(void **state)
{
	static struct timesync_agent_events events = { .select = select_events,
						       .read = read_event };
	const uint32_t largest_codes[] = { [0 ... 5] = 0xffffff };

	boot(32, &events);
	ask(TIMESYNC_LINK_SELECT_EVENTS, largest_codes, 6);
	for (int i = 0; i < 5; i++) {
		event_counts[5] += 3000000000;
		timesync_agent_poll();
	}
	ask(TIMESYNC_LINK_SELECT_EVENTS, largest_codes, 6);
	ask(TIMESYNC_LINK_SELECT_EVENTS, &(uint32_t){ 99 }, 1);
	assert_int_equal(last.numbers[0], TIMESYNC_EVENTS_NO_SUCH_EVENT);
	ask(TIMESYNC_LINK_SELECT_EVENTS, (uint32_t[7]){ 0 }, 7);
	assert_int_equal(last.numbers[0], TIMESYNC_EVENTS_TOO_MANY);
	ask(TIMESYNC_LINK_READ_EVENTS, NULL, 0);
	assert_int_equal(last.count, 6);
	assert_int_equal(last.numbers[5], 15000000000);

	boot(32, NULL);
	ask(TIMESYNC_LINK_SELECT_EVENTS, largest_codes, 1);
	assert_int_equal(last.numbers[0], TIMESYNC_EVENTS_UNSUPPORTED);
}

static void test_a_span_has_its_track_and_the_counts_of_one_selection(void **state)
{
	static struct timesync_agent_events events = { .select = select_events,
						       .read = read_event };
	const char *longest = "0123456789012345678901234567890123456789012345678901";
	const uint32_t codes[] = { 1, 2, 3, 4, 5, 6 };
	struct timesync_agent_span outer, inner;
	uint64_t selection;

	boot(64, &events);
	timesync_agent_span_begin(&outer, "outer", 1);
	ask(TIMESYNC_LINK_SELECT_EVENTS, codes, 6);
	selection = last.numbers[SELECT_SELECTION];
	event_counts[0] = 7;
	timesync_agent_span_begin_on(&inner, longest, longest, UINT64_MAX);
	event_counts[0] += 5;
	for (int i = 0; i < 5; i++) {
		event_counts[5] += 3000000000;
		timesync_agent_poll();
	}
	timesync_agent_span_end(&inner);
	assert_string_equal(last.track, "0123456789012345");
	assert_int_equal(last.numbers[SPAN_SELECTION], selection);
	assert_int_equal(last.numbers[SPAN_COUNTS], 5);
	assert_int_equal(last.numbers[SPAN_COUNTS + 5], 15000000000);
	timesync_agent_span_end(&outer);
	assert_int_equal(last.count, SPAN_SELECTION);
}

static void test_the_fullest_span_fits_a_frame(void **state)
{
	const size_t number = 10, header = 1 + 2 + 5, selection = 2, crc = 4;

	assert_in_range(header + (3 + TIMESYNC_LINK_MAX_EVENTS) * number + TIMESYNC_LINK_MAX_NAME +
				1 + TIMESYNC_LINK_MAX_TRACK + 1 + selection + crc,
			0, TIMESYNC_LINK_MAX_CONTENT);
}

static void test_a_span_across_a_restart_is_counted_and_not_sent(void **state)
{
	struct timesync_agent_span span;

	boot(32, NULL);
	timesync_agent_span_begin(&span, "old ticks", 1);
	boot(32, NULL);
	timesync_agent_span_end(&span);
	assert_int_equal(last.type, TIMESYNC_LINK_BOOTED);
	ask(TIMESYNC_LINK_READ, NULL, 0);
	assert_int_equal(last.numbers[READ_SPANS_SENT], 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_calls_before_the_start_do_nothing),
		cmocka_unit_test(test_counters_of_every_width_extend_without_losing_a_tick),
		cmocka_unit_test(test_scaling_is_exact_and_saturates),
		cmocka_unit_test(test_the_first_hello_names_a_boot_and_a_restart_forgets_it),
		cmocka_unit_test(
			test_the_counter_is_read_at_the_last_byte_and_console_input_passes),
		cmocka_unit_test(test_damaged_overlong_and_echoed_requests_get_no_answer),
		cmocka_unit_test(test_the_largest_span_arrives_with_its_name_cut_at_a_character),
		cmocka_unit_test(test_event_counts_pass_wraps_reconnections_and_refusals),
		cmocka_unit_test(test_a_span_has_its_track_and_the_counts_of_one_selection),
		cmocka_unit_test(test_the_fullest_span_fits_a_frame),
		cmocka_unit_test(test_a_span_across_a_restart_is_counted_and_not_sent),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
