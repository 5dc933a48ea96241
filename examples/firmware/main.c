/*
 * Firmware with the agent in it, for a Cortex-M3 or a Cortex-R5. It logs a stamped line twice a
 * second. A correlation ID typed on its console, in decimal, makes it do some work in nested spans.
 * docs/porting.md shows how to run it.
 */
#if defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'R'
#include "integrator.h"
#include "timesync_armv7_pmu.h"
#define HAS_PMU 1
#else
#include "mps2.h"
#include "timesync_dwt.h"
#define HAS_PMU 0
#endif

static struct timesync_agent_timer timer;
static volatile bool heartbeat_due;
static volatile uint64_t job_id;

static void uart_write(const uint8_t *bytes, size_t length)
{
	while (length--)
		uart_put(*bytes++);
}

static void print(const char *text)
{
	while (*text)
		uart_put((uint8_t)*text++);
}

static void log_line(const char *text)
{
	char digits[21];
	char *first = digits + sizeof(digits);
	uint64_t ticks = timesync_agent_ticks();

	*--first = '\0';
	do
		*--first = (char)('0' + ticks % 10);
	while (ticks /= 10);
	print("[");
	print(first);
	print("] ");
	print(text);
	print("\n");
}

static void take_console_input(uint8_t byte)
{
	static uint64_t typed;

	if (byte >= '0' && byte <= '9') {
		typed = typed * 10 + (uint64_t)(byte - '0');
	} else if (typed) {
		job_id = typed;
		typed = 0;
	}
}

void uart_handler(void)
{
	for (int byte; (byte = uart_get()) >= 0;)
		if (!timesync_agent_receive((uint8_t)byte))
			take_console_input((uint8_t)byte);
}

void systick_handler(void)
{
	timesync_agent_poll();
	heartbeat_due = true;
}

static void run_stage(const char *name, uint64_t id, int rounds)
{
	struct timesync_agent_span span;

	timesync_agent_span_begin_on(&span, "main", name, id);
	for (volatile int i = 0; i < rounds; i++) {
#if HAS_PMU
		/* Counts the rounds, if the first of the host's events is sw-increment. */
		timesync_pmu_increment(0);
#endif
	}
	timesync_agent_span_end(&span);
}

static void run_job(uint64_t id)
{
	struct timesync_agent_span span;

	timesync_agent_span_begin_on(&span, "main", "job", id);
	run_stage("filter", id, 2000);
	run_stage("transform", id, 8000);
	timesync_agent_span_end(&span);
	log_line("job done");
}

/* Each returns whether its timer runs on in sleep. */
#if HAS_PMU
static bool start_timer(void)
{
	timesync_pmu_start_timer(&timer, CORE_HZ, false);
	/* In QEMU it does, though not on silicon. */
	return true;
}
#else
static uint64_t read_fpga_counter(void)
{
	return FPGA_COUNTER;
}

static bool start_timer(void)
{
	if (timesync_dwt_start(&timer, CORE_HZ) == TIMESYNC_DWT_OK)
		return false;
	/* QEMU's DWT does not count. This timer counts the same clock, and has the same width. */
	timer.read = timer.read_cycles = read_fpga_counter;
	return true;
}
#endif

int main(void)
{
	bool may_sleep = start_timer();

	board_start_interrupts(115200, 2);
	timesync_agent_start(&timer, uart_write);
	log_line("booted");

	for (;;) {
		unsigned long state = timesync_mask_interrupts();
		uint64_t id = job_id;

		job_id = 0;
		/* An interrupt ends a sleep even while masked. */
		if (may_sleep && !id && !heartbeat_due)
			__asm__ volatile("wfi");
		timesync_restore_interrupts(state);
		if (id)
			run_job(id);
		if (heartbeat_due) {
			heartbeat_due = false;
			log_line("heartbeat");
		}
	}
}
