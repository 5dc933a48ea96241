/*
 * A preloaded ioctl() that answers for NVIDIA, DRM and PTP nodes. Requests, sizes and offsets are
 * spelled as numbers, so that they check the drivers' structures instead of sharing them.
 */
#include "nvidia_page.h"

#include <errno.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#define U8(base, offset) (*((uint8_t *)(base) + (offset)))
#define U32(base, offset) (*(uint32_t *)((char *)(base) + (offset)))
#define U64(base, offset) (*(uint64_t *)((char *)(base) + (offset)))
#define POINTER(base, offset) (*(void **)((char *)(base) + (offset)))

#define MAX_FDS 1024
#define CLIENT 0xc1d00001
#define DEVICE 0xcaf00001
#define SUBDEVICE 0xcaf00002
#define USER_PAGE 0xcaf00003
#define FIRST_VOLTA_PCI_ID 0x1d81

/* For each control descriptor, the GPU's descriptor that was registered with it. */
static int registered_fds[MAX_FDS];

static bool is_zero(const void *base, size_t from, size_t to)
{
	while (from < to && U8(base, from) == 0)
		from++;
	return from == to;
}

static int nvidia_card_info(char *card)
{
	struct model gpu;

	memset(card, 0, 32 * 72);
	for (unsigned int minor = 0; minor < 32; minor++) {
		if (!model_load("nvidia", minor, &gpu))
			continue;
		memset(card, 0xee, 72);
		U8(card, 0) = 1;
		U32(card, 4) = 0;
		U8(card, 8) = (uint8_t)gpu.bus;
		U8(card, 9) = 0;
		U8(card, 10) = 0;
		U8(card, 14) = (uint8_t)strtoul(gpu.variant, NULL, 16);
		U8(card, 15) = (uint8_t)(strtoul(gpu.variant, NULL, 16) >> 8);
		U32(card, 16) = (uint32_t)gpu.bus << 8;
		U32(card, 56) = minor;
		card += 72;
	}
	return 0;
}

/* It differs from the minor number and the GPU ID, as it may in reality. */
static uint32_t device_instance(const struct model *gpu)
{
	return (uint32_t)gpu->bus + 40;
}

static uint32_t nvidia_alloc(const struct model *gpu, void *call)
{
	const void *parameters = POINTER(call, 16);

	REQUIRE(U32(call, 8) == 0 && is_zero(call, 24, 32));
	switch (U32(call, 12)) {
	case 0x41:
		REQUIRE(is_zero(call, 0, 8) && !parameters);
		U32(call, 8) = CLIENT;
		return 0;
	case 0x80:
		REQUIRE(U32(call, 0) == CLIENT && U32(call, 4) == CLIENT);
		REQUIRE((uintptr_t)parameters % 8 == 0 && is_zero(parameters, 4, 56));
		if (!gpu || is(gpu->fault, "denied"))
			return 0x1b;
		REQUIRE(U32(parameters, 0) == device_instance(gpu));
		U32(call, 8) = DEVICE;
		return 0;
	case 0xc361:
		REQUIRE(gpu && U32(call, 0) == CLIENT && U32(call, 4) == SUBDEVICE && !parameters);
		U32(call, 8) = USER_PAGE;
		return strtoul(gpu->variant, NULL, 16) < FIRST_VOLTA_PCI_ID ? 0x22 : 0;
	default:
		REQUIRE(U32(call, 12) == 0x2080);
		REQUIRE(U32(call, 0) == CLIENT && U32(call, 4) == DEVICE &&
			U32(parameters, 0) == 0);
		U32(call, 8) = SUBDEVICE;
		return 0;
	}
}

