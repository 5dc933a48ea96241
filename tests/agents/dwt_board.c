/*
 * The DWT port under Unicorn, as a board: its UART is standard input and output, and its cycles
 * follow the host's time at 4 GHz, so that they wrap in about a second. Nothing polls: the
 * extension lives on the comparator. Any console input takes a stamp.
 */
#include "dwt_machine.h"
#include "lib/base/util.h"

#include <inttypes.h>
#include <unistd.h>

#define CYCLES_PER_NS 4

static void write_frame(const uint8_t *bytes, size_t length)
{
	(void)!write(STDOUT_FILENO, bytes, length);
}

int main(int argc, char **argv)
{
	struct machine machine;
	int64_t origin_ns;
	uint8_t byte;

	machine_open(&machine, argv[1]);
	machine.on_write = write_frame;
	if ((uint8_t)machine_call(&machine, "timesync_dwt_start", MACHINE_TIMER, 4000000000))
		return 1;
	origin_ns = clock_ns(CLOCK_MONOTONIC_RAW);
	machine_call(&machine, "timesync_agent_start", MACHINE_TIMER, MACHINE_WRITE_FUNCTION);
	if ((uint8_t)machine_call(&machine, "timesync_dwt_keep_alive", 0, 0))
		return 1;

	while (read(STDIN_FILENO, &byte, 1) == 1) {
		uint64_t now =
			(uint64_t)(clock_ns(CLOCK_MONOTONIC_RAW) - origin_ns) * CYCLES_PER_NS;

		machine_idle(&machine, now - MIN(now, machine.dwt.cycles));
		if (!(uint8_t)machine_call(&machine, "timesync_agent_receive", byte, 0))
			dprintf(STDOUT_FILENO, "ticks=%" PRIx64 "\n",
				machine_call(&machine, "timesync_agent_ticks", 0, 0));
	}
	machine_close(&machine);
	return 0;
}
