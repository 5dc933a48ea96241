#include "dwt_machine.h"

#include "lib/base/util.h"

#include <elf.h>
#include <err.h>
#include <stdlib.h>
#include <string.h>

#define MAX_IMAGE_BYTES (1 << 20)
#define RAM 0x20000000u
#define RAM_BYTES 0x4000u
#define RETURN_ADDRESS 0xff10u
#define EXCEPTION_FRAME_BYTES 32
#define THUMB_RETURN 0x4770

/* Offsets from 0xe0000000. */
enum {
	DWT_CTRL = 0x1000,
	DWT_CYCCNT = 0x1004,
	DWT_LSUCNT = 0x1014,
	DWT_COMP0 = 0x1020,
	DWT_FUNCTION0 = 0x1028,
	DWT_LAR = 0x1fb0,
	DHCSR = 0xedf0,
	DEMCR = 0xedfc,
};

#define TRCENA (1u << 24)
#define LSUEVTENA (1u << 20)
#define MON_EN (1u << 16)

static void check(uc_err error)
{
	if (error) {
		warnx("Unicorn: %s", uc_strerror(error));
		abort();
	}
}

static uint32_t get(struct machine *machine, int id)
{
	uint32_t value = 0;

	check(uc_reg_read(machine->engine, id, &value));
	return value;
}

static void set(struct machine *machine, int id, uint32_t value)
{
	check(uc_reg_write(machine->engine, id, &value));
}

static uint64_t read_register(uc_engine *engine, uint64_t offset, unsigned int size, void *context)
{
	struct machine *machine = context;
	const struct dwt *dwt = &machine->dwt;

	if (offset == DWT_CYCCNT && !machine->in_interrupt)
		machine->cycles_read = dwt->cycles;
	switch (offset) {
	case DWT_CTRL:
		return dwt->control;
	case DWT_CYCCNT:
		return (uint32_t)dwt->cycles;
	case DWT_LSUCNT:
		return dwt->control & LSUEVTENA ? dwt->load_store_cycles : 0;
	case DWT_FUNCTION0:
		return dwt->function;
	case DHCSR:
		return dwt->dhcsr;
	case DEMCR:
		return dwt->demcr;
	default:
		return 0;
	}
}

static void write_register(uc_engine *engine, uint64_t offset, unsigned int size, uint64_t value,
			   void *context)
{
	struct dwt *dwt = &((struct machine *)context)->dwt;
	const uint32_t read_only_control = 0xff000000;

	if (offset == DEMCR)
		dwt->demcr = (uint32_t)value;
	if (offset == DWT_LAR)
		dwt->locked = value != 0xc5acce55;
	if (dwt->locked || !(dwt->demcr & TRCENA))
		return;
	if (offset == DWT_CTRL)
		dwt->control =
			(dwt->control & read_only_control) | ((uint32_t)value & ~read_only_control);
	else if (offset == DWT_CYCCNT)
		dwt->counter_writes++;
	else if (offset == DWT_COMP0)
		dwt->compare = (uint32_t)value;
	else if (offset == DWT_FUNCTION0)
		dwt->function = (uint32_t)value;
}

/* Returns the cycles that passed, which end at a match. A wrap by itself raises nothing. */
static uint64_t count(struct machine *machine, uint64_t cycles)
{
	struct dwt *dwt = &machine->dwt;
	uint64_t to_match = (uint64_t)(dwt->compare - (uint32_t)dwt->cycles - 1) + 1;
	bool armed = (dwt->demcr & MON_EN) && dwt->function == (machine->is_v8 ? 0x811 : 0x84);

	if (dwt->stuck || !(dwt->demcr & TRCENA) || !(dwt->control & 1))
		return cycles;
	if (armed && to_match <= cycles) {
		cycles = to_match;
		machine->monitor_pending = true;
	}
	dwt->cycles += cycles;
	return cycles;
}

static bool interrupt_is_due(const struct machine *machine)
{
	return machine->interrupt && machine->instructions >= machine->interrupt_at;
}

static void before_instruction(uc_engine *engine, uint64_t address, uint32_t size, void *context)
{
	struct machine *machine = context;

	if (!machine->in_interrupt && (machine->monitor_pending || interrupt_is_due(machine)) &&
	    !get(machine, UC_ARM_REG_PRIMASK)) {
		uc_emu_stop(engine);
		return;
	}
	if (address == MACHINE_WRITE_FUNCTION - 1 && machine->on_write) {
		uint8_t bytes[256];
		size_t length = get(machine, UC_ARM_REG_R1) % sizeof(bytes);

		check(uc_mem_read(engine, get(machine, UC_ARM_REG_R0), bytes, length));
		machine->on_write(bytes, length);
	}
	machine->instructions++;
	count(machine, 1);
}

static void take_monitor_exception(struct machine *machine)
{
	machine->monitor_pending = false;
	machine->monitor_exceptions++;
	machine_call(machine, "timesync_dwt_debug_monitor", 0, 0);
}

