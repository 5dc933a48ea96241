/* Each setting's name, unit and range, whether it comes from the file or the command line. */
#include "config_private.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "lib/base/util.h"

struct unit {
	const char *name;
	double factor;
};

struct range {
	const struct unit *units; /* ends with a NULL name */
	double least;
	double most;
	const char *wanted;
};

static const struct unit time_units[] = {
	{ "", 1e9 },	 { "ms", 1e6 },	   { "s", 1e9 },	{ "min", 60e9 },
	{ "h", 3600e9 }, { "d", 86400e9 }, { "days", 86400e9 }, { NULL, 0 },
};

static const struct unit size_units[] = {
	{ "", 1 },	   { "K", 0x1p10 },   { "M", 0x1p20 },	 { "G", 0x1p30 },   { "T", 0x1p40 },
	{ "KiB", 0x1p10 }, { "MiB", 0x1p20 }, { "GiB", 0x1p30 }, { "TiB", 0x1p40 }, { "kB", 1e3 },
	{ "MB", 1e6 },	   { "GB", 1e9 },     { "TB", 1e12 },	 { NULL, 0 },
};

static const struct range period_range = {
	time_units,
	10e6,
	3600e9,
	"a time from 10ms to 1h, such as 0.5 or 500ms",
};

/* No bare number here: "7" is more likely days than seconds, and the wrong guess drops history. */
static const struct range age_range = {
	time_units + 1,
	1e9,
	36500 * 86400e9,
	"a time from 1s to 36500d with its unit (s, min, h or d), such as 7d",
};

static const struct range size_range = {
	size_units,
	0x1p20,
	0x1p50,
	"a size from 1MiB to 1024TiB, such as 500MiB or 2GiB",
};

static int parse_quantity(const char *key, const char *text, const struct range *range,
			  int64_t *out, struct problem *problem)
{
	char *rest;
	double number = strtod(text, &rest);

	rest += strspn(rest, " \t");
	for (const struct unit *unit = range->units; unit->name; unit++) {
		double value = round(number * unit->factor);

		if (strcasecmp(rest, unit->name) == 0 && value >= range->least &&
		    value <= range->most) {
			*out = (int64_t)value;
			return 0;
		}
	}
	return problem_set(problem, -EINVAL, "%s is \"%.40s\", but must be %s", key, text,
			   range->wanted);
}

/* A relative path would mean one place to --check-config and another to the service. */
static int parse_path(const char *key, const char *text, char out[PATH_MAX],
		      struct problem *problem)
{
	if (text[0] != '/')
		return problem_set(problem, -EINVAL,
				   "%s is \"%.40s\", but must be a path that starts with /", key,
				   text);
	snprintf(out, PATH_MAX, "%s", text);
	return 0;
}

enum setting { PERIOD, MIN_PERIOD, HISTORY_MAX_AGE, HISTORY_MAX_SIZE, STORE, RUNTIME_DIR };

static const char *const setting_keys[] = {
	[PERIOD] = "period",
	[MIN_PERIOD] = "min_period",
	[HISTORY_MAX_AGE] = "history_max_age",
	[HISTORY_MAX_SIZE] = "history_max_size",
	[STORE] = "store",
	[RUNTIME_DIR] = "runtime_dir",
};

static int apply(struct config *config, enum setting setting, const char *value,
		 struct problem *problem)
{
	const char *key = setting_keys[setting];

	switch (setting) {
	case PERIOD:
		return parse_quantity(key, value, &period_range, &config->period_ns, problem);
	case MIN_PERIOD:
		return parse_quantity(key, value, &period_range, &config->min_period_ns, problem);
	case HISTORY_MAX_AGE:
		return parse_quantity(key, value, &age_range, &config->history_max_age_ns, problem);
	case HISTORY_MAX_SIZE:
		return parse_quantity(key, value, &size_range,
				      (int64_t *)&config->history_max_bytes, problem);
	case STORE:
		return parse_path(key, value, config->store_path, problem);
	case RUNTIME_DIR:
		return parse_path(key, value, config->runtime_dir, problem);
	}
	return -EINVAL;
}

int config_set(struct config *config, const char *key, const char *value, struct problem *problem)
{
	for (unsigned int i = 0; i < ARRAY_SIZE(setting_keys); i++) {
		if (strcmp(key, setting_keys[i]) == 0) {
			int r = apply(config, (enum setting)i, value, problem);

			return r < 0 ? r : 1 << i;
		}
	}
	return problem_set(problem, -EINVAL,
			   "[daemon] has no key \"%.40s\"; timesync.conf(5) lists the keys", key);
}
