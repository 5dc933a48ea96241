/* The core and the DWT port, as the real Thumb image that the command line names. */
#include "check.h"
#include "dwt_machine.h"
#include "timesync_dwt.h"
#include "agents/host/link_stream.h"

#include <string.h>

#define WRAP (UINT64_C(1) << 32)
#define TIMER_STRUCT_BYTES 24

static const char *image_path;
static struct machine machine;

static int open_machine(void **state)
{
	machine_open(&machine, image_path);
	return 0;
}

static int close_machine(void **state)
{
	machine_close(&machine);
	return 0;
}

static uint8_t start_dwt(void)
{
	return (uint8_t)machine_call(&machine, "timesync_dwt_start", MACHINE_TIMER, 168000000);
}

static void start_agent(void)
{
	assert_int_equal(start_dwt(), TIMESYNC_DWT_OK);
	machine_call(&machine, "timesync_agent_start", MACHINE_TIMER, MACHINE_WRITE_FUNCTION);
}

static uint8_t keep_alive(void)
{
	return (uint8_t)machine_call(&machine, "timesync_dwt_keep_alive", 0, 0);
}

static uint64_t read_ticks(void)
{
	return machine_call(&machine, "timesync_agent_ticks", 0, 0);
}

static void assert_ticks_are_true(void)
{
	uint64_t ticks = read_ticks();

	assert_int_equal(ticks, machine.cycles_read);
}

static void test_it_fits_in_2500_bytes_of_flash_and_200_bytes_of_ram(void **state)
{
	print_message("# flash %zu, RAM %zu + %d for the timer\n", machine.flash_bytes,
		      machine.ram_bytes, TIMER_STRUCT_BYTES);
	assert_in_range(machine.flash_bytes, 1, 2500);
	assert_in_range(machine.ram_bytes, 1, 200 - TIMER_STRUCT_BYTES);
}

static void test_a_locked_counter_is_started(void **state)
{
	machine.dwt.locked = true;
	start_agent();
	assert_ticks_are_true();
	assert_true(machine.cycles_read > 0);
}

static void test_a_running_counter_is_left_as_it_is(void **state)
{
	const uint32_t debuggers_control = 0x40001401, debuggers_demcr = 0x01000401;

	machine.dwt.control = debuggers_control;
	machine.dwt.demcr = debuggers_demcr;
	machine.dwt.cycles = 3000000000;
	start_agent();
	assert_ticks_are_true();
	assert_int_equal(machine.dwt.counter_writes, 0);
	assert_int_equal(machine.dwt.control, debuggers_control);
	assert_int_equal(machine.dwt.demcr, debuggers_demcr);
}

static void test_an_absent_or_stopped_counter_is_noticed(void **state)
{
	machine.dwt.stuck = true;
	assert_int_equal(start_dwt(), TIMESYNC_DWT_STOPPED);
	machine.dwt.control |= 1u << 25;
	assert_int_equal(start_dwt(), TIMESYNC_DWT_ABSENT);
}

static void read_in_handler(struct machine *unused)
{
	uint64_t before = machine.dwt.cycles;
	uint64_t ticks = read_ticks();

	assert_in_range(ticks, before, machine.dwt.cycles);
}

/* As when a thread is preempted for minutes, while others keep the extension alive. */
static void stay_away_for_wraps(struct machine *unused)
{
	for (int i = 0; i < 7; i++) {
		machine_idle(&machine, WRAP / 3);
		read_in_handler(NULL);
	}
}

/* Polls on the way, and leaves the last poll well before the wrap. */
static void approach_wrap(uint64_t cycles_before)
{
	uint64_t target = (machine.dwt.cycles / WRAP + 2) * WRAP - cycles_before;

	while (target - machine.dwt.cycles > WRAP / 2) {
		machine_idle(&machine, WRAP / 4);
		machine_call(&machine, "timesync_agent_poll", 0, 0);
	}
	machine_idle(&machine, target - machine.dwt.cycles);
}

