/*
 * Two tasks on the MPS2 that SysTick preempts in turn, each of which reports spans. On the console,
 * 'q' starts them with the transmit queue and 'u' without. The timer is the core's clock over
 * PRESCALE + 1.
 */
#include "mps2.h"
#include "timesync_agent.h"
#include "timesync_queue.h"

#define FPGA_PRESCALE REGISTER(0x4002801c)
#define SYSTICK_CURRENT REGISTER(0xe000e018)
#define SWITCH_HZ 5000
#define PAIRS_PER_TASK 2500
#define STACK_WORDS 512
/* r4 to r11, then what the core stacks: r0 to r3, r12, lr, pc and xPSR. */
#define SAVED_WORDS 16
#define THUMB_STATE 0x01000000

uint32_t *switch_task(uint32_t *stack);

static struct timesync_queue queue;
static uint32_t *other_stack;
static unsigned int running;
static volatile char mode;
static volatile bool is_sending[2], is_done[2];
static volatile uint32_t switches_while_sending;

static uint64_t read_timer(void)
{
	return FPGA_COUNTER;
}

static void write_bytes(const uint8_t *bytes, size_t length)
{
	if (mode == 'q')
		timesync_queue_put(&queue, bytes, length);
	else
		while (length--)
			uart_put(*bytes++);
}

void uart_handler(void)
{
	for (int byte; (byte = uart_get()) >= 0;)
		if (!timesync_agent_receive((uint8_t)byte) && (byte == 'q' || byte == 'u'))
			mode = (char)byte;
}

uint32_t *switch_task(uint32_t *stack)
{
	uint32_t *next = other_stack;

	for (int byte; (byte = timesync_queue_take(&queue)) >= 0;)
		uart_put((uint8_t)byte);
	timesync_agent_poll();
	if (!next)
		return stack;
	switches_while_sending += is_sending[running];
	running ^= 1;
	other_stack = stack;
	return next;
}

/* Both tasks use the main stack pointer, and no handler interrupts this one. */
__asm__(".text\n"
	".global systick_handler\n"
	".thumb_func\n"
	"systick_handler: push {r4-r11}\n"
	"mov r0, sp\n"
	"mov r4, lr\n"
	"bl switch_task\n"
	"mov lr, r4\n"
	"mov sp, r0\n"
	"pop {r4-r11}\n"
	"bx lr");

static void end_span(unsigned int task, const struct timesync_agent_span *span)
{
	/* The other task may use up what this one has seen, and the agent's reply needs some too.
	 */
	while (timesync_queue_room(&queue) < 3 * TIMESYNC_LINK_MAX_FRAME)
		__asm__ volatile("wfi");
	is_sending[task] = true;
	timesync_agent_span_end(span);
	is_sending[task] = false;
}

static void run_task(unsigned int task)
{
	const char *track = task ? "second" : "first";

	for (uint64_t id = 1; id <= PAIRS_PER_TASK; id++) {
		struct timesync_agent_span outer, inner;

		timesync_agent_span_begin_on(&outer, track, "outer", id);
		timesync_agent_span_begin_on(&inner, track, "inner", id);
		end_span(task, &inner);
		end_span(task, &outer);
	}
	is_done[task] = true;
}

static void run_second_task(void)
{
	run_task(1);
	for (;;)
		__asm__ volatile("wfi");
}

static void report_switches(void)
{
	uint8_t line[] = "switches=00000000\n";

	for (unsigned int i = 0; i < 8; i++)
		line[16 - i] = (uint8_t) "0123456789abcdef"[switches_while_sending >> 4 * i & 0xf];
	write_bytes(line, sizeof(line) - 1);
}

int main(void)
{
	static struct timesync_agent_timer timer;
	static uint32_t stack[STACK_WORDS] __attribute__((aligned(8)));

	FPGA_PRESCALE = PRESCALE;
	timer.read = read_timer;
	timer.hz = CORE_HZ;
	timer.divider = PRESCALE + 1;
	timer.bits = 32;
	board_start_interrupts(115200, 2);
	timesync_agent_start(&timer, write_bytes);
	while (!mode)
		__asm__ volatile("wfi");

	stack[STACK_WORDS - 2] = (uint32_t)(uintptr_t)run_second_task & ~1u;
	stack[STACK_WORDS - 1] = THUMB_STATE;
	other_stack = stack + STACK_WORDS - SAVED_WORDS;
	SYSTICK_RELOAD = CORE_HZ / SWITCH_HZ - 1;
	SYSTICK_CURRENT = 0;
	run_task(0);
	while (!is_done[1] || timesync_queue_room(&queue) < TIMESYNC_QUEUE_BYTES)
		__asm__ volatile("wfi");
	report_switches();
	SYSTICK_RELOAD = CORE_HZ / 100 - 1;
	for (;;)
		__asm__ volatile("wfi");
}
