/* A counter in memory-mapped registers: on an FPGA or PCIe card, or a timer of the SoC. */
#include "drivers/common/system.h"
#include "mmio_mapping.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#define DEFAULT_WIDTH_BITS 32
#define NO_HIGH UINT64_MAX
/* The high word moves seldom, so a second try nearly always finds it still. */
#define MOST_TRIES 4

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
	const volatile uint8_t *low, *high; /* @high may be NULL */
	struct timesync_reading reading; /* with the registers' value, as it came */
	bool is_torn;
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
	mmio.low = mmio.mapping.first + (layout.low_offset - first);
	mmio.high = is_pair ? mmio.mapping.first + (layout.high_offset - first) : NULL;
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
static uint64_t load(const struct layout *layout, const volatile void *at)
{
	const bool is_swapped = layout->is_big_endian != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
	uint64_t value;

	fence();
	if (layout->width_bits == 8)
		value = *(const volatile uint8_t *)at;
	else if (layout->width_bits == 16)
		value = *(const volatile uint16_t *)at;
	else if (layout->width_bits == 32)
		value = *(const volatile uint32_t *)at;
	else
		value = *(const volatile uint64_t *)at;
	fence();
	return is_swapped ? __builtin_bswap64(value) >> (64 - layout->width_bits) : value;
}

/* High, low, high: this also suits hardware where reading either word latches the other. */
static void read_registers(void *context)
{
	struct mmio *mmio = context;
	const uint64_t high = mmio->high ? load(&mmio->layout, mmio->high) : 0;

	mmio->reading.before_ns = clock_ns(CLOCK_REALTIME);
	mmio->reading.ticks = load(&mmio->layout, mmio->low);
	mmio->reading.after_ns = clock_ns(CLOCK_REALTIME);
	mmio->is_torn = mmio->high && load(&mmio->layout, mmio->high) != high;
	if (mmio->high)
		mmio->reading.ticks |= high << mmio->layout.width_bits;
}

static int mmio_read(struct counter *counter, struct timesync_reading *out, struct problem *problem)
{
	struct mmio *mmio = (struct mmio *)counter;
	const struct layout *layout = &mmio->layout;
	int tries = 0, r = mmio_check_device(&mmio->mapping, problem);

	if (r < 0)
		return r;
	do {
		if (!mmio_try(read_registers, mmio))
			return problem_set(
				problem, -EIO,
				"reading the counter gave a bus error: the device is gone, "
				"was claimed by a kernel driver, or has no register there");
	} while (mmio->is_torn && ++tries < MOST_TRIES);
	if (mmio->is_torn)
		return problem_set(
			problem, -EAGAIN,
			"the high word moves during every read; are high and offset swapped?");
	/* What a PCI device gives once it has left the bus. A true one is soon followed by others.
	 */
	if (mmio->reading.ticks == counter_mask(register_bits(layout)))
		return problem_set(
			problem, -EAGAIN,
			"the counter reads as all ones: the device is off, gone or stopped");
	*out = mmio->reading;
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
