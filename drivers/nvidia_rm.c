/*
 * No distribution ships the headers of this interface, so the layouts are restated here. They are
 * the same from driver 515 to 595.
 */
#include "nvidia_rm.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "drivers/common/system.h"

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

struct rm_mapping {
	uint32_t client, device, memory, padding;
	uint64_t offset, length, address;
	uint32_t status, flags;
	int fd, more_padding;
};

static_assert(sizeof(struct rm_card) == 72 && sizeof(struct rm_call) == 32 &&
		      sizeof(struct rm_mapping) == 56,
	      "the kernel's layout");

#define RM_IOCTL_CONTROL _IOWR('F', 0x2a, struct rm_call)
#define RM_IOCTL_ALLOC _IOWR('F', 0x2b, struct rm_call)
#define RM_IOCTL_MAP_MEMORY _IOWR('F', 0x4e, struct rm_mapping)
#define RM_IOCTL_CARD_INFO _IOWR('F', 200, struct rm_card[RM_MAX_CARDS])
#define RM_IOCTL_REGISTER_FD _IOWR('F', 201, int)
#define RM_IOCTL_VERSION _IOWR('F', 210, struct rm_version)

#define RM_VERSION_QUERY '2'
#define RM_MAP_READ_ONLY 1
#define USER_PAGE_BYTES 65536

#define RM_CLASS_CLIENT 0x41
#define RM_CLASS_DEVICE 0x80
#define RM_CLASS_SUBDEVICE 0x2080
#define RM_CLASS_USER_PAGE 0xc361 /* Volta's, which later GPUs have too */

#define RM_GET_ID_INFO 0x205
#define RM_GET_GID_INFO 0x2080014a
#define RM_GET_TIME 0x20800403

#define RM_STATUS_LOST 0x0f
#define RM_STATUS_IN_RESET 0x10
#define RM_STATUS_NO_PERMISSION 0x1b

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
static int rm_alloc(const struct rm_gpu *gpu, uint32_t parent, uint32_t class, void *parameters,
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

static int rm_control(const struct rm_gpu *gpu, uint32_t object, uint32_t command, void *parameters,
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

int rm_list_cards(struct rm_card cards[RM_MAX_CARDS], struct problem *problem)
{
	const int fd = open_control(problem);
	int r;

	if (fd < 0)
		return fd;
	r = node_ioctl(fd, RM_IOCTL_CARD_INFO, cards);
	close(fd);
	return rm_result(r, 0, "list the GPUs", problem);
}

int rm_attach(struct rm_gpu *gpu, const struct counter_address *address, struct problem *problem)
{
	struct rm_id_info id = { .gpu_id = address->number };
	_Alignas(8) uint32_t device_parameters[14] = { 0 };
	uint32_t device;
	int r;

	*gpu = (struct rm_gpu){ .control_fd = open_control(problem), .gpu_fd = -1 };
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

/* Closing the control node frees the client and all that is below it. */
void rm_detach(struct rm_gpu *gpu)
{
	if (gpu->user_page)
		munmap(gpu->user_page, USER_PAGE_BYTES);
	if (gpu->control_fd >= 0)
		close(gpu->control_fd);
	if (gpu->gpu_fd >= 0)
		close(gpu->gpu_fd);
}

unsigned long rm_version(const struct rm_gpu *gpu)
{
	struct rm_version version = { .command = RM_VERSION_QUERY };

	(void)node_ioctl(gpu->control_fd, RM_IOCTL_VERSION, &version);
	END_TEXT(version.text);
	return strtoul(version.text, NULL, 10);
}

void rm_get_uuid(const struct rm_gpu *gpu, char *text, size_t size)
{
	struct rm_gid_info gid = { 0 };
	struct problem ignored;

	if (rm_control(gpu, gpu->subdevice, RM_GET_GID_INFO, &gid, sizeof(gid), &ignored) == 0)
		(void)snprintf(text, size, "%.*s", (int)MIN(gid.length, sizeof(gid.text)),
			       gid.text);
}

int rm_get_time(const struct rm_gpu *gpu, uint64_t *ns, struct problem *problem)
{
	return rm_control(gpu, gpu->subdevice, RM_GET_TIME, ns, sizeof(*ns), problem);
}

/* The driver ties a mapping to a descriptor of its own, which mmap() then takes. */
static int map_through(struct rm_gpu *gpu, uint32_t memory, int fd, struct problem *problem)
{
	struct rm_mapping mapping = {
		.client = gpu->client,
		.device = gpu->subdevice,
		.memory = memory,
		.length = USER_PAGE_BYTES,
		.flags = RM_MAP_READ_ONLY,
		.fd = fd,
	};
	int r = node_ioctl(gpu->control_fd, RM_IOCTL_MAP_MEMORY, &mapping);
	void *page;

	r = rm_result(r, mapping.status, "map the timer", problem);
	if (r < 0)
		return r;
	page = mmap(NULL, USER_PAGE_BYTES, PROT_READ, MAP_SHARED, fd, 0);
	if (page == MAP_FAILED)
		return rm_result(-errno, 0, "map the timer", problem);
	gpu->user_page = page;
	return 0;
}

int rm_map_user_page(struct rm_gpu *gpu, const char *node_path, struct problem *problem)
{
	uint32_t memory;
	int fd, r = rm_alloc(gpu, gpu->subdevice, RM_CLASS_USER_PAGE, NULL, &memory, problem);

	if (r < 0)
		return r;
	fd = node_open(node_path, O_RDWR, problem);
	if (fd < 0)
		return fd;
	r = map_through(gpu, memory, fd, problem);
	close(fd);
	return r;
}
