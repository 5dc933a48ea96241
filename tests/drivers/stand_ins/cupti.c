/*
 * libcupti.so, as far as examples/cuda uses it, over the stand-in for libcuda. Its host times are
 * the wall clock less two seconds.
 */
#include "model.h"

#include <dlfcn.h>

/* The example finds these by name, and there is no header. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

#define CONCURRENT_KERNEL 10
#define NO_MORE_RECORDS 12

struct record {
	uint32_t kind, unused[3];
	uint64_t start, end, rest[8];
};

typedef void request_function(struct record **buffer, size_t *size, size_t *most_records);
typedef void complete_function(void *context, uint32_t stream, struct record *buffer, size_t size,
			       size_t used);

static complete_function *complete;
static struct record *records;
static size_t count, buffer_bytes;
static bool is_raw;

static void on_kernel(uint64_t start_ticks, uint64_t end_ticks)
{
	const uint64_t host_ns = (uint64_t)(clock_ns(CLOCK_REALTIME) - 2 * NS_PER_S);

	REQUIRE((count + 1) * sizeof(*records) <= buffer_bytes);
	records[count++] = (struct record){ .kind = CONCURRENT_KERNEL,
					    .start = is_raw ? start_ticks : host_ns,
					    .end = is_raw ? end_ticks : host_ns };
}

static int watch_kernels(int kind, typeof(&on_kernel) function)
{
	typeof(&on_kernel) *hook = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "stand_in_on_kernel");

	REQUIRE(hook && kind == CONCURRENT_KERNEL && complete);
	*hook = function;
	return 0;
}

int cuptiActivityEnableRawTimestamps(uint8_t enable)
{
	is_raw = enable;
	return 0;
}

int cuptiActivityRegisterCallbacks(request_function *request, complete_function *completed)
{
	size_t most_records;

	request(&records, &buffer_bytes, &most_records);
	complete = completed;
	return 0;
}

int cuptiActivityEnable(int kind)
{
	return watch_kernels(kind, on_kernel);
}

int cuptiActivityDisable(int kind)
{
	return watch_kernels(kind, NULL);
}

int cuptiActivityFlushAll(uint32_t flags)
{
	complete(NULL, 0, records, buffer_bytes, count * sizeof(*records));
	return 0;
}

int cuptiActivityGetNextRecord(struct record *buffer, size_t used, struct record **record)
{
	*record = *record ? *record + 1 : buffer;
	return *record < buffer + used / sizeof(*buffer) ? 0 : NO_MORE_RECORDS;
}
