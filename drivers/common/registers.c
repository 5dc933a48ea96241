#include "registers.h"

#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>

#include "lib/base/util.h"

/* The high word moves seldom, so a second try nearly always finds it still. */
#define MOST_TRIES 4

static _Thread_local sigjmp_buf *volatile escape;
static struct sigaction former_action;

static void on_bus_error(int number, siginfo_t *info, void *context)
{
	if (escape && info->si_code > 0)
		siglongjmp(*escape, 1);
	sigaction(SIGBUS, &former_action, NULL);
	(void)raise(SIGBUS);
}

/* With SA_NODEFER a jump leaves the signal mask as it was, so a read need not save it. */
static void install_handler(void)
{
	const struct sigaction action = { .sa_sigaction = on_bus_error,
					  .sa_flags = SA_SIGINFO | SA_NODEFER };

	sigaction(SIGBUS, &action, &former_action);
}

/* A fault on a thread that blocks its signal ends the process. */
void registers_expect_bus_errors(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	sigset_t signals;

	pthread_once(&once, install_handler);
	sigemptyset(&signals);
	sigaddset(&signals, SIGBUS);
	pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
}

/* Keeps a load between the clock reads on either side of it. */
static void fence(void)
{
#if defined(__x86_64__)
	__builtin_ia32_lfence();
#elif defined(__aarch64__)
	__asm__ volatile("dsb ld; isb" : : : "memory");
#else
	__sync_synchronize();
#endif
}

/* One access of exactly the register's width, as a bus may refuse any other. */
static uint64_t load(const struct registers *registers, const volatile void *at)
{
	const bool is_swapped =
		registers->is_big_endian != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
	uint64_t value;

	fence();
	if (registers->width_bits == 8)
		value = *(const volatile uint8_t *)at;
	else if (registers->width_bits == 16)
		value = *(const volatile uint16_t *)at;
	else if (registers->width_bits == 32)
		value = *(const volatile uint32_t *)at;
	else
		value = *(const volatile uint64_t *)at;
	fence();
	return is_swapped ? __builtin_bswap64(value) >> (64 - registers->width_bits) : value;
}

/* High, low, high: this also suits hardware where reading either word latches the other.
 * False if the high word moved. */
static bool read_words(const struct registers *registers, struct timesync_reading *out)
{
	const uint64_t high = registers->high ? load(registers, registers->high) : 0;

	out->before_ns = clock_ns(CLOCK_REALTIME);
	out->ticks = load(registers, registers->low);
	out->after_ns = clock_ns(CLOCK_REALTIME);
	if (!registers->high)
		return true;
	out->ticks |= high << registers->width_bits;
	return load(registers, registers->high) == high;
}

static int read_whole(const struct registers *registers, struct timesync_reading *out,
		      struct problem *problem)
{
	for (int tries = 0; tries < MOST_TRIES; tries++)
		if (read_words(registers, out))
			return 0;
	return problem_set(problem, -EAGAIN,
			   "the high word moves during every read; are high and offset swapped?");
}

int registers_read(const struct registers *registers, struct timesync_reading *out,
		   struct problem *problem)
{
	sigjmp_buf here;
	int r;

	if (sigsetjmp(here, 0)) {
		escape = NULL;
		return problem_set(problem, -EIO,
				   "reading the counter gave a bus error: the device is gone, "
				   "was claimed by a kernel driver, or has no register there");
	}
	escape = &here;
	r = read_whole(registers, out, problem);
	escape = NULL;
	return r;
}
