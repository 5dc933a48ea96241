/* The kernels are PTX text, which the driver compiles. */
#include "gpu.h"

#include <err.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

#include "library.h"

#define HOST_ALLOC_DEVICE_MAP 0x02
#define PATIENCE_NS 10000000000

/* clang-format off */
static const char kernels[] =
	".version 6.0\n"
	".target sm_50\n"
	".address_size 64\n"
	/* Gives up waiting after a second, in case launches block. */
	".visible .entry stamp(.param .u64 mailbox) {\n"
	"	.reg .u64 %box, %start, %now, %word;\n"
	"	.reg .pred %waiting;\n"
	"	mov.u64 %start, %globaltimer;\n"
	"	ld.param.u64 %box, [mailbox];\n"
	"	st.volatile.global.u64 [%box], %start;\n"
	"	membar.sys;\n"
	"	add.u64 %start, %start, 1000000000;\n"
	"WAIT:	ld.volatile.global.u64 %word, [%box+64];\n"
	"	mov.u64 %now, %globaltimer;\n"
	"	setp.eq.u64 %waiting, %word, 0;\n"
	"	setp.lt.and.u64 %waiting, %now, %start, %waiting;\n"
	"	@%waiting bra WAIT;\n"
	/* Read again: only now is the load known to have finished. */
	"	mov.u64 %now, %globaltimer;\n"
	"	st.volatile.global.u64 [%box+128], %now;\n"
	"	membar.sys;\n"
	"	ret;\n"
	"}\n"
	/* The store never happens, but keeps the loop from being optimised away. */
	".visible .entry work(.param .u64 mailbox) {\n"
	"	.reg .u64 %box;\n"
	"	.reg .u32 %round;\n"
	"	.reg .f32 %value;\n"
	"	.reg .pred %more;\n"
	"	ld.param.u64 %box, [mailbox];\n"
	"	mov.u32 %round, %tid.x;\n"
	"	cvt.rn.f32.u32 %value, %round;\n"
	"LOOP:	fma.rn.f32 %value, %value, 0f3F7FFF00, 0f3F800000;\n"
	"	add.u32 %round, %round, 1;\n"
	"	setp.lt.u32 %more, %round, 20000;\n"
	"	@%more bra LOOP;\n"
	"	setp.lt.f32 %more, %value, 0f00000000;\n"
	"	@%more st.global.f32 [%box], %value;\n"
	"	ret;\n"
	"}\n";
/* clang-format on */

/* Host memory that the GPU reads and writes too. */
static struct {
	_Alignas(64) _Atomic uint64_t started_ticks;
	_Alignas(64) _Atomic uint64_t request;
	_Alignas(64) _Atomic uint64_t answer_ticks;
} * mailbox;

static uint64_t mailbox_on_gpu;
static void *library, *stamp_kernel, *work_kernel;

#define CUDA(...) CALL(library, __VA_ARGS__)

void check(int r, const char *action)
{
	if (r < 0)
		errx(EXIT_FAILURE, "cannot %s: %s", action, timesync_strerror(r));
}

double parse_number(const char *text, double least, double most)
{
	char *end;
	const double value = strtod(text, &end);

	if (end == text || *end || !(value >= least && value <= most))
		errx(2, "'%s' is not a number from %g to %g", text, least, most);
	return value;
}

int64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

struct timesync_device *gpu_open(int ordinal, struct timesync **ts)
{
	struct timesync_device *tracked;
	char pci_address[32];
	void *context, *module, *memory;
	int device;

	check(timesync_connect(NULL, ts), "connect");
	library = library_open("libcuda.so.1", "NVIDIA's driver");
	CUDA(cuInit, (unsigned int), 0);
	CUDA(cuDeviceGet, (int *, int), &device, ordinal);
	CUDA(cuDeviceGetPCIBusId, (char *, int, int), pci_address, sizeof(pci_address), device);
	CUDA(cuDevicePrimaryCtxRetain, (void **, int), &context, device);
	CUDA(cuCtxSetCurrent, (void *), context);
	CUDA(cuModuleLoadData, (void **, const void *), &module, kernels);
	CUDA(cuModuleGetFunction, (void **, void *, const char *), &stamp_kernel, module, "stamp");
	CUDA(cuModuleGetFunction, (void **, void *, const char *), &work_kernel, module, "work");
	CUDA(cuMemHostAlloc, (void **, size_t, unsigned int), &memory, sizeof(*mailbox),
	     HOST_ALLOC_DEVICE_MAP);
	CUDA(cuMemHostGetDevicePointer_v2, (uint64_t *, void *, unsigned int), &mailbox_on_gpu,
	     memory, 0);
	mailbox = memory;
	check(timesync_get_device(*ts, pci_address, &tracked), "find the GPU in the daemon");
	check(timesync_settle(tracked), "settle");
	return tracked;
}

static void launch(void *kernel, unsigned int blocks, unsigned int threads)
{
	void *arguments[] = { &mailbox_on_gpu };

	CUDA(cuLaunchKernel,
	     (void *, unsigned int, unsigned int, unsigned int, unsigned int, unsigned int,
	      unsigned int, unsigned int, void *, void **, void **),
	     kernel, blocks, 1, 1, threads, 1, 1, 0, NULL, arguments, NULL);
}

static void synchronize(void)
{
	CUDA(cuCtxSynchronize, (void));
}

static uint64_t await(_Atomic uint64_t *word)
{
	const int64_t deadline_ns = now_ns() + PATIENCE_NS;

	for (unsigned int spins = 1; *word == 0; spins++)
		if (spins % 65536 == 0 && now_ns() > deadline_ns)
			errx(EXIT_FAILURE, "the kernel does not answer");
	return *word;
}

struct stamp gpu_stamp(void)
{
	struct stamp stamp;

	mailbox->started_ticks = mailbox->request = mailbox->answer_ticks = 0;
	stamp.launch.before_ns = now_ns();
	launch(stamp_kernel, 1, 1);
	stamp.launch.ticks = await(&mailbox->started_ticks);

	stamp.echo.before_ns = now_ns();
	mailbox->request = 1;
	stamp.echo.ticks = await(&mailbox->answer_ticks);
	stamp.echo.after_ns = now_ns();

	synchronize();
	stamp.launch.after_ns = now_ns();
	/* The kernel gave up before it was asked. */
	if (stamp.echo.ticks - stamp.launch.ticks >= 1000000000)
		stamp.echo = stamp.launch;
	return stamp;
}

double gpu_work(int64_t duration_ns)
{
	const int64_t start_ns = now_ns();
	double kernel_count = 0;

	do {
		launch(work_kernel, 2048, 256);
		synchronize();
		kernel_count++;
	} while (now_ns() - start_ns < duration_ns);
	return 1e9 * kernel_count / (double)(now_ns() - start_ns);
}

size_t gpu_free_bytes(void)
{
	size_t free_bytes, total_bytes;

	CUDA(cuMemGetInfo_v2, (size_t *, size_t *), &free_bytes, &total_bytes);
	return free_bytes;
}
