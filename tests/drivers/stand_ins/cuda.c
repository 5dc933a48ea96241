/*
 * libcuda.so.1, as far as examples/cuda uses it. A thread plays the `stamp` kernel, with the timer
 * of /dev/nvidia0 plus $STAND_IN_SKEW_NS; the PTX itself is not run.
 */
#include "model.h"

#include <pthread.h>
#include <stdatomic.h>

/* The example finds these by name, and there is no header. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

static _Alignas(64) _Atomic uint64_t host_memory[24];
static struct model gpu;
static pthread_t kernel_thread;
static bool kernel_runs;

/* The stand-in for CUPTI sets this. */
void (*stand_in_on_kernel)(uint64_t start_ticks, uint64_t end_ticks);

static uint64_t globaltimer(void)
{
	const char *skew_ns = getenv("STAND_IN_SKEW_NS");

	return (model_ticks(&gpu) + (skew_ns ? strtoull(skew_ns, NULL, 10) : 0)) & ~UINT64_C(31);
}

static void *stamp(void *unused)
{
	usleep(2);
	host_memory[0] = globaltimer();
	while (host_memory[8] == 0)
		usleep(1);
	host_memory[16] = globaltimer();
	if (stand_in_on_kernel)
		stand_in_on_kernel(host_memory[0] - 1024, host_memory[16]);
	return NULL;
}

int cuInit(unsigned int flags)
{
	return model_load("nvidia", 0, &gpu) ? 0 : 100;
}

int cuDeviceGet(int *device, int ordinal)
{
	*device = ordinal;
	return ordinal == 0 ? 0 : 101;
}

int cuDeviceGetPCIBusId(char *text, int size, int device)
{
	(void)snprintf(text, (size_t)size, "0000:%02X:00.0", (unsigned int)gpu.bus);
	return 0;
}

int cuDevicePrimaryCtxRetain(void **context, int device)
{
	*context = &gpu;
	return 0;
}

int cuCtxSetCurrent(void *context)
{
	return context == &gpu ? 0 : 201;
}

int cuModuleLoadData(const void **module, const void *text)
{
	*module = text;
	return 0;
}

int cuModuleGetFunction(const void **function, const void *module, const char *name)
{
	char entry[64];

	SET_TEXT(entry, ".entry %s(", name);
	*function = name;
	return strstr(module, entry) ? 0 : 500;
}

int cuMemHostAlloc(void **memory, size_t size, unsigned int flags)
{
	REQUIRE(size == sizeof(host_memory) && flags == 2);
	*memory = (void *)host_memory;
	return 0;
}

int cuMemHostGetDevicePointer_v2(uint64_t *address, void *memory, unsigned int flags)
{
	*address = ~(uintptr_t)memory;
	return 0;
}

int cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes)
{
	*free_bytes = *total_bytes = 1 << 30;
	return 0;
}

int cuLaunchKernel(const void *function, unsigned int grid_x, unsigned int grid_y,
		   unsigned int grid_z, unsigned int block_x, unsigned int block_y,
		   unsigned int block_z, unsigned int shared_bytes, void *stream, void **arguments,
		   void **extra)
{
	REQUIRE(*(uint64_t *)arguments[0] == ~(uintptr_t)host_memory && !extra);
	kernel_runs = is(function, "stamp");
	return kernel_runs ? pthread_create(&kernel_thread, NULL, stamp, NULL) : usleep(1000);
}

int cuCtxSynchronize(void)
{
	return kernel_runs ? pthread_join(kernel_thread, NULL) : 0;
}
