/*
 * An NVIDIA GPU's mapped registers. Each read of CLOCK_REALTIME by the thread that mapped them
 * brings the timer up to date.
 */
#include "nvidia_page.h"

#include <dlfcn.h>
#include <errno.h>
#include <sys/mman.h>

#define PAGE_BYTES 65536
#define TIMER_OFFSET 0x80
#define BLOCKED UINT64_C(0xbadf1100badf1100)

#define NEXT(name) ((typeof(&(name)))dlsym(RTLD_NEXT, #name))

static _Thread_local int allowed_fd = -1, node_fd, page_fd;
static _Thread_local void *page;

void nvidia_page_allow(int fd, int gpu_fd)
{
	REQUIRE(fd != gpu_fd && !page);
	allowed_fd = fd;
	node_fd = gpu_fd;
}

static uint64_t timer(const struct model *gpu)
{
	if (is(gpu->fault, "all-ones") || is(gpu->fault, "unplugged"))
		return UINT64_MAX;
	if (is(gpu->fault, "in-reset") || is(gpu->fault, "page-blocked"))
		return BLOCKED;
	if (is(gpu->fault, "zero"))
		return 0;
	return (model_ticks(gpu) & ~UINT64_C(31)) + (is(gpu->fault, "page-ahead") ? NS_PER_S : 0) -
	       (is(gpu->fault, "page-behind") ? NS_PER_S : 0);
}

static void update_page(void)
{
	struct model gpu;
	uint64_t value;

	REQUIRE(model_read(node_fd, &gpu));
	value = timer(&gpu);
	if (is(gpu.fault, "page-faults"))
		REQUIRE(ftruncate(page_fd, 0) == 0);
	else
		REQUIRE(pwrite(page_fd, &value, sizeof(value), TIMER_OFFSET) == sizeof(value));
}

void *mmap64(void *address, size_t length, int protection, int flags, int fd, off64_t offset)
{
	struct model gpu;

	if (!model_read(fd, &gpu) || !is(gpu.kind, "nvidia"))
		return NEXT(mmap64)(address, length, protection, flags, fd, offset);
	REQUIRE(fd == allowed_fd && length == PAGE_BYTES && offset == 0);
	REQUIRE(protection == PROT_READ && flags == MAP_SHARED);
	allowed_fd = -1;
	if (is(gpu.fault, "page-refused")) {
		errno = EPERM;
		return MAP_FAILED;
	}
	page_fd = memfd_create("nvidia-user-page", MFD_CLOEXEC);
	REQUIRE(ftruncate(page_fd, PAGE_BYTES) == 0);
	page = NEXT(mmap64)(NULL, length, protection, flags, page_fd, 0);
	return page;
}

int munmap(void *address, size_t length)
{
	if (page && address == page) {
		REQUIRE(length == PAGE_BYTES);
		close(page_fd);
		page = NULL;
	}
	return NEXT(munmap)(address, length);
}

int clock_gettime(clockid_t clock, struct timespec *time)
{
	static _Thread_local typeof(&clock_gettime) next;
	int r;

	if (!next)
		next = NEXT(clock_gettime);
	r = next(clock, time);
	if (page && clock == CLOCK_REALTIME)
		update_page();
	return r;
}
