/* NVIDIA GPUs: the timer behind %globaltimer, from its mapped registers or else by a call. */
#include "drivers/common/discovery.h"
#include "drivers/common/registers.h"
#include "drivers/common/system.h"
#include "nvidia_rm.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define TIMER_LOW_OFFSET 0x80
#define TIMER_HIGH_OFFSET 0x84
#define TIMER_BITS 61

/* Before it, each call locks every GPU and so holds up the jobs on all of them. */
#define FIRST_VERSION_WITH_OWN_LOCK 545
#define BURST_READINGS_UNDER_SHARED_LOCK 4

struct nvidia {
	struct rm_gpu rm;
	struct registers timer;
	bool is_mapped;
	uint64_t step_ticks;
};

static int nvidia_discover(const struct device_spec *spec, struct counter_address *found,
			   size_t *count, struct problem *problem)
{
	struct discovery discovery = { .found = found };
	struct rm_card cards[RM_MAX_CARDS] = { 0 };
	const int r = rm_list_cards(cards, problem);

	if (r < 0)
		return r;
	for (const struct rm_card *card = cards; card < cards + RM_MAX_CARDS; card++) {
		struct counter_address address = { .number = card->gpu_id };

		if (!card->valid)
			continue;
		SET_TEXT(address.pci_address, "%04x:%02x:%02x.%x", card->domain, card->bus,
			 card->slot, card->function);
		SET_TEXT(address.identity, "%s", address.pci_address);
		SET_TEXT(address.path, "%s/dev/nvidia%u", device_root(), card->minor);
		discovery_add_node(&discovery, &address, R_OK | W_OK);
	}
	return discovery_finish(&discovery, "the nvidia kernel module lists no GPU", count,
				problem);
}

static int read_by_call(const struct nvidia *gpu, struct timesync_reading *out,
			struct problem *problem)
{
	int r;

	out->ticks = 0;
	out->before_ns = clock_ns(CLOCK_REALTIME);
	r = rm_get_time(&gpu->rm, &out->ticks, problem);
	out->after_ns = clock_ns(CLOCK_REALTIME);
	if (r < 0)
		return r;
	/* The call drops its inner errors, and then succeeds with one of these two values. */
	if (out->ticks == UINT64_MAX)
		return problem_set(problem, -EIO, "the GPU is lost or being reset");
	if (out->ticks == 0)
		return problem_set(problem, -EAGAIN, "the GPU's timer reads as zero");
	return 0;
}

/* A GPU that cannot answer gives zero, all ones or 0xbadXXXXX, none of which the timer shows. */
static bool read_mapped(const struct nvidia *gpu, struct timesync_reading *out)
{
	struct problem ignored;

	return registers_read(&gpu->timer, out, &ignored) == 0 && out->ticks != 0 &&
	       out->ticks >> TIMER_BITS == 0;
}

/* The registers are used only if they show a value between those of two calls. On some GPUs, and
 * under a hypervisor, they may be blocked or count from another zero. */
static int map_timer(struct nvidia *gpu, const char *node_path, struct problem *problem)
{
	struct timesync_reading first, mapped, last;
	const int r = rm_map_user_page(&gpu->rm, node_path, problem);

	if (r < 0)
		return r;
	gpu->timer = (struct registers){
		.low = gpu->rm.user_page + TIMER_LOW_OFFSET,
		.high = gpu->rm.user_page + TIMER_HIGH_OFFSET,
		.width_bits = 32,
	};
	registers_expect_bus_errors();
	if (read_by_call(gpu, &first, problem) < 0 || !read_mapped(gpu, &mapped) ||
	    read_by_call(gpu, &last, problem) < 0 || mapped.ticks < first.ticks ||
	    mapped.ticks > last.ticks)
		return problem_set(problem, -EIO, "the mapped registers do not show the timer");
	return 0;
}

static void choose_method(struct nvidia *gpu, const struct device_spec *spec, const char *node_path,
			  struct counter_traits *traits)
{
	struct problem why_not = { "mapped=0" };

