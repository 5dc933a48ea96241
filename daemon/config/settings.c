/* Each setting's name, unit and range, whether it comes from the file or the command line. */
#include "config_private.h"

#include <errno.h>
#include <string.h>

#include "lib/base/decimal.h"

static const struct unit size_units[] = {
	{ "K", 1L << 10 },   { "M", 1L << 20 },	  { "G", 1L << 30 },	{ "T", 1L << 40 },
	{ "KiB", 1L << 10 }, { "MiB", 1L << 20 }, { "GiB", 1L << 30 },	{ "TiB", 1L << 40 },
	{ "kB", 1000 },	     { "MB", 1000000 },	  { "GB", 1000000000 }, { "TB", 1000000000000 },
	{ NULL, 0 },
};

struct range {
	const struct unit *units; /* NULL for a time */
	int64_t bare_factor;
	int64_t least;
	int64_t most;
	const char *wanted;
};

static const struct range period_range = { NULL, NS_PER_S, 10 * NS_PER_MS, 3600 * NS_PER_S,
					   "a time from 10ms to 1h, such as 0.5 or 500ms" };
/* No bare number here: "7" is more likely days than seconds, and the wrong guess drops history. */
static const struct range age_range = {
	NULL, 0, NS_PER_S, 36500 * NS_PER_DAY,
	"a time from 1s to 36500d with its unit (s, min, h or d), such as 7d"
};
static const struct range size_range = { size_units, 1, 1L << 20, 1L << 50,
					 "a size from 1MiB to 1024TiB, such as 500MiB or 2GiB" };

static int parse_quantity(const char *key, const char *text, const struct range *range,
			  int64_t *out, struct problem *problem)
{
	int r = range->units ? quantity_parse(text, range->units, range->bare_factor, out) :
			       duration_parse(text, range->bare_factor, out);

	if (r == 0 && *out >= range->least && *out <= range->most)
		return 0;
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