static void try_every_interleaving(void (*handler)(struct machine *))
{
	uint64_t length;

	start_agent();
	length = machine.instructions;
	read_ticks();
	length = machine.instructions - length;
	assert_in_range(length, 10, 200);
	print_message("# a read takes %" PRIu64 " instructions\n", length);

	/* Twice the length puts the wrap at each instruction of the handler's read as well. */
	for (uint64_t wrap_at = 0; wrap_at <= 2 * length; wrap_at++) {
		for (uint64_t interrupt_at = 0; interrupt_at < (handler ? length : 1);
		     interrupt_at++) {
			approach_wrap(wrap_at);
			machine.interrupt = handler;
			machine.interrupt_at = machine.instructions + interrupt_at;
			assert_ticks_are_true();
			assert_null(machine.interrupt);
			assert_ticks_are_true();
		}
	}
}

static void test_a_wrap_at_each_instruction_gives_the_true_count(void **state)
{
	try_every_interleaving(NULL);
}

static void test_so_it_does_with_an_interrupt_that_reads_at_each_instruction(void **state)
{
	try_every_interleaving(read_in_handler);
}

static void test_so_it_does_when_the_reader_is_held_up_for_whole_wraps(void **state)
{
	try_every_interleaving(stay_away_for_wraps);
}

static void test_the_comparator_keeps_the_count_true_with_no_polling(void **state)
{
	start_agent();
	assert_int_equal(keep_alive(), TIMESYNC_DWT_OK);
	machine_idle(&machine, 100 * WRAP + WRAP / 4);
	assert_ticks_are_true();
	assert_int_equal(machine.monitor_exceptions, 200);
}

static void test_other_debug_events_add_nothing(void **state)
{
	start_agent();
	assert_int_equal(keep_alive(), TIMESYNC_DWT_OK);
	for (int i = 0; i < 10; i++) {
		machine_call(&machine, "timesync_dwt_debug_monitor", 0, 0);
		machine_idle(&machine, WRAP / 3);
	}
	machine_idle(&machine, 3 * WRAP);
	assert_ticks_are_true();
}

static void test_a_debuggers_comparator_is_left_alone(void **state)
{
	const uint32_t watch_writes = 6;

	start_agent();
	machine.dwt.dhcsr = 1;
	assert_int_equal(keep_alive(), TIMESYNC_DWT_BUSY);
	machine.dwt.dhcsr = 0;
	machine.dwt.function = watch_writes;
	machine.dwt.compare = 0x20000040;
	assert_int_equal(keep_alive(), TIMESYNC_DWT_BUSY);
	machine_call(&machine, "timesync_dwt_debug_monitor", 0, 0);
	assert_int_equal(machine.dwt.function, watch_writes);
	assert_int_equal(machine.dwt.compare, 0x20000040);

	machine.dwt.control &= ~(0xfu << 28);
	assert_int_equal(keep_alive(), TIMESYNC_DWT_ABSENT);
}

static void test_a_read_leaves_masked_interrupts_masked(void **state)
{
	uint32_t primask = 1;

	start_agent();
	uc_reg_write(machine.engine, UC_ARM_REG_PRIMASK, &primask);
	read_ticks();
	uc_reg_read(machine.engine, UC_ARM_REG_PRIMASK, &primask);
	assert_int_equal(primask, 1);
}

static struct link_message last;

static void take_message(void *context, const struct link_message *message)
{
	last = *message;
}

static void take_frame(const uint8_t *bytes, size_t length)
{
	link_stream_feed(&(struct link_stream){ .on_message = take_message }, bytes, length);
}

static uint64_t select_events(const uint32_t *codes, size_t count)
{
	struct timesync_link_writer writer;

	timesync_link_begin(&writer, TIMESYNC_LINK_SELECT_EVENTS, 0);
	for (size_t i = 0; i < count; i++)
		timesync_link_put_number(&writer, codes[i]);
	timesync_link_end(&writer);
	for (size_t i = 0; i < writer.length; i++)
		machine_call(&machine, "timesync_agent_receive", writer.frame[i], 0);
	return last.numbers[SELECT_RESULT];
}

