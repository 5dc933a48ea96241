/* Parsing and checking of DRIVER[:KEY=VALUE,...]. */
#include "driver.h"
#include "lib/base/counter_limits.h"
#include "lib/base/decimal.h"
#include "lib/format/page.h"

#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

const struct driver_option driver_common_options[] = {
	{ "name", OPTION_TEXT, 0, 0, "what to call the device" },
	{ "index", OPTION_INTEGER, 0, DRIVER_MAX_COUNTERS - 1,
	  "take only this one of those found" },
	{ "hz", OPTION_NUMBER, 1, COUNTER_MAX_HZ, "the counter's nominal rate" },
	{ "bits", OPTION_INTEGER, COUNTER_MIN_BITS, 64, "the counter's width" },
	{ "step", OPTION_INTEGER, 1, COUNTER_MAX_STEP_TICKS,
	  "how many ticks the counter moves at a time" },
	{ "wander_ppb", OPTION_INTEGER, 1, COUNTER_MAX_WANDER_PPB,
	  "how much the rate may change in a second" },
	{ "period", OPTION_DURATION, 0.01, 3600, "time between resyncs" },
	{ "burst", OPTION_INTEGER, 1, TIMESYNC_MAX_BURST, "readings in each resync" },
	{ NULL },
};

int problem_set(struct problem *problem, int error, const char *format, ...)
{
	/* An argument may be the old text. */
	struct problem next = { 0 };
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(next.text, sizeof(next.text), format, arguments);
	va_end(arguments);
	*problem = next;
	return error;
}

static void problem_append_word(struct problem *problem, const char *word)
{
	problem_set(problem, 0, "%s %s", problem->text, word);
}

/* NAN unless it is of that kind. A duration is in seconds. */
static double parse_value(const char *text, enum option_kind kind)
{
	char *end;
	double value = strtod(text, &end);
	uint64_t integer;
	int64_t ns;

	if (kind == OPTION_DURATION)
		return duration_parse(text, NS_PER_S, &ns) < 0 ? NAN : (double)ns / 1e9;
	if (*end || (kind == OPTION_INTEGER && integer_read(text, end, &integer) != end))
		return NAN;
	return value;
}

static int check_value(const struct driver_option *option, const char *value,
		       struct problem *problem)
{
	static const char *const kinds[] = { [OPTION_NUMBER] = "number",
					     [OPTION_INTEGER] = "whole number",
					     [OPTION_DURATION] = "time in seconds" };
	double number = parse_value(value, option->kind);

	if (value[0] == '\0')
		return problem_set(problem, -EINVAL, "%s needs a value: %s", option->key,
				   option->help);
	if (strlen(value) >= TIMESYNC_TEXT_SIZE)
		return problem_set(problem, -EINVAL, "the value of %s is longer than %d bytes",
				   option->key, TIMESYNC_TEXT_SIZE - 1);
	if (option->kind != OPTION_TEXT && !(number >= option->least && number <= option->most))
		return problem_set(problem, -EINVAL,
				   "%s must be a %s from %.15g to %.15g, not '%s'", option->key,
				   kinds[option->kind], option->least, option->most, value);
	if (strcmp(option->key, "name") == 0 && !device_name_is_valid(value))
		return problem_set(problem, -EINVAL,
				   "a name has up to %d letters, digits, '_', '-' and '.', and "
				   "does not start with '-' or '.'; '%s' does not fit",
				   TIMESYNC_NAME_SIZE - 1, value);
	return 0;
}

/* On failure, lists the keys that there are. */
static const struct driver_option *find_option(const struct counter_driver *driver, const char *key,
					       struct problem *problem)
{
	const struct driver_option *tables[] = { driver->options, driver_common_options };
	struct problem unknown;

	problem_set(&unknown, 0, "%s has no option '%.32s'; it takes", driver->name, key);
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		for (const struct driver_option *option = tables[i]; option && option->key;
		     option++) {
			if (strcmp(option->key, key) == 0)
				return option;
			problem_append_word(&unknown, option->key);
		}
	}
	*problem = unknown;
	return NULL;
}

int spec_add_option(struct device_spec *spec, const char *key, const char *value,
		    struct problem *problem)
{
	const struct driver_option *option = find_option(spec->driver, key, problem);
	int r;

	if (!option)
		return -EINVAL;
	if (spec_text(spec, key, NULL))
		return problem_set(problem, -EINVAL, "%s is given twice", key);
	if (spec->option_count == SPEC_MAX_OPTIONS)
		return problem_set(problem, -EINVAL, "a device takes at most %d options",
				   SPEC_MAX_OPTIONS);
	r = check_value(option, value, problem);
	if (r < 0)
		return r;
	SET_TEXT(spec->options[spec->option_count].key, "%s", key);
	SET_TEXT(spec->options[spec->option_count].value, "%s", value);
	spec->option_count++;
	return 0;
}

static int parse_in_place(char *rest, struct device_spec *spec, struct problem *problem)
{
	const char *name = strsep(&rest, ":");

	spec->driver = driver_find(name);
	if (!spec->driver) {
		problem_set(problem, 0, "there is no driver '%.32s'; the drivers are", name);
		for (size_t i = 0; counter_drivers[i]; i++)
			problem_append_word(problem, counter_drivers[i]->name);
		return -EINVAL;
	}
	while (rest && *rest) {
		char *value = strsep(&rest, ",");
		const char *key = strsep(&value, "=");
		int r = spec_add_option(spec, key, value ? value : "", problem);

		if (r < 0)
			return r;
	}
	return 0;
}

int spec_parse(const char *text, struct device_spec *out, struct problem *problem)
{
	char *copy = strdup(text);
	int r;

	if (!copy)
		return problem_set(problem, -ENOMEM, "out of memory");
	memset(out, 0, sizeof(*out));
	r = parse_in_place(copy, out, problem);
	free(copy);
	return r;
}

const char *spec_text(const struct device_spec *spec, const char *key, const char *fallback)
{
	for (size_t i = 0; i < spec->option_count; i++)
		if (strcmp(spec->options[i].key, key) == 0)
			return spec->options[i].value;
	return fallback;
}

double spec_number(const struct device_spec *spec, const char *key, double fallback)
{
	const char *text = spec_text(spec, key, NULL);

	return text ? strtod(text, NULL) : fallback;
}

uint64_t spec_integer(const struct device_spec *spec, const char *key, uint64_t fallback)
{
	const char *text = spec_text(spec, key, NULL);
	uint64_t value;

	return text && integer_read(text, strchr(text, '\0'), &value) ? value : fallback;
}

int64_t spec_duration_ns(const struct device_spec *spec, const char *key)
{
	int64_t ns;

	return duration_parse(spec_text(spec, key, "0"), NS_PER_S, &ns) < 0 ? 0 : ns;
}
