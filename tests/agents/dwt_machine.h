/*
 * Runs a real Thumb image of the agent under Unicorn, beside a model of the DWT. The model is our
 * own reading of the architecture, and proves nothing about silicon.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <unicorn/unicorn.h>

/* Room for a struct timesync_agent_timer, and a function that stands for the UART. */
#define MACHINE_TIMER 0x20002000u
#define MACHINE_WRITE_FUNCTION 0xff01u

struct dwt {
	uint64_t cycles; /* the truth, of which CYCCNT shows the low half */
	uint32_t demcr, dhcsr, control, compare, function;
	uint8_t load_store_cycles; /* the test moves it */
	bool locked; /* writes are ignored until the key comes, as on the Cortex-M7 */
	bool stuck;
	unsigned int counter_writes;
};

struct machine {
	uc_engine *engine;
	struct dwt dwt;
	bool is_v8;
	uint8_t *image;
	size_t flash_bytes, ram_bytes;

	uint64_t instructions;
	uint64_t cycles_read; /* by the last read of CYCCNT outside an interrupt */
	unsigned int monitor_exceptions;
	bool monitor_pending;

	/* Runs once, as an interrupt, as soon after that many instructions as PRIMASK allows. */
	void (*interrupt)(struct machine *machine);
	uint64_t interrupt_at;
	bool in_interrupt;

	void (*on_write)(const uint8_t *bytes, size_t length);
};

/* The name of the file says which core it is for. Any failure aborts. */
void machine_open(struct machine *machine, const char *elf_path);
void machine_close(struct machine *machine);

/* Calls a function of the image. Each instruction takes one cycle. */
uint64_t machine_call(struct machine *machine, const char *name, uint32_t first, uint32_t second);

/* Lets time pass, and takes each DebugMonitor exception that falls due. */
void machine_idle(struct machine *machine, uint64_t cycles);