/* A span of 1000 idle cycles with a name of three bytes, a track of four and an ID of 60 bits. */
static void run_span(const char *kind)
{
	const uint32_t span = MACHINE_TIMER + 0x100, texts = MACHINE_TIMER + 0x200;
	const uint32_t stack_top = MACHINE_TIMER + 0x1000, name = texts + 5;
	uint64_t id = UINT64_C(1) << 59, start = machine.instructions, begin_cost;

	uc_mem_write(machine.engine, texts, "main\0fft", 9);
	uc_mem_write(machine.engine, stack_top, &id, sizeof(id));
	uc_reg_write(machine.engine, UC_ARM_REG_SP, &stack_top);
	uc_reg_write(machine.engine, UC_ARM_REG_R2, &name);
	machine_call(&machine, "timesync_agent_span_begin_on", span, texts);
	begin_cost = machine.instructions - start;
	machine_idle(&machine, 1000);
	machine.dwt.load_store_cycles += 200;
	machine_call(&machine, "timesync_agent_span_end", span, 0);
	print_message("# a span %s: begin %" PRIu64 " instructions, end %" PRIu64 ", %" PRIu64
		      " within it\n",
		      kind, begin_cost, machine.instructions - start - begin_cost,
		      last.numbers[SPAN_LENGTH_TICKS] - 1000);
	assert_int_equal(last.numbers[SPAN_ID], id);
	assert_string_equal(last.name, "fft");
	assert_in_range(last.numbers[SPAN_LENGTH_TICKS], 1000, 1060);
}

static void test_a_span_counts_cycles_and_the_eight_bit_events(void **state)
{
	const uint32_t codes[] = { TIMESYNC_DWT_CYCLES, TIMESYNC_DWT_LOAD_STORE_CYCLES };
	const uint32_t no_profiling = 1u << 24;

	machine.on_write = take_frame;
	machine.dwt.cycles = 3000000000;
	start_agent();
	run_span("with no events");
	assert_int_equal(select_events(&(uint32_t){ 6 }, 1), TIMESYNC_EVENTS_NO_SUCH_EVENT);
	assert_int_equal(select_events(codes, 2), TIMESYNC_EVENTS_OK);
	run_span("with two");
	assert_in_range(last.numbers[SPAN_COUNTS], 1000, 1300);
	assert_int_equal(last.numbers[SPAN_COUNTS + 1] % 256, 200);

	machine.dwt.control |= no_profiling;
	assert_int_equal(select_events(codes + 1, 1), TIMESYNC_EVENTS_NO_SUCH_EVENT);
}

#define MACHINE_TEST(test) cmocka_unit_test_setup_teardown(test, open_machine, close_machine)

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		MACHINE_TEST(test_it_fits_in_2500_bytes_of_flash_and_200_bytes_of_ram),
		MACHINE_TEST(test_a_span_counts_cycles_and_the_eight_bit_events),
		MACHINE_TEST(test_a_locked_counter_is_started),
		MACHINE_TEST(test_a_running_counter_is_left_as_it_is),
		MACHINE_TEST(test_an_absent_or_stopped_counter_is_noticed),
		MACHINE_TEST(test_a_wrap_at_each_instruction_gives_the_true_count),
		MACHINE_TEST(test_so_it_does_with_an_interrupt_that_reads_at_each_instruction),
		MACHINE_TEST(test_so_it_does_when_the_reader_is_held_up_for_whole_wraps),
		MACHINE_TEST(test_the_comparator_keeps_the_count_true_with_no_polling),
		MACHINE_TEST(test_other_debug_events_add_nothing),
		MACHINE_TEST(test_a_debuggers_comparator_is_left_alone),
		MACHINE_TEST(test_a_read_leaves_masked_interrupts_masked),
	};

	image_path = argv[1];
	return cmocka_run_group_tests(tests, NULL, NULL);
}
