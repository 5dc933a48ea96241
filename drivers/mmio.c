/* A counter in memory-mapped registers: on an FPGA or PCIe card, or a timer of the SoC. */
#include "drivers/common/registers.h"
#include "drivers/common/system.h"
#include "mmio_mapping.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#define DEFAULT_WIDTH_BITS 32
#define NO_HIGH UINT64_MAX

/* How the spec says that the counter is laid out. */
struct layout {
	uint64_t low_offset, high_offset;
	unsigned int width_bits; /* of each register */
	unsigned int bits; /* of the counter */
	bool counts_down, is_big_endian;
};

struct mmio {
	struct layout layout;
	struct mmio_mapping mapping;
	struct registers registers;
};

static unsigned int register_bits(const struct layout *layout)
{
	return layout->width_bits * (layout->high_offset == NO_HIGH ? 1 : 2);
}

static struct layout layout_of(const struct device_spec *spec)
{
	struct layout layout = {
		.low_offset = spec_integer(spec, "offset", 0),
		.high_offset = spec_integer(spec, "high", NO_HIGH),
		.width_bits = (unsigned int)spec_integer(spec, "width", DEFAULT_WIDTH_BITS),
		.counts_down = spec_integer(spec, "down", 0),
		.is_big_endian = spec_integer(spec, "big_endian", 0),
	};

	layout.bits = (unsigned int)spec_integer(spec, "bits", register_bits(&layout));
	return layout;
}

/* The offset has no default, since reading the wrong register can change a device's state. */
static int mmio_check(const struct device_spec *spec, struct problem *problem)
{
	const struct layout layout = layout_of(spec);
	const bool is_pair = layout.high_offset != NO_HIGH;
	const unsigned int size = layout.width_bits / 8;

	if (!spec_text(spec, "path", NULL) || !spec_text(spec, "offset", NULL))
		return problem_set(problem, -EINVAL, "mmio needs path= and offset=");
	if (__builtin_popcount(layout.width_bits) != 1 || register_bits(&layout) > 64)
		return problem_set(problem, -EINVAL,
				   "width must be 8, 16, 32 or, without high=, 64");
	if (layout.low_offset % size || (is_pair && layout.high_offset % size))
		return problem_set(problem, -EINVAL,
				   "the offset of a %u-bit register is a multiple of %u",
				   layout.width_bits, size);
	if (layout.high_offset == layout.low_offset)
		return problem_set(problem, -EINVAL, "high and offset name the same register");
	if (layout.bits > register_bits(&layout))
		return problem_set(problem, -EINVAL,
				   "%u bits do not fit the registers' %u; give width= or high=",
				   layout.bits, register_bits(&layout));
	return 0;
}

static int mmio_open(const struct device_spec *spec, const struct counter_address *address,
		     const struct counter_listener *listener, struct counter_traits *traits,
		     struct counter **out, struct problem *problem)
{
	const char *path = spec_text(spec, "path", "");
	const struct layout layout = layout_of(spec);
	const bool is_pair = layout.high_offset != NO_HIGH;
	const uint64_t first = MIN(layout.low_offset, layout.high_offset);
	const uint64_t last = MAX(layout.low_offset, is_pair ? layout.high_offset : 0);
	struct mmio mmio = { .layout = layout };
	int r = mmio_check(spec, problem);

	if (r == 0)
		r = mmio_map(path, spec_integer(spec, "map", 0), first,
			     last + layout.width_bits / 8, &mmio.mapping, problem);
	if (r != 0)
		return r;
	mmio.registers = (struct registers){
		.low = mmio.mapping.first + (layout.low_offset - first),
		.high = is_pair ? mmio.mapping.first + (layout.high_offset - first) : NULL,
		.width_bits = layout.width_bits,
		.is_big_endian = layout.is_big_endian,
	};
	registers_expect_bus_errors();
	traits->bits = layout.bits;
	SET_TEXT(traits->model, "memory-mapped counter");
	SET_TEXT(traits->detail, "%s at %#" PRIx64, path, layout.low_offset);
	if (layout.counts_down)
		SET_TEXT(traits->warning,
			 "it counts down, so convert %#" PRIx64 " minus the register's value",
			 counter_mask(layout.bits));
	r = counter_from_state(&mmio, sizeof(mmio), out, problem);
	if (r < 0)
		mmio_unmap(&mmio.mapping);
	return r;
}

static int mmio_read(struct counter *counter, struct timesync_reading *out, struct problem *problem)
{
	struct mmio *mmio = (struct mmio *)counter;
	const struct layout *layout = &mmio->layout;
	int r = mmio_check_device(&mmio->mapping, problem);

	if (r == 0)
		r = registers_read(&mmio->registers, out, problem);
	if (r < 0)
		return r;
	/* What a PCI device gives once it has left the bus. A true one is soon followed by others.
	 */
	if (out->ticks == counter_mask(register_bits(layout)))
		return problem_set(
			problem, -EAGAIN,
			"the counter reads as all ones: the device is off, gone or stopped");
	out->ticks = (layout->counts_down ? ~out->ticks : out->ticks) & counter_mask(layout->bits);
	return 0;
}

static void mmio_close(struct counter *counter)
{
	mmio_unmap(&((struct mmio *)counter)->mapping);
	free(counter);
}

static const struct driver_option mmio_options[] = {
	{ "path", OPTION_TEXT, 0, 0, "a PCI device's resourceN in sysfs, /dev/uioN or /dev/mem" },
	{ "offset", OPTION_INTEGER, 0, 0x1p52, "where the counter, or its low word, is in that" },
	{ "high", OPTION_INTEGER, 0, 0x1p52, "the offset of its high word, if it has two" },
	{ "width", OPTION_INTEGER, 8, 64, "the bits in each register: 8, 16, 32 (default) or 64" },
	{ "down", OPTION_INTEGER, 0, 1, "1 if it counts down" },
	{ "big_endian", OPTION_INTEGER, 0, 1, "1 if the registers are big-endian" },
	{ "map", OPTION_INTEGER, 0, 255, "which region of a UIO device (default 0)" },
	{ NULL },
};

const struct counter_driver mmio_driver = {
	.name = "mmio",
	.summary = "a counter in memory-mapped registers",
	.singular = true,
	.options = mmio_options,
	.check = mmio_check,
	.open = mmio_open,
	.read = mmio_read,
	.close = mmio_close,
};
