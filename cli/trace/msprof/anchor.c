#include "anchor.h"

#include <float.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <unistd.h>
#include <yajl/yajl_tree.h>

#include "cli/io/byte_buffer.h"
#include "cli/io/input.h"
#include "cli/io/parse.h"
#include "cli/trace/io/microseconds.h"

/* info.json has an entry for each CPU. */
#define MAX_FILE_BYTES (16 << 20)
#define MAX_DEVICES 64
/* What msprof takes for a host whose stamps are nanoseconds already. */
#define RAW_MHZ 1000.0

/* The file that is being read. After a failure, the calls below do nothing. */
struct file {
	const char *folder;
	int number;
	char path[PATH_MAX];
	struct byte_buffer text;
	yajl_val json;
	int status;
};

static void load(struct file *file, const char *name, bool is_json)
{
	struct input *input = NULL;
	size_t length = 1;
	char *bytes;

	if (file->status)
		return;
	if (file->number == ANCHOR_OF_HOST)
		SET_TEXT(file->path, "%s/host/%s", file->folder, name);
	else
		SET_TEXT(file->path, "%s/device_%d/%s.%d", file->folder, file->number, name,
			 file->number);
	/* Each line of a log then has a line end before it. */
	file->text.length = 0;
	byte_buffer_append(&file->text, "\n", 1);
	file->status = input_open(file->path, &input);
	while (!file->status && length && file->text.length < MAX_FILE_BYTES &&
	       !(file->status = input_read(input, &bytes, &length)))
		byte_buffer_append(&file->text, bytes, length);
	input_close(input);
	byte_buffer_append(&file->text, "", 1);
	yajl_tree_free(file->json);
	file->json = is_json ? yajl_tree_parse(file->text.bytes, NULL, 0) : NULL;
	if (!file->status && is_json && !file->json)
		file->status = report_error("%s is not valid JSON; copy it again", file->path);
}

/* A string at the top, or in the first item of @list. Empty if it is not there. */
static const char *json_string(const struct file *file, const char *list, const char *key)
{
	yajl_val node = file->json;

	if (list) {
		node = yajl_tree_get(node, (const char *[]){ list, NULL }, yajl_t_array);
		node = node && node->u.array.len ? node->u.array.values[0] : NULL;
	}
	node = yajl_tree_get(node, (const char *[]){ key, NULL }, yajl_t_string);
	return node ? node->u.string : "";
}

static void refuse(struct file *file, const char *key)
{
	if (!file->status)
		file->status = report_error("%s has no usable %s; is it as msprof wrote it?",
					    file->path, key);
}

/* From JSON, or from a line "KEY: VALUE". */
static uint64_t integer(struct file *file, const char *key, uint64_t limit, bool is_optional)
{
	const char *text = "";
	uint64_t value = 0;
	char start[64];

	SET_TEXT(start, "\n%s:", key);
	if (file->json)
		text = json_string(file, NULL, key);
	else if (!file->status && strstr(file->text.bytes, start))
		text = strstr(file->text.bytes, start) + strlen(start);
	if ((*text || !is_optional) &&
	    (parse_ticks(text, strcspn(text, "\n"), &value) || value > limit))
		refuse(file, key);
	return file->status ? 0 : value;
}

static double frequency_mhz(struct file *file, const char *list, const char *key, double if_empty)
{
	const char *text = json_string(file, list, key);
	double mhz = *text ? strtod(text, NULL) : if_empty;

	if (!(mhz >= 1e-3 && mhz <= 1e5))
		refuse(file, key);
	return file->status ? 1 : mhz;
}

/* Python holds the difference in a double, in microseconds, and adds its shortest printed form. */
static int64_t as_python_does_ns(uint64_t realtime_us, uint64_t raw_ns)
{
	double us = (double)realtime_us - (double)raw_ns / NS_PER_US;
	char text[64];
	int64_t ns = 0;

	for (int decimals = 0; decimals <= 3; decimals++) {
		SET_TEXT(text, "%.*f", decimals, us);
		if (strtod(text, NULL) == us)
			break;
	}
	trace_time_parse(text, strlen(text), &ns);
	return ns;
}

int anchor_read(struct anchor *anchor, const char *folder, int number)
{
	const uint64_t max_ns = TRACE_MAX_NS / 2;
	struct file file = { .folder = folder, .number = number };
	uint64_t realtime_us, raw_ns;
	double host_mhz;

	*anchor = (struct anchor){ 0 };
	load(&file, "info.json", true);
	anchor->mhz = host_mhz = frequency_mhz(&file, "CPU", "Frequency", RAW_MHZ);
	if (number != ANCHOR_OF_HOST)
		anchor->mhz = frequency_mhz(&file, "DeviceInfo", "hwts_frequency", 0);

	load(&file, "start_info", true);
	realtime_us = integer(&file, "collectionTimeBegin", TRACE_MAX_NS / NS_PER_US, false);
	raw_ns = integer(&file, "clockMonotonicRaw", max_ns, false);
	anchor->to_realtime_ns[EXPORTER_CPP] = (int64_t)realtime_us * NS_PER_US - (int64_t)raw_ns;
	anchor->to_realtime_ns[EXPORTER_PYTHON] = as_python_does_ns(realtime_us, raw_ns);

	anchor->ticks_are_raw_ns = number == ANCHOR_OF_HOST && host_mhz == RAW_MHZ;
	if (anchor->ticks_are_raw_ns) {
		anchor->raw_ns = (int64_t)(anchor->ticks = raw_ns);
	} else {
		load(&file, "host_start.log", false);
		anchor->raw_ns = (int64_t)integer(&file, "clock_monotonic_raw", max_ns, false);
		anchor->raw_ns +=
			(int64_t)((double)integer(&file, "cntvct_diff", UINT32_MAX, true) *
				  NS_PER_US / host_mhz);
		if (number != ANCHOR_OF_HOST)
			load(&file, "dev_start.log", false);
		anchor->ticks = integer(&file, "cntvct", UINT64_MAX, false);
	}
	yajl_tree_free(file.json);
	free(file.text.bytes);
	return file.status;
}

int anchor_only_device(const char *folder)
{
	int found = -1, count = 0;

	for (int number = 0; number < MAX_DEVICES; number++) {
		char path[PATH_MAX];

		SET_TEXT(path, "%s/device_%d", folder, number);
		if (access(path, F_OK) == 0) {
			found = number;
			count++;
		}
	}
	return count == 1 ? found : -1;
}

double anchor_rounding_ns(const struct anchor *anchor)
{
	/* They round to a nanosecond, and pass the time since boot through doubles. */
	return 1.5 + 2 * DBL_EPSILON * (double)anchor->raw_ns;
}

uint64_t anchor_ticks(const struct anchor *anchor, enum exporter exporter, int64_t ns,
		      double *miss_ns)
{
	__int128 since_ns = (__int128)ns - anchor->to_realtime_ns[exporter] - anchor->raw_ns;
	double ticks = (double)since_ns * anchor->mhz / NS_PER_US, whole = rint(ticks);

	*miss_ns = fabs(ticks - whole) * NS_PER_US / anchor->mhz;
	return anchor->ticks + (uint64_t)(int64_t)CLAMP(whole, -0x1p62, 0x1p62);
}
