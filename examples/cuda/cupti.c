#include "cupti.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "library.h"

#define KIND_CONCURRENT_KERNEL 10
#define FLUSH_FORCED 1
#define BUFFER_BYTES (1 << 20)

/* How every version of CUPTI's kernel record begins. */
struct activity {
	uint32_t kind, unused[3];
	struct kernel_record times;
};

static void *library;
static struct kernel_record *wanted;
static size_t wanted_count, seen_count;

#define CUPTI(...) CALL(library, __VA_ARGS__)

static void give_buffer(uint8_t **buffer, size_t *size, size_t *most_records)
{
	*buffer = malloc(BUFFER_BYTES);
	*size = *buffer ? BUFFER_BYTES : 0;
	*most_records = 0;
}

static void take_buffer(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used)
{
	int (*next)(uint8_t *, size_t, struct activity **) =
		library_find(library, "cuptiActivityGetNextRecord");
	struct activity *activity = NULL;

	while (next(buffer, used, &activity) == 0)
		if (activity->kind == KIND_CONCURRENT_KERNEL && seen_count++ < wanted_count)
			wanted[seen_count - 1] = activity->times;
	free(buffer);
}

void cupti_start(bool raw, struct kernel_record *records, size_t count)
{
	library = library_open("libcupti.so", "CUPTI on LD_LIBRARY_PATH");
	wanted = records;
	wanted_count = count;
	/* CUPTI 13 exports this call, but no header declares it. */
	if (raw)
		CUPTI(cuptiActivityEnableRawTimestamps, (uint8_t), 1);
	CUPTI(cuptiActivityRegisterCallbacks, (typeof(&give_buffer), typeof(&take_buffer)),
	      give_buffer, take_buffer);
	CUPTI(cuptiActivityEnable, (int), KIND_CONCURRENT_KERNEL);
}

void cupti_finish(void)
{
	CUPTI(cuptiActivityDisable, (int), KIND_CONCURRENT_KERNEL);
	CUPTI(cuptiActivityFlushAll, (uint32_t), FLUSH_FORCED);
	if (seen_count != wanted_count)
		errx(EXIT_FAILURE, "CUPTI recorded %zu of %zu kernels", seen_count, wanted_count);
}