/* Unicorn has no NVIC, so a handler is a call between a save and a restore of the registers. */
static void take_interrupt(struct machine *machine)
{
	void (*handler)(struct machine *) = take_monitor_exception;
	uc_context *saved;

	if (!machine->monitor_pending) {
		handler = machine->interrupt;
		machine->interrupt = NULL;
	}
	check(uc_context_alloc(machine->engine, &saved));
	check(uc_context_save(machine->engine, saved));
	set(machine, UC_ARM_REG_SP, (get(machine, UC_ARM_REG_SP) - EXCEPTION_FRAME_BYTES) & ~7u);
	machine->in_interrupt = true;
	handler(machine);
	machine->in_interrupt = false;
	check(uc_context_restore(machine->engine, saved));
	uc_context_free(saved);
}

static uint32_t find_function(const struct machine *machine, const char *name)
{
	const Elf32_Ehdr *header = (const void *)machine->image;
	const Elf32_Shdr *sections = (const void *)(machine->image + header->e_shoff);

	for (size_t i = 0; i < header->e_shnum; i++) {
		const Elf32_Sym *symbols = (const void *)(machine->image + sections[i].sh_offset);
		const char *names =
			(char *)machine->image + sections[sections[i].sh_link].sh_offset;

		if (sections[i].sh_type != SHT_SYMTAB)
			continue;
		for (size_t k = 0; k < sections[i].sh_size / sizeof(*symbols); k++)
			if (strcmp(names + symbols[k].st_name, name) == 0)
				return symbols[k].st_value;
	}
	errx(EXIT_FAILURE, "the image has no %s", name);
}

uint64_t machine_call(struct machine *machine, const char *name, uint32_t first, uint32_t second)
{
	uint32_t next = find_function(machine, name);

	set(machine, UC_ARM_REG_R0, first);
	set(machine, UC_ARM_REG_R1, second);
	set(machine, UC_ARM_REG_LR, RETURN_ADDRESS | 1);
	for (;;) {
		check(uc_emu_start(machine->engine, next | 1, RETURN_ADDRESS, 0, 0));
		next = get(machine, UC_ARM_REG_PC);
		if (next == RETURN_ADDRESS)
			break;
		take_interrupt(machine);
	}
	return (uint64_t)get(machine, UC_ARM_REG_R1) << 32 | get(machine, UC_ARM_REG_R0);
}

void machine_idle(struct machine *machine, uint64_t cycles)
{
	uint64_t end = machine->dwt.cycles + cycles;

	while (machine->dwt.cycles < end) {
		count(machine, end - machine->dwt.cycles);
		if (!machine->monitor_pending || machine->in_interrupt)
			break;
		take_interrupt(machine);
	}
}

static void load(struct machine *machine, const char *elf_path)
{
	FILE *file = fopen(elf_path, "rb");
	const Elf32_Ehdr *header = (void *)(machine->image = malloc(MAX_IMAGE_BYTES));

	if (!file || !header || fread(machine->image, 1, MAX_IMAGE_BYTES, file) < sizeof(*header))
		err(EXIT_FAILURE, "%s", elf_path);
	(void)fclose(file);
	for (size_t i = 0; i < header->e_phnum; i++) {
		const Elf32_Phdr *segment = (Elf32_Phdr *)(machine->image + header->e_phoff) + i;

		if (segment->p_type != PT_LOAD)
			continue;
		check(uc_mem_write(machine->engine, segment->p_vaddr,
				   machine->image + segment->p_offset, segment->p_filesz));
		machine->flash_bytes += segment->p_filesz;
		machine->ram_bytes += segment->p_vaddr >= RAM ? segment->p_memsz : 0;
	}
}

static int cpu_model(const char *name)
{
	if (strstr(name, "m33"))
		return UC_CPU_ARM_CORTEX_M33;
	if (strstr(name, "m7"))
		return UC_CPU_ARM_CORTEX_M7;
	return strstr(name, "m4") ? UC_CPU_ARM_CORTEX_M4 : UC_CPU_ARM_CORTEX_M3;
}

void machine_open(struct machine *machine, const char *elf_path)
{
	const uint16_t stub = THUMB_RETURN;
	int model = cpu_model(basename(elf_path));
	uc_hook hook;

	*machine = (struct machine){
		.dwt = { .control = 4u << 28, .locked = model == UC_CPU_ARM_CORTEX_M7 },
		.is_v8 = model == UC_CPU_ARM_CORTEX_M33,
	};
	check(uc_open(UC_ARCH_ARM, UC_MODE_THUMB, &machine->engine));
	check(uc_ctl_set_cpu_model(machine->engine, model));
	check(uc_mem_map(machine->engine, 0, 0x10000, UC_PROT_READ | UC_PROT_EXEC));
	check(uc_mem_map(machine->engine, RAM, RAM_BYTES, UC_PROT_READ | UC_PROT_WRITE));
	check(uc_mmio_map(machine->engine, 0xe0000000, 0x10000, read_register, machine,
			  write_register, machine));
	check(uc_hook_add(machine->engine, &hook, UC_HOOK_CODE, before_instruction, machine, 1, 0));
	check(uc_mem_write(machine->engine, MACHINE_WRITE_FUNCTION - 1, &stub, sizeof(stub)));
	load(machine, elf_path);
	set(machine, UC_ARM_REG_SP, RAM + RAM_BYTES);
}

void machine_close(struct machine *machine)
{
	uc_close(machine->engine);
	free(machine->image);
}
