/* The options that `fit` and `push` share: which counter, and how its table is written. */
#pragma once

#include <time.h>

#include "timesync.h"
#include "cli/io/csv_reader.h"
#include "cli/io/options.h"

/* Start it as TABLE_OPTIONS_INIT. */
struct table_options {
	const char *name, *column_list;
	double hz;
	uint64_t bits, step_ticks, wander_ppb, wrap;
	int unit_choice, host_unit_choice, clock_choice;
	int64_t host_step_ns, within_ns;
	bool is_hex;

	/* table_options_finish() fills these in. */
	struct timesync_counter counter;
	uint64_t wrap_ticks; /* 0 unless it wraps at a value that @counter.bits cannot state */
	clockid_t clock;
	uint32_t missing_clocks; /* a bit for each of the others */
	int64_t unit_ns; /* of the counter's column; 0 for ticks */
	int64_t host_unit_ns; /* 0 if not given */
	struct csv_columns columns; /* host time, counter and perhaps a second host time */
	char column_names[256];
};

/* clang-format off */
#define TABLE_OPTIONS_INIT { .host_unit_choice = -1, .clock_choice = -1 }

#define TABLE_OPTIONS(options) \
	{ "device", "NAME", "What to call the counter", option_text, &(options)->name }, \
	{ "hz", "HZ", "Its nominal rate", option_real, &(options)->hz }, \
	{ "bits", "N", "Its width, if it wraps (default 64)", option_count, &(options)->bits }, \
	{ "step", "TICKS", "How much it moves at a time (default: found out)", option_count, &(options)->step_ticks }, \
	{ "wander-ppb", "PPB", "How much its rate may change in a second (default 2000)", option_count, &(options)->wander_ppb }, \
	{ "unit", "ticks|s|ms|us|ns", "The table has the count, or the count divided by HZ", option_choice, &(options)->unit_choice }, \
	{ "hex", NULL, "It is hexadecimal even without 0x", option_flag, &(options)->is_hex }, \
	{ "columns", "LIST", "BEFORE,TICKS,AFTER or HOST,TICKS, as names or as positions from 1", option_text, &(options)->column_list }, \
	{ "within", "DURATION", "With one host time: how far from that time a read may have been", option_duration, &(options)->within_ns }, \
	{ "host-unit", "s|ms|us|ns", "The host times' unit (default: as their names end, or ns)", option_choice, &(options)->host_unit_choice }, \
	{ "host-step", "DURATION", "How much they move at a time, if their digits do not show it", option_duration, &(options)->host_step_ns }

/* Those that only a saved log takes. */
#define TABLE_LOG_OPTIONS(options) \
	{ "wrap", "N", "The counter returns to 0 at N, in its unit", option_count, &(options)->wrap }, \
	{ "clock", "realtime|monotonic|raw|boottime", "The log's host clock, and the file's only one (default: realtime)", option_choice, &(options)->clock_choice }
/* clang-format on */

/* Checks them after options_parse(). */
int table_options_finish(struct table_options *options);

/* The unit that a column's name ends in, as in before_ms or "Time (s)"; 0 if none. */
int64_t table_unit_of_name(const char *name, size_t length);
