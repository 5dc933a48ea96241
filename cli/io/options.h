/* Parses a subcommand's options from a table, which also gives its --help. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct option_spec {
	const char *name;
	const char *value_name; /* NULL for a flag */
	const char *help;
	/* Stores @text in @spec->target. Returns NULL, or what is wrong with it. */
	const char *(*parse)(const struct option_spec *spec, const char *text);
	void *target;
};

#define OPTION_LIST_SIZE 1024

struct option_list {
	const char *items[OPTION_LIST_SIZE];
	size_t count;
};

/* The parsers, each with the type of its target. */
const char *option_flag(const struct option_spec *spec, const char *text); /* bool */
const char *option_text(const struct option_spec *spec, const char *text); /* const char * */
const char *option_list(const struct option_spec *spec, const char *text); /* option_list */
const char *option_count(const struct option_spec *spec, const char *text); /* uint64_t, not 0 */
const char *option_real(const struct option_spec *spec, const char *text); /* double, above 0 */
const char *option_time(const struct option_spec *spec, const char *text); /* int64_t, in ns */
const char *option_duration(const struct option_spec *spec, const char *text); /* the same */
/* int: the index of the word in a value_name such as "ns|iso". */
const char *option_choice(const struct option_spec *spec, const char *text);

/* clang-format off */
#define JSON_OPTION(flag) { "json", NULL, "Print JSON", option_flag, flag }
#define OUTPUT_OPTION(path) { "output", "FILE", "Write to FILE, whole or not at all", option_text, path }
/* clang-format on */

#define ANY_OPERANDS (-1)

struct usage {
	const char *synopsis; /* what follows "timesync " */
	const char *description; /* already broken into lines */
	int min_operands;
	int max_operands;
};

/* @specs ends with an empty row. Only --file and a list may be given twice. Returns the operands,
 * which end with NULL. For --help or a mistake it ends the program, so call it before taking
 * anything that needs releasing. */
char **options_parse(int argc, char **argv, const struct usage *usage,
		     const struct option_spec *specs);
