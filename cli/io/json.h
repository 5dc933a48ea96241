/* Writes JSON. In each call @key is NULL inside an array and at the top. */
#pragma once

#include "output.h"
#include "timesync.h"

struct json {
	struct output *output;
	unsigned int depth;
	bool has_items; /* the innermost object or array */
	bool pretty;
};

/* Any number of objects or arrays may follow: indented if @pretty, else one on each line. */
void json_start(struct json *json, struct output *output, bool pretty);

void json_open_object(struct json *json, const char *key);
void json_close_object(struct json *json);
void json_open_array(struct json *json, const char *key);
void json_close_array(struct json *json);

/* NULL gives null. Bytes that are not UTF-8 become U+FFFD. */
void json_text(struct json *json, const char *key, const char *text);
/* The same, with null for empty text too. */
void json_optional_text(struct json *json, const char *key, const char *text);
void json_bytes(struct json *json, const char *key, const char *text, size_t length);
void json_int(struct json *json, const char *key, int64_t value);
void json_uint(struct json *json, const char *key, uint64_t value);
/* With @decimals digits after the point; null if it is not finite. */
void json_real(struct json *json, const char *key, double value, int decimals);
/* @text is a number already. */
void json_number(struct json *json, const char *key, const char *text, size_t length);
void json_bool(struct json *json, const char *key, bool value);
void json_null(struct json *json, const char *key);

/* Adds a conversion's fields to the open object, with an ISO 8601 "time" if it is @realtime. */
void json_time(struct json *json, const struct timesync_time *time, bool realtime);