static uint32_t nvidia_get_time(const struct model *gpu, void *ns)
{
	if (is(gpu->fault, "unplugged"))
		return 0x0f;
	if (is(gpu->fault, "in-reset"))
		return 0x10;
	U64(ns, 0) = model_ticks(gpu) & ~UINT64_C(31);
	/* As long as a control call was seen to take on an H200, and all on one side. */
	for (int64_t end_ns = clock_ns(CLOCK_MONOTONIC) + 22 * NS_PER_US;
	     is(gpu->fault, "slow") && clock_ns(CLOCK_MONOTONIC) < end_ns;)
		continue;
	if (is(gpu->fault, "all-ones"))
		U64(ns, 0) = UINT64_MAX;
	if (is(gpu->fault, "zero"))
		U64(ns, 0) = 0;
	return 0;
}

static uint32_t nvidia_control(const struct model *gpu, void *call)
{
	char *parameters = POINTER(call, 16);
	const uint32_t object = U32(call, 4), size = U32(call, 24);

	REQUIRE(gpu && U32(call, 0) == CLIENT && U32(call, 12) == 0);
	switch (U32(call, 8)) {
	case 0x205:
		REQUIRE(object == CLIENT && size == 32 && U32(parameters, 0) == gpu->bus << 8);
		U32(parameters, 8) = device_instance(gpu);
		U32(parameters, 12) = 0;
		return 0;
	case 0x2080014a:
		REQUIRE(object == SUBDEVICE && size == 268 && is_zero(parameters, 0, 8));
		U32(parameters, 8) = 1 + (uint32_t)snprintf(parameters + 12, 256,
							    "GPU-5ca1ab1e-0000-4000-8000-%012x",
							    (unsigned int)gpu->bus);
		return 0;
	default:
		REQUIRE(U32(call, 8) == 0x20800403 && object == SUBDEVICE && size == 8);
		return nvidia_get_time(gpu, parameters);
	}
}

