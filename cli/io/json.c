#include "json.h"

#include <float.h>
#include <math.h>

#include "format.h"
#include "report.h"
#include "lib/base/text.h"

static const char replacement[] = "\xef\xbf\xbd";

static void print(void *output, const char *text, size_t length)
{
	output_write(output, text, length);
}

void json_start(struct json *json, struct output *output, bool pretty)
{
	*json = (struct json){ .generator = yajl_gen_alloc(NULL), .pretty = pretty };
	if (!json->generator)
		exit(report_error("out of memory"));
	yajl_gen_config(json->generator, yajl_gen_print_callback, print, output);
	yajl_gen_config(json->generator, yajl_gen_beautify, pretty);
	yajl_gen_config(json->generator, yajl_gen_indent_string, "  ");
}

/* A whole value ends its line, and another may follow. When it indents, yajl adds the line end. */
static void leave(struct json *json)
{
	if (--json->depth == 0)
		yajl_gen_reset(json->generator, json->pretty ? NULL : "\n");
}

void json_finish(struct json *json)
{
	yajl_gen_free(json->generator);
}

static yajl_gen after_key(struct json *json, const char *key)
{
	if (key)
		json_text(json, NULL, key);
	return json->generator;
}

void json_open_object(struct json *json, const char *key)
{
	yajl_gen_map_open(after_key(json, key));
	json->depth++;
}

void json_close_object(struct json *json)
{
	yajl_gen_map_close(json->generator);
	leave(json);
}

void json_open_array(struct json *json, const char *key)
{
	yajl_gen_array_open(after_key(json, key));
	json->depth++;
}

void json_close_array(struct json *json)
{
	yajl_gen_array_close(json->generator);
	leave(json);
}

/* Returns a copy to free, and sets @length to its length. */
static char *repair_utf8(const char *text, size_t *length)
{
	char *repaired = must_resize(NULL, *length, strlen(replacement)), *end = repaired;

	for (size_t at = 0; at < *length;) {
		size_t size = text_character_length(text + at, *length - at);

		end = size ? mempcpy(end, text + at, size) :
			     mempcpy(end, replacement, strlen(replacement));
		at += MAX(size, 1);
	}
	*length = (size_t)(end - repaired);
	return repaired;
}

void json_bytes(struct json *json, const char *key, const char *text, size_t length)
{
	char *repaired = NULL;
	size_t ascii = 0;

	while (ascii < length && (unsigned char)text[ascii] < 0x80)
		ascii++;
	if (ascii < length)
		text = repaired = repair_utf8(text, &length);
	yajl_gen_string(after_key(json, key), (const unsigned char *)text, length);
	free(repaired);
}

void json_text(struct json *json, const char *key, const char *text)
{
	if (text)
		json_bytes(json, key, text, strlen(text));
	else
		json_null(json, key);
}

void json_optional_text(struct json *json, const char *key, const char *text)
{
	json_text(json, key, text && *text ? text : NULL);
}

void json_int(struct json *json, const char *key, int64_t value)
{
	char text[FORMAT_SIZE];

	yajl_gen_number(after_key(json, key), text, (size_t)(format_int(text, value) - text));
}

void json_uint(struct json *json, const char *key, uint64_t value)
{
	char text[FORMAT_SIZE];

	yajl_gen_number(after_key(json, key), text, (size_t)(format_uint(text, value) - text));
}

void json_real(struct json *json, const char *key, double value, int decimals)
{
	char text[DBL_MAX_10_EXP + FORMAT_SIZE];

	if (!isfinite(value)) {
		json_null(json, key);
		return;
	}
	SET_TEXT(text, "%.*f", decimals, value);
	yajl_gen_number(after_key(json, key), text, strlen(text));
}

void json_bool(struct json *json, const char *key, bool value)
{
	yajl_gen_bool(after_key(json, key), value);
}

void json_null(struct json *json, const char *key)
{
	yajl_gen_null(after_key(json, key));
}

void json_time(struct json *json, const struct timesync_time *time, bool realtime)
{
	if (realtime)
		json_text(json, "time", ISO(time->ns));
	json_int(json, "ns", time->ns);
	json_int(json, "earliest_ns", time->earliest_ns);
	json_int(json, "latest_ns", time->latest_ns);
	json_uint(json, "epoch", time->epoch);
	json_bool(json, "settled", time->settled);
	json_bool(json, "warming_up", time->warming_up);
}
