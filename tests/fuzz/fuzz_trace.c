/* Traces, damaged or odd, through check, repair and merge. What is written must read again, and a
 * device that was repaired must be sound. */
#include <sys/mman.h>
#include <unistd.h>

#include "cli/io/byte_buffer.h"
#include "cli/trace/clock/device_clock.h"
#include "cli/trace/trace.h"

#define REQUIRE(condition) ((condition) ? (void)0 : abort())
#define EVENT_BYTES 6

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Each takes an ID, which it may leave unused. */
static const char *const kinds[] = {
	"'ph':'X','cat':'cuda_runtime','name':'cudaLaunchKernel','pid':9,'args':{'correlation':@}",
	"'ph':'X','cat':'kernel','name':'k','pid':0,'tid':7,'args':{'correlation':@,'stream':7}",
	"'ph':'X','cat':'cuda_runtime','name':'cudaDeviceSynchronize','pid':9,'args':{'correlation':@}",
	"'ph':'X','cat':'cuda_runtime','name':'cudaStreamSynchronize','pid':9,'args':{'correlation':@}",
	"'ph':'X','cat':'cuda_sync','pid':0,'tid':7,'args':{'correlation':@,'stream':7}",
	"'ph':'X','cat':'kernel','name':'ncclKernel','pid':0,'tid':8,'args':{'correlation':@,'Collective name':'allreduce'}",
	"'ph':'X','name':'hcom_allReduce__1_@_1','pid':5,'args':{'connection_id':1}",
	"'ph':'M','name':'process_name','pid':5,'args':{'name':'Ascend Hardware'}",
	"'ph':'s','cat':'ac2g','pid':9,'id':@",
	"'ph':'t','cat':'ac2g','pid':5,'id':'x\\\\@'",
	"'ph':'f','cat':'ac2g','pid':0,'tid':7,'id':@",
	"'ph':'X','pid':'\\u0000','bind_id':@,'flow_in':true,'id2':{'local':null}",
};

static void append_event(struct byte_buffer *text, const uint8_t *bytes, int64_t *ts)
{
	static const int64_t scales[] = { 1, 1, 1, 30, 1000, 100000, -1, INT64_C(1) << 42 };
	char number[96];

	for (const char *at = kinds[bytes[0] % ARRAY_SIZE(kinds)]; *at; at++) {
		SET_TEXT(number, "%d", bytes[1]);
		if (*at == '@')
			byte_buffer_append(text, number, strlen(number));
		else
			byte_buffer_append(text, *at == '\'' ? "\"" : at, 1);
	}
	*ts += bytes[2] * scales[bytes[3] % ARRAY_SIZE(scales)];
	SET_TEXT(number, ",\"ts\":%jd.%d,\"dur\":%d},\n{", (intmax_t)*ts, bytes[5], bytes[4]);
	byte_buffer_append(text, number, strlen(number));
}

/* The first byte says how many bytes are then overwritten, or that the rest is the text itself. */
static void make_text(struct byte_buffer *text, const uint8_t *data, size_t size)
{
	static const char start[] = "{\"baseTimeNanoseconds\":5,\"traceEvents\":[{";
	size_t at = 1 + 3 * (size_t)(data[0] % 4);
	int64_t ts = 0;

	if (data[0] >= 224) {
		byte_buffer_append(text, data + 1, size - 1);
		return;
	}
	byte_buffer_append(text, start, strlen(start));
	for (size_t i = at; i + EVENT_BYTES <= size; i += EVENT_BYTES)
		append_event(text, data + i, &ts);
	byte_buffer_append(text, "}]}", 3);
	for (size_t i = 1; i < at && i + 3 <= size; i += 3)
		text->bytes[(size_t)(data[i] << 8 | data[i + 1]) % text->length] =
			(char)data[i + 2];
}

/* Standard output is a file in memory, which this empties first. */
static int run(int (*command)(int, char **), char *path, char *second_path)
{
	char *argv[] = { "trace", path, second_path, NULL };

	REQUIRE(ftruncate(STDOUT_FILENO, 0) == 0 && lseek(STDOUT_FILENO, 0, SEEK_SET) == 0);
	optind = 0;
	return command(second_path ? 3 : 2, argv);
}

static void read_output(bool must_be_sound)
{
	struct trace_source source = { .path = "/proc/self/fd/1" };
	struct evidence evidence = { 0 };

	REQUIRE(evidence_read(&evidence, &source) == 0);
	LIST_EACH(device, &evidence.devices) {
		struct verdict verdict = device_verdict(*device);

		REQUIRE(!must_be_sound || !verdict_is_faulty(&verdict));
	}
	evidence_release(&evidence);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static char path[32];
	static int fd;
	struct byte_buffer text = { 0 };

	if (!*path) {
		REQUIRE(dup2(memfd_create("output", 0), STDOUT_FILENO) == STDOUT_FILENO);
		fd = memfd_create("trace", 0);
		SET_TEXT(path, "/proc/self/fd/%d", fd);
	}
	if (size < 2)
		return 0;
	make_text(&text, data, size);
	REQUIRE(ftruncate(fd, 0) == 0 &&
		pwrite(fd, text.bytes, text.length, 0) == (ssize_t)text.length);
	free(text.bytes);
	run(trace_check_main, path, NULL);
	if (run(trace_repair_main, path, NULL) == 0)
		read_output(true);
	if (run(trace_merge_main, path, path) == 0)
		read_output(false);
	return 0;
}