static int nvidia_control_node(int fd, const struct model *node, uint32_t request, void *call)
{
	struct model model;
	const struct model *gpu;

	REQUIRE(fd < MAX_FDS && (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDWR);
	if (request == 0xc90046c8)
		return nvidia_card_info(call);
	if (request == 0xc04846d2) {
		REQUIRE(U32(call, 0) == '2');
		if (!is(node->variant, "515"))
			(void)snprintf((char *)call + 8, 64, "%s.29.06", node->variant);
		return 0;
	}
	gpu = model_read(registered_fds[fd], &model) ? &model : NULL;
	if (request == 0xc020462b) {
		const uint32_t status = nvidia_alloc(gpu, call);

		U32(call, strcmp(node->variant, "530") <= 0 ? 24 : 28) = status;
		return 0;
	}
	if (request == 0xc038464e) {
		REQUIRE(U32(call, 0) == CLIENT && U32(call, 4) == SUBDEVICE &&
			U32(call, 8) == USER_PAGE);
		REQUIRE(U64(call, 16) == 0 && U64(call, 24) == 65536 && U32(call, 44) == 1);
		nvidia_page_allow((int)U32(call, 48), registered_fds[fd]);
		return 0;
	}
	REQUIRE(request == 0xc020462a);
	U32(call, 28) = nvidia_control(gpu, call);
	return 0;
}

static int nvidia_gpu_node(int fd, uint32_t request, const int *control_fd)
{
	struct model control;

	REQUIRE(request == 0xc00446c9 && *control_fd < MAX_FDS);
	REQUIRE(model_read(*control_fd, &control) && is(control.kind, "nvidiactl"));
	registered_fds[*control_fd] = fd;
	return 0;
}

static int render_node(const struct model *gpu, uint32_t request, void *call)
{
	void *result = POINTER(call, 0);

	if (is(gpu->fault, "unplugged"))
		return -ENODEV;
	if (request == 0xc0406400) {
		memcpy(POINTER(call, 24), gpu->variant, MIN(U64(call, 16), strlen(gpu->variant)));
		U64(call, 16) = strlen(gpu->variant);
		return 0;
	}
	REQUIRE(is(gpu->variant, "amdgpu") && request == 0x40206445 && is_zero(call, 16, 32));
	if (is(gpu->fault, "error"))
		return -EIO;
	if (U32(call, 12) == 0x16) {
		REQUIRE(U32(call, 8) >= 32);
		memset(result, 0xee, MIN(U32(call, 8), 440));
		U32(result, 0) = 0x740f;
		U32(result, 28) = (uint32_t)(gpu->hz / 1000);
		return 0;
	}
	REQUIRE(U32(call, 12) == 0x05 && U32(call, 8) == 8);
	U64(result, 0) = is(gpu->fault, "all-ones") ? UINT64_MAX : model_ticks(gpu);
	if (is(gpu->fault, "zero"))
		U64(result, 0) = 0;
	return 0;
}

static void put_time(void *base, size_t offset, int64_t ns)
{
	U64(base, offset) = (uint64_t)(ns / NS_PER_S);
	U32(base, offset + 8) = (uint32_t)(ns % NS_PER_S);
}

/* Hardware latches both clocks at once. Software comes near that by trying until it is quick. */
static int ptp_cross_timestamp(const struct model *clock, void *call)
{
	const int64_t age_ns = is(clock->fault, "old-pair") ? NS_PER_S : 0;
	int64_t before_ns, raw_ns, after_ns, limit_ns = 0;

	if (is(clock->fault, "pair-timeout"))
		return -ETIMEDOUT;
	do {
		before_ns = clock_ns(CLOCK_REALTIME);
		raw_ns = clock_ns(CLOCK_MONOTONIC_RAW);
		after_ns = clock_ns(CLOCK_REALTIME);
	} while (after_ns - before_ns > 80 + limit_ns++);
	put_time(call, 0, (int64_t)model_ticks_at(clock, raw_ns - age_ns));
	put_time(call, 16, (before_ns + after_ns) / 2 - age_ns);
	put_time(call, 32, raw_ns - age_ns);
	return 0;
}

static int ptp_node(const struct model *clock, uint32_t request, void *call)
{
	if (is(clock->fault, "unplugged"))
		return -ENODEV;
	REQUIRE(!is(clock->fault, "suspended"));
	if (is(clock->fault, "error"))
		return -EIO;
	if (is(clock->fault, "busy"))
		return -EBUSY;
	if (request == 0xc0403d08 && is(clock->variant, "other-source"))
		return -ENODEV;
	if (request == 0xc0403d08)
		return is(clock->variant, "precise") ? ptp_cross_timestamp(clock, call) :
						       -EOPNOTSUPP;
	REQUIRE(request == 0xc4c03d09 || request == 0x43403d05);
	if (request == 0xc4c03d09 && is(clock->variant, "basic"))
		return -EOPNOTSUPP;
	/* For one sample the two calls have the same layout. */
	REQUIRE(U32(call, 0) == 1 && is_zero(call, 4, 16));
	put_time(call, 16, clock_ns(CLOCK_REALTIME));
	put_time(call, 32, (int64_t)model_ticks(clock));
	put_time(call, 48, clock_ns(CLOCK_REALTIME));
	return 0;
}

int ioctl(int fd, unsigned long request, ...)
{
	struct model node;
	va_list arguments;
	void *call;
	int r;

	va_start(arguments, request);
	call = va_arg(arguments, void *);
	va_end(arguments);
	if (!model_read(fd, &node))
		return (int)syscall(SYS_ioctl, fd, request, call);
	REQUIRE(fcntl(fd, F_GETFD) == FD_CLOEXEC);
	if (is(node.kind, "nvidiactl"))
		r = nvidia_control_node(fd, &node, (uint32_t)request, call);
	else if (is(node.kind, "nvidia"))
		r = nvidia_gpu_node(fd, (uint32_t)request, call);
	else if (is(node.kind, "render"))
		r = render_node(&node, (uint32_t)request, call);
	else
		r = ptp_node(&node, (uint32_t)request, call);
	errno = -r;
	return r < 0 ? -1 : 0;
}
