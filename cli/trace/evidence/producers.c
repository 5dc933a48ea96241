#include "producers.h"

#include <fnmatch.h>

/* Kernels' names run to kilobytes, and no rule looks further than this. */
#define MAX_BYTES_MATCHED 48
#define MAX_REMEMBERED 10000

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the rows read best in this order. */
static const struct rule {
	enum subject subject;
	const char *patterns; /* of the shell, in any case, with | between them */
	uint32_t meaning;
} rules[] = {
	/* Kineto, which is PyTorch's profiler, new and old; ONNX Runtime also says "Kernel". */
	{ OF_CATEGORY, "kernel|gpu_memcpy|gpu_memset|memcpy|memset|mtia_ccp_events", WORK },
	{ OF_CATEGORY, "gpu_user_annotation|cuda_profiler_range", DEVICE_TIMED },
	{ OF_CATEGORY, "*runtime|cuda_driver|cpu_*|operator|python_function|overhead", HOST_TIMED },
	{ OF_CATEGORY, "user_annotation", HOST_TIMED | ANNOTATION },
	{ OF_CATEGORY, "cuda_sync", HOST_TIMED | DESCRIBES_WAIT },
	{ OF_NAME, "cudaDeviceSynchronize*|hipDeviceSynchronize|cuCtxSynchronize*", AWAITS_DEVICE },
	{ OF_NAME, "cu*StreamSynchronize*|hipStreamSynchronize*", AWAITS_STREAM },
	{ OF_NAME, "cu*EventSynchronize|hipEventSynchronize", AWAITS_EVENT },
	{ OF_NAME, "cu*EventRecord*|hipEventRecord*", RECORDS_EVENT },
	{ OF_NAME, "cu*Memcpy*|hipMemcpy*", COPY },
	{ OF_NAME, "Memcpy DtoH (Device -> Pageable)|hipMemcpyWithStream", BLOCKS },
	/* HIP's ihipMemcpy() does not wait for a copy within a device, whatever the call. */
	{ OF_NAME, "Memcpy DtoD*|CopyDeviceToDevice", NEVER_BLOCKS },
	{ OF_NAME, "nccl*Kernel*|rccl*Kernel*|void nccl*Kernel*|void rccl*Kernel*|gloo:*",
	  COLLECTIVE },
	{ OF_NAME, "nccl:*", NAMES_COLLECTIVE },
	{ OF_LABEL, "*all?reduce*|*allreduce*|*all?gather*|*allgather*|*barrier*", NEEDS_ALL },
	{ OF_LABEL, "*reduce?scatter*|*reducescatter*", NEEDS_ALL },
	{ OF_LABEL, "all_to_all|all_to_allv|alltoall_base", NEEDS_ALL_IF_EVEN },

	/* Ascend: msprof and torch_npu. Its other NPU lanes are sampled on other clocks. */
	{ OF_PROCESS, "Ascend Hardware*", DEVICE_TIMED },
	{ OF_PROCESS, "Communication*|HCCL*|Overlap Analysis*", SHARES_DEVICE },
	{ OF_PROCESS, "Acc PMU*|QoS*|Stars Soc Info*|Stars Chip Trans*|Step Trace*",
	  SHARES_DEVICE },
	{ OF_LABEL, "NPU*", LABELS_DEVICE },
	{ OF_LABEL, "CPU", LABELS_HOST },
	{ OF_PROCESS, "* Usage|OS Runtime API", SAMPLED },
	{ OF_CATEGORY, "HostToDevice", SUBMITS },
	{ OF_NAME, "Node@launch", LAUNCH },
	{ OF_NAME, "*aclrtSynchronizeDevice*", AWAITS_DEVICE },
	{ OF_NAME, "hcom_*", COLLECTIVE | NUMBERED },

	/* JAX and TensorFlow, rocprof v1, and `trace export`. */
	{ OF_PROCESS, "/device:*|*/device:GPU:*", DEVICE_TIMED },
	{ OF_CATEGORY, "DataFlow", CLAMPS },
	{ OF_PROCESS, "timesync device *", DEVICE_TIMED },
};

const struct trace_arg producer_args[] = {
	{ "name", TRACE_PROCESS_NAME },
	{ "labels", TRACE_PROCESS_LABELS },
	/* Kineto */
	{ "correlation", TRACE_CORRELATION },
	{ "External id", TRACE_OPERATOR },
	{ "external id", TRACE_OPERATOR },
	{ "stream", TRACE_STREAM },
	{ "wait_on_stream", TRACE_AWAITED_STREAM },
	{ "wait_on_cuda_event_record_corr_id", TRACE_AWAITED_CALL },
	{ "Collective name", TRACE_COLLECTIVE },
	{ "Process Group Name", TRACE_GROUP_NAME },
	{ "Process Group Ranks", TRACE_GROUP_RANKS },
	{ "Seq", TRACE_SEQUENCE },
	{ "In msg nelems", TRACE_SIZE },
	{ "Input Dims", TRACE_SIZE },
	{ "In split size", TRACE_SPLITS },
	/* Ascend */
	{ "connection_id", TRACE_CONNECTION },
	{ "count", TRACE_SIZE },
	/* JAX */
	{ "correlation_id", TRACE_CORRELATION },
	{ 0 },
};

_Static_assert(ARRAY_SIZE(producer_args) <= TRACE_MAX_ARGS, "the reader has a bit for each");

static bool matches(const char *patterns, const char *text)
{
	for (const char *at = patterns;; at++) {
		size_t length = strcspn(at, "|");
		char pattern[MAX_BYTES_MATCHED];

		*(char *)mempcpy(pattern, at, length) = '\0';
		if (fnmatch(pattern, text, FNM_CASEFOLD) == 0)
			return true;
		at += length;
		if (!*at)
			return false;
	}
}

uint32_t meaning_of(struct meanings *meanings, enum subject subject, const char *text,
		    size_t length)
{
	struct trace_table *known = &meanings->known[subject];
	uint32_t *meaning;

	if (length == 0)
		return 0;
	length = MIN(length, MAX_BYTES_MATCHED);
	meaning = trace_table_find(known, text, length);
	if (meaning)
		return *meaning;
	if (known->count == MAX_REMEMBERED)
		trace_table_clear(known);
	known->value_size = sizeof(*meaning);
	meaning = trace_table_get(known, text, length);
	for (const struct rule *rule = rules; rule < rules + ARRAY_SIZE(rules); rule++) {
		if (rule->subject == subject &&
		    matches(rule->patterns, trace_table_key(known, meaning, NULL)))
			*meaning |= rule->meaning;
	}
	return *meaning;
}

void meanings_clear(struct meanings *meanings)
{
	for (size_t i = 0; i < SUBJECT_COUNT; i++)
		trace_table_clear(&meanings->known[i]);
}
