/* Reads times as people write them. Each call returns NULL, or what is wrong. */
#pragma once

#include <stdint.h>

#define PARSE_TIME_FORMS "now, -10m, 2026-03-01T12:00:00Z, @UNIX_SECONDS or Unix nanoseconds"

/* Above 0, in seconds unless it has a unit. */
const char *parse_duration(const char *text, int64_t *ns);

/* One of PARSE_TIME_FORMS. An ISO 8601 time with no zone is local time. */
const char *parse_time(const char *text, int64_t now_ns, int64_t *ns);
