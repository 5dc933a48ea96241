#include "json.h"

#include <float.h>
#include <math.h>

#include "format.h"
#include "lib/base/text.h"

static const char replacement[] = "\xef\xbf\xbd";

void json_start(struct json *json, struct output *output, bool pretty)
{
	*json = (struct json){ .output = output, .pretty = pretty };
}

static void write_escape(struct output *output, unsigned char byte)
{
	static const char special[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
	const char *found = byte ? strchr(special, byte) : NULL;

	if (found)
		output_write(output, (char[]){ '\\', letters[found - special] }, 2);
	else if (byte < 0x80)
		output_printf(output, "\\u%04X", byte);
	else
		output_text(output, replacement);
}

static void write_string(struct output *output, const char *text, size_t length)
{
	size_t written = 0;

	output_text(output, "\"");
	for (size_t at = 0, size; at < length; at += MAX(size, 1)) {
		unsigned char byte = (unsigned char)text[at];

		size = byte < 0x80 ? byte >= ' ' && byte != '"' && byte != '\\' :
				     text_character_length(text + at, length - at);
		if (size == 0) {
			output_write(output, text + written, at - written);
			write_escape(output, byte);
			written = at + 1;
		}
	}
	output_write(output, text + written, length - written);
	output_text(output, "\"");
}

static void start_line(struct json *json)
{
	for (unsigned int i = 0; json->pretty && i <= json->depth; i++)
		output_text(json->output, i ? "  " : "\n");
}

static struct output *after_key(struct json *json, const char *key)
{
	if (json->has_items)
		output_text(json->output, ",");
	if (json->depth)
		start_line(json);
	json->has_items = true;
	if (key) {
		write_string(json->output, key, strlen(key));
		output_text(json->output, json->pretty ? ": " : ":");
	}
	return json->output;
}

static void enter(struct json *json, const char *key, const char *bracket)
{
	output_text(after_key(json, key), bracket);
	json->depth++;
	json->has_items = false;
}

/* A whole value ends its line, and another may follow. */
static void leave(struct json *json, const char *bracket)
{
	json->depth--;
	if (json->has_items)
		start_line(json);
	output_text(json->output, bracket);
	json->has_items = json->depth > 0;
	if (json->depth == 0)
		output_text(json->output, "\n");
}

void json_open_object(struct json *json, const char *key)
{
	enter(json, key, "{");
}

void json_close_object(struct json *json)
{
	leave(json, "}");
}

void json_open_array(struct json *json, const char *key)
{
	enter(json, key, "[");
}

void json_close_array(struct json *json)
{
	leave(json, "]");
}

void json_bytes(struct json *json, const char *key, const char *text, size_t length)
{
	write_string(after_key(json, key), text, length);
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

	output_write(after_key(json, key), text, (size_t)(format_int(text, value) - text));
}

void json_uint(struct json *json, const char *key, uint64_t value)
{
	char text[FORMAT_SIZE];

	output_write(after_key(json, key), text, (size_t)(format_uint(text, value) - text));
}

void json_real(struct json *json, const char *key, double value, int decimals)
{
	char text[DBL_MAX_10_EXP + FORMAT_SIZE];

	if (!isfinite(value)) {
		json_null(json, key);
		return;
	}
	SET_TEXT(text, "%.*f", decimals, value);
	output_write(after_key(json, key), text, strlen(text));
}

void json_number(struct json *json, const char *key, const char *text, size_t length)
{
	output_write(after_key(json, key), text, length);
}

void json_bool(struct json *json, const char *key, bool value)
{
	output_text(after_key(json, key), value ? "true" : "false");
}

void json_null(struct json *json, const char *key)
{
	output_text(after_key(json, key), "null");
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
