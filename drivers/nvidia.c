/*
 * NVIDIA GPUs: the timer behind %globaltimer, through the kernel driver's resource manager (RM).
 * It needs no CUDA context, GPU memory or root. No distribution ships the headers of this
 * interface, so the layouts are restated here; they are the same from driver 515 to 595.
 */
#include "drivers/common/discovery.h"
#include "drivers/common/system.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define MAX_CARDS 32

struct rm_card {
	uint8_t valid, padding[3];
	uint32_t domain;
	uint8_t bus, slot, function, more_padding;
	uint16_t vendor_id, device_id;
	uint32_t gpu_id;
	uint32_t unused[9];
	uint32_t minor;
	uint32_t name[3];
};

/* ALLOC and CONTROL have one shape. Drivers up to 530 return ALLOC's status in @size. */
struct rm_call {
	uint32_t client, object;
	union {
		uint32_t new_object, command;
	};
	uint32_t class; /* for CONTROL, flags that must be 0 */
	uint64_t parameters;
	uint32_t size, status;
};

struct rm_id_info {
	uint32_t gpu_id, flags, device_instance, subdevice_instance, unused[4];
};

struct rm_gid_info {
	uint32_t index, flags, length;
	char text[256];
};

struct rm_version {
	uint32_t command, reply;
	char text[64];
};

static_assert(sizeof(struct rm_card) == 72 && sizeof(struct rm_call) == 32, "the kernel's layout");

#define RM_IOCTL_CONTROL _IOWR('F', 0x2a, struct rm_call)
#define RM_IOCTL_ALLOC _IOWR('F', 0x2b, struct rm_call)
#define RM_IOCTL_CARD_INFO _IOWR('F', 200, struct rm_card[MAX_CARDS])
#define RM_IOCTL_REGISTER_FD _IOWR('F', 201, int)
#define RM_IOCTL_VERSION _IOWR('F', 210, struct rm_version)

#define RM_VERSION_QUERY '2'
/* Before it, each read of the timer locks every GPU and so holds up the jobs on all of them. */
#define FIRST_VERSION_WITH_OWN_LOCK 545
#define BURST_READINGS_UNDER_SHARED_LOCK 4

#define RM_CLASS_CLIENT 0x41
#define RM_CLASS_DEVICE 0x80
#define RM_CLASS_SUBDEVICE 0x2080

#define RM_GET_ID_INFO 0x205
#define RM_GET_GID_INFO 0x2080014a
#define RM_GET_TIME 0x20800403

#define RM_STATUS_LOST 0x0f
#define RM_STATUS_IN_RESET 0x10
#define RM_STATUS_NO_PERMISSION 0x1b

struct nvidia {
	int control_fd;
	int gpu_fd;
	uint32_t client;
	uint32_t subdevice;
	uint64_t step_ticks;
};

static int rm_result(int r, uint32_t status, const char *action, struct problem *problem)
{
	if (r < 0)
		return problem_set(problem, r, "cannot %s: %s", action, strerror(-r));
	switch (status) {
	case 0:
		return 0;
	case RM_STATUS_LOST:
		return problem_set(problem, -ENODEV, "cannot %s: the GPU is lost", action);
	case RM_STATUS_IN_RESET:
		return problem_set(problem, -EIO, "cannot %s: the GPU is being reset", action);
	case RM_STATUS_NO_PERMISSION:
		return problem_set(problem, -EACCES, "no permission to %s", action);
	default:
		return problem_set(problem, -EIO, "cannot %s: NVIDIA status %#x", action, status);
	}
}

/* The kernel knows each class's parameter size, so @size can stay 0 for either kind of driver. */
static int rm_alloc(const struct nvidia *gpu, uint32_t parent, uint32_t class, void *parameters,
		    uint32_t *handle, struct problem *problem)
{
	struct rm_call call = {
		.client = gpu->client,
		.object = parent,
		.class = class,
		.parameters = (uintptr_t)parameters,
	};
	int r = node_ioctl(gpu->control_fd, RM_IOCTL_ALLOC, &call);

	*handle = call.new_object;
	return rm_result(r, call.status ? call.status : call.size, "attach to the GPU", problem);
}

