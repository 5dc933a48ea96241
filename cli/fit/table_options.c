#include "table_options.h"

#include <ctype.h>
#include <math.h>

#include "cli/io/report.h"
#include "lib/base/counter_limits.h"
#include "lib/base/decimal.h"
#include "lib/format/page.h"

#define MAX_WRAP_TICKS 0x1p60
#define MAX_DOUBT_NS NS_PER_DAY

/* In the order of --host-unit. */
static const struct unit units[] = {
	{ "s", NS_PER_S }, { "ms", NS_PER_MS }, { "us", NS_PER_US },
	{ "ns", 1 },	   { "µs", NS_PER_US },
};
/* In the order of --clock. */
static const clockid_t clocks[] = { CLOCK_REALTIME, CLOCK_MONOTONIC, CLOCK_MONOTONIC_RAW,
				    CLOCK_BOOTTIME };

int64_t table_unit_of_name(const char *name, size_t length)
{
	size_t start;

	while (length && strchr(")] ", name[length - 1]))
		length--;
	for (start = length; start && !strchr("_([ ./", name[start - 1]);)
		start--;
	for (size_t i = 0; start && i < ARRAY_SIZE(units); i++)
		if (strlen(units[i].name) == length - start &&
		    !strncasecmp(name + start, units[i].name, length - start))
			return units[i].factor;
	return 0;
}

static int finish_counter(struct table_options *options)
{
	struct timesync_counter *counter = &options->counter;
	const char *limit;

	if (!options->name || options->hz == 0)
		return report_usage("--device NAME and --hz HZ are both needed");
	if (!device_name_is_valid(options->name))
		return report_usage("--device takes up to %d letters, digits, '_', '-' and '.'",
				    TIMESYNC_NAME_SIZE - 1);
	*counter = (struct timesync_counter){
		.nominal_hz = options->hz,
		.step_ticks = options->step_ticks,
		.bits = options->bits ? (uint32_t)MIN(options->bits, UINT32_MAX) : 64,
		.wander_ppb = (uint32_t)MIN(options->wander_ppb, UINT32_MAX),
	};
	SET_TEXT(counter->name, "%s", options->name);
	limit = counter_limit_broken(counter);
	return limit ? report_usage("--%s", limit) : 0;
}

static int finish_wrap(struct table_options *options)
{
	long double ticks = options->wrap;

	if (options->unit_ns)
		ticks = ticks * options->unit_ns * options->hz / NS_PER_S;
	if (options->bits)
		return report_usage("give --bits or --wrap, not both");
	if (ticks < 2 || ticks > MAX_WRAP_TICKS || ticks != floorl(ticks))
		return report_usage("--wrap must come to a whole number of ticks, from 2 to 2^60");
	options->wrap_ticks = (uint64_t)ticks;
	if (__builtin_popcountll(options->wrap_ticks) == 1 &&
	    __builtin_ctzll(options->wrap_ticks) >= COUNTER_MIN_BITS) {
		options->counter.bits = (uint32_t)__builtin_ctzll(options->wrap_ticks);
		options->wrap_ticks = 0;
	}
	return 0;
}

static int split_columns(struct table_options *options)
{
	struct csv_columns *columns = &options->columns;
	char *rest = options->column_names;
	size_t positions = 0;

	if (strlen(options->column_list) >= sizeof(options->column_names))
		return report_usage("--columns is too long; give positions instead");
	SET_TEXT(options->column_names, "%s", options->column_list);
	for (; rest && columns->count < CSV_MAX_WANTED; columns->count++) {
		const char *name = strsep(&rest, ","), *end = strchr(name, '\0');
		uint64_t position = 0;

		name += strspn(name, " ");
		if (digits_read(name, end, 10, &position) != end)
			columns->names[columns->count] = name;
		else if (position == 0)
			return report_usage("--columns counts from 1, and takes no empty name");
		else
			columns->positions[positions++] = position;
	}
	if (rest || columns->count < 2 || (positions && positions != columns->count))
		return report_usage("--columns takes BEFORE,TICKS,AFTER or HOST,TICKS: all names, "
				    "or all positions");
	return 0;
}

static int finish_columns(struct table_options *options)
{
	static const char *const befores[] = { "before_us", "before_ms", "before_s", "before",
					       NULL };
	static const char *const afters[] = { "after_us", "after_ms", "after_s", "after", NULL };
	struct csv_columns *columns = &options->columns;

	if (!options->column_list)
		*columns = (struct csv_columns){ .count = 3,
						 .names = { "before_ns", "ticks", "after_ns" },
						 .other_names = { befores, NULL, afters } };
	else if (split_columns(options))
		return EXIT_USAGE;
	columns->blanks_may_separate = true;
	columns->advice = "; name the columns with --columns, or give their positions, as in "
			  "--columns 1,2,3";
	if (columns->count == 2 && !options->within_ns)
		return report_usage(
			"one host time does not show when the counter was read; say how "
			"far from it that may have been, as in --within 5ms");
	if (options->within_ns > MAX_DOUBT_NS || options->host_step_ns > MAX_DOUBT_NS)
		return report_usage("--within and --host-step are at most a day");
	return 0;
}

int table_options_finish(struct table_options *options)
{
	options->clock = clocks[MAX(options->clock_choice, 0)];
	for (size_t i = 0; i < ARRAY_SIZE(clocks); i++)
		options->missing_clocks |= (uint32_t)(clocks[i] != options->clock) << clocks[i];
	if (options->unit_choice)
		options->unit_ns = units[options->unit_choice - 1].factor;
	if (options->host_unit_choice >= 0)
		options->host_unit_ns = units[options->host_unit_choice].factor;
	if (finish_counter(options) || (options->wrap && finish_wrap(options)))
		return EXIT_USAGE;
	return finish_columns(options);
}