	gpu->is_mapped =
		spec_integer(spec, "mapped", 1) && map_timer(gpu, node_path, &why_not) == 0;
	if (gpu->is_mapped) {
		SET_TEXT(traits->detail, "read from its mapped registers");
		return;
	}
	SET_TEXT(traits->detail, "read by a call (%s)", why_not.text);
	if (rm_version(&gpu->rm) < FIRST_VERSION_WITH_OWN_LOCK)
		traits->burst_readings = BURST_READINGS_UNDER_SHARED_LOCK;
}

/* 0 if unknown. sysfs has it too, but not under gVisor. */
static unsigned int pci_device_id(uint32_t gpu_id)
{
	struct rm_card cards[RM_MAX_CARDS] = { 0 };
	struct problem ignored;

	(void)rm_list_cards(cards, &ignored);
	for (const struct rm_card *card = cards; card < cards + RM_MAX_CARDS; card++)
		if (card->valid && card->gpu_id == gpu_id)
			return card->device_id;
	return 0;
}

/* The timer moves by 32 ns, but kernels see a copy, whose step the bound must cover: 32 or 256 ns
 * on Hopper (PCI IDs 23xx), and up to 1024 ns elsewhere. Any client can make it finer for a while,
 * which these still cover. */
static uint64_t visible_step_ticks(unsigned int device_id)
{
	return device_id >> 8 == 0x23 ? 256 : 1024;
}

static void describe(const struct nvidia *gpu, const struct counter_address *address,
		     struct counter_traits *traits)
{
	const char *pci_address = address->pci_address;
	const unsigned int device_id = pci_device_id(address->number);
	char line[128];

	rm_get_uuid(&gpu->rm, traits->uuid, sizeof(traits->uuid));
	read_text(line, sizeof(line), "%s/proc/driver/nvidia/gpus/%s/information", device_root(),
		  pci_address);
	if (sscanf(line, "Model: %63[^\n]", traits->model) != 1)
		SET_TEXT(traits->model, "NVIDIA GPU 10de:%04x", device_id);
	traits->nominal_hz = 1e9;
	traits->step_ticks = visible_step_ticks(device_id);
	warn_if_kept_awake(pci_address, traits);
}

static void nvidia_close(struct counter *counter)
{
	rm_detach(&((struct nvidia *)counter)->rm);
	free(counter);
}

static int nvidia_open(const struct device_spec *spec, const struct counter_address *address,
		       const struct counter_listener *listener, struct counter_traits *traits,
		       struct counter **out, struct problem *problem)
{
	const struct nvidia closed = { 0 };
	struct counter_address now;
	struct counter *counter;
	struct nvidia *gpu;
	int r = discovery_locate(spec, address, &now, problem);

	if (r == 0)
		r = counter_from_state(&closed, sizeof(closed), &counter, problem);
	if (r != 0)
		return r;
	gpu = (struct nvidia *)counter;
	r = rm_attach(&gpu->rm, &now, problem);
	if (r < 0) {
		nvidia_close(counter);
		return r;
	}
	describe(gpu, &now, traits);
	choose_method(gpu, spec, now.path, traits);
	gpu->step_ticks = spec_integer(spec, "step", traits->step_ticks);
	*out = counter;
	return 0;
}

static int nvidia_read(struct counter *counter, struct timesync_reading *out,
		       struct problem *problem)
{
	const struct nvidia *gpu = (struct nvidia *)counter;
	/* Where the registers fail, the call names the cause. */
	const int r = gpu->is_mapped && read_mapped(gpu, out) ? 0 : read_by_call(gpu, out, problem);

	/* Finer values than the stated step would put every answer half a step early. */
	out->ticks -= out->ticks % gpu->step_ticks;
	return r;
}

static const struct driver_option nvidia_options[] = {
	{ "mapped", OPTION_INTEGER, 0, 1, "0 to read the timer by a call, and map nothing" },
	{ NULL },
};

const struct counter_driver nvidia_driver = {
	.name = "nvidia",
	.summary = "NVIDIA GPUs",
	.automatic = true,
	.options = nvidia_options,
	.discover = nvidia_discover,
	.open = nvidia_open,
	.read = nvidia_read,
	.close = nvidia_close,
};