static int rm_control(const struct nvidia *gpu, uint32_t object, uint32_t command, void *parameters,
		      uint32_t size, struct problem *problem)
{
	struct rm_call call = {
		.client = gpu->client,
		.object = object,
		.command = command,
		.parameters = (uintptr_t)parameters,
		.size = size,
	};
	int r = node_ioctl(gpu->control_fd, RM_IOCTL_CONTROL, &call);

	return rm_result(r, call.status, "query the GPU", problem);
}

static bool exists(const char *path)
{
	char rooted[TIMESYNC_TEXT_SIZE];

	SET_TEXT(rooted, "%s%s", device_root(), path);
	return access(rooted, F_OK) == 0;
}

static int open_control(struct problem *problem)
{
	char path[TIMESYNC_TEXT_SIZE];

	/* Opening a leftover node would load the module again, perhaps in mid-upgrade. */
	if (!exists("/sys/module/nvidia") && !exists("/proc/driver/nvidia"))
		return problem_set(problem, -ENODEV, "the nvidia kernel module is not loaded");
	SET_TEXT(path, "%s/dev/nvidiactl", device_root());
	return node_open(path, O_RDWR, problem);
}

/* The control node lists the cards without starting or waking any. */
static int nvidia_discover(const struct device_spec *spec, struct counter_address *found,
			   size_t *count, struct problem *problem)
{
	struct discovery discovery = { .found = found };
	struct rm_card cards[MAX_CARDS] = { 0 };
	int fd = open_control(problem);
	int r;

	if (fd < 0)
		return fd;
	r = node_ioctl(fd, RM_IOCTL_CARD_INFO, cards);
	close(fd);
	if (r < 0)
		return rm_result(r, 0, "list the GPUs", problem);

	for (const struct rm_card *card = cards; card < cards + MAX_CARDS; card++) {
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

static int attach(struct nvidia *gpu, const struct counter_address *address,
		  struct problem *problem)
{
	struct rm_id_info id = { .gpu_id = address->number };
	_Alignas(8) uint32_t device_parameters[14] = { 0 };
	uint32_t device;
	int r;

	gpu->control_fd = open_control(problem);
	if (gpu->control_fd < 0)
		return gpu->control_fd;
	/* Never used again, but the driver checks that the caller holds it open. */
	gpu->gpu_fd = node_open(address->path, O_RDWR, problem);
	if (gpu->gpu_fd < 0)
		return gpu->gpu_fd;
	r = rm_result(node_ioctl(gpu->gpu_fd, RM_IOCTL_REGISTER_FD, &gpu->control_fd), 0,
		      "register the GPU's node", problem);
	if (r == 0)
		r = rm_alloc(gpu, 0, RM_CLASS_CLIENT, NULL, &gpu->client, problem);
	if (r == 0)
		r = rm_control(gpu, gpu->client, RM_GET_ID_INFO, &id, sizeof(id), problem);
	if (r < 0)
		return r;
	device_parameters[0] = id.device_instance;
	r = rm_alloc(gpu, gpu->client, RM_CLASS_DEVICE, device_parameters, &device, problem);
	if (r < 0)
		return r;
	return rm_alloc(gpu, device, RM_CLASS_SUBDEVICE, &id.subdevice_instance, &gpu->subdevice,
			problem);
}

/* 0 if unknown. sysfs has it too, but not under gVisor. */
static unsigned int pci_device_id(const struct nvidia *gpu, uint32_t gpu_id)
{
	struct rm_card cards[MAX_CARDS] = { 0 };

	(void)node_ioctl(gpu->control_fd, RM_IOCTL_CARD_INFO, cards);
	for (const struct rm_card *card = cards; card < cards + MAX_CARDS; card++)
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

/* The oldest drivers leave the text empty. */
static bool reads_lock_every_gpu(const struct nvidia *gpu)
{
	struct rm_version version = { .command = RM_VERSION_QUERY };

	(void)node_ioctl(gpu->control_fd, RM_IOCTL_VERSION, &version);
	END_TEXT(version.text);
	return strtoul(version.text, NULL, 10) < FIRST_VERSION_WITH_OWN_LOCK;
}

static void describe(const struct nvidia *gpu, const struct counter_address *address,
		     struct counter_traits *traits)
{
	const char *pci_address = address->pci_address;
	const unsigned int device_id = pci_device_id(gpu, address->number);
	struct rm_gid_info gid = { 0 };
	struct problem ignored;
	char line[128];

	if (rm_control(gpu, gpu->subdevice, RM_GET_GID_INFO, &gid, sizeof(gid), &ignored) == 0)
		SET_TEXT(traits->uuid, "%.*s", (int)MIN(gid.length, sizeof(gid.text)), gid.text);
	read_text(line, sizeof(line), "%s/proc/driver/nvidia/gpus/%s/information", device_root(),
		  pci_address);
	if (sscanf(line, "Model: %63[^\n]", traits->model) != 1)
		SET_TEXT(traits->model, "NVIDIA GPU 10de:%04x", device_id);
	traits->nominal_hz = 1e9;
	traits->step_ticks = visible_step_ticks(device_id);
	if (reads_lock_every_gpu(gpu)) {
		traits->burst_readings = BURST_READINGS_UNDER_SHARED_LOCK;
		SET_TEXT(traits->detail,
			 "bursts are short, as this driver locks every GPU for a read");
	}
	warn_if_kept_awake(pci_address, traits);
}

/* Closing the control node frees the client and all that is below it. */
static void nvidia_close(struct counter *counter)
{
	struct nvidia *gpu = (struct nvidia *)counter;

	if (gpu->control_fd >= 0)
		close(gpu->control_fd);
	if (gpu->gpu_fd >= 0)
		close(gpu->gpu_fd);
	free(gpu);
}

static int nvidia_open(const struct device_spec *spec, const struct counter_address *address,
		       const struct counter_listener *listener, struct counter_traits *traits,
		       struct counter **out, struct problem *problem)
{
	const struct nvidia closed = { .control_fd = -1, .gpu_fd = -1 };
	struct counter_address now;
	struct counter *counter;
	struct nvidia *gpu;
	int r = discovery_locate(spec, address, &now, problem);

	if (r == 0)
		r = counter_from_state(&closed, sizeof(closed), &counter, problem);
	if (r != 0)
		return r;
	gpu = (struct nvidia *)counter;
	r = attach(gpu, &now, problem);
	if (r < 0) {
		nvidia_close(counter);
		return r;
	}
	describe(gpu, &now, traits);
	gpu->step_ticks = spec_integer(spec, "step", traits->step_ticks);
	*out = counter;
	return 0;
}

static int nvidia_read(struct counter *counter, struct timesync_reading *out,
		       struct problem *problem)
{
	const struct nvidia *gpu = (struct nvidia *)counter;
	uint64_t ns = 0;
	int r;

	out->before_ns = clock_ns(CLOCK_REALTIME);
	r = rm_control(gpu, gpu->subdevice, RM_GET_TIME, &ns, sizeof(ns), problem);
	out->after_ns = clock_ns(CLOCK_REALTIME);
	if (r < 0)
		return r;
	/* The call drops its inner errors, and then succeeds with one of these two values. */
	if (ns == UINT64_MAX)
		return problem_set(problem, -EIO, "the GPU is lost or being reset");
	if (ns == 0)
		return problem_set(problem, -EAGAIN, "the GPU's timer reads as zero");
	/* Finer values than the stated step would put every answer half a step early. */
	out->ticks = ns - ns % gpu->step_ticks;
	return 0;
}

const struct counter_driver nvidia_driver = {
	.name = "nvidia",
	.summary = "NVIDIA GPUs",
	.automatic = true,
	.discover = nvidia_discover,
	.open = nvidia_open,
	.read = nvidia_read,
	.close = nvidia_close,
};
