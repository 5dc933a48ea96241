#include "options.h"

#include <assert.h>
#include <ctype.h>
#include <getopt.h>
#include <math.h>
#include <string.h>

#include "parse.h"
#include "parse_time.h"
#include "report.h"

#define MAX_OPTIONS 32
/* getopt_long() returns this plus the row, clear of every character. */
#define FIRST_ROW 256
#define HELP_COLUMN 24

const char *option_flag(const struct option_spec *spec, const char *text)
{
	*(bool *)spec->target = true;
	return NULL;
}

const char *option_text(const struct option_spec *spec, const char *text)
{
	*(const char **)spec->target = text;
	return *text ? NULL : "it is empty";
}

const char *option_list(const struct option_spec *spec, const char *text)
{
	struct option_list *list = spec->target;

	if (list->count == ARRAY_SIZE(list->items))
		return "the option is given too many times";
	list->items[list->count++] = text;
	return NULL;
}

const char *option_count(const struct option_spec *spec, const char *text)
{
	uint64_t *count = spec->target;

	if (parse_ticks(text, strlen(text), count) || *count == 0)
		return "give a whole number from 1 up";
	return NULL;
}

const char *option_real(const struct option_spec *spec, const char *text)
{
	char *end;
	double value = strtod(text, &end);

	*(double *)spec->target = value;
	return !*end && isfinite(value) && value > 0 ?
		       NULL :
		       "give a number above 0 with no unit, such as 19200000 or 19.2e6";
}

const char *option_time(const struct option_spec *spec, const char *text)
{
	return parse_time(text, clock_ns(CLOCK_REALTIME), spec->target);
}

const char *option_duration(const struct option_spec *spec, const char *text)
{
	return parse_duration(text, spec->target);
}

const char *option_choice(const struct option_spec *spec, const char *text)
{
	static char problem[128];
	const char *word = spec->value_name;

	for (int index = 0; *word; index++) {
		size_t length = strcspn(word, "|");

		if (length == strlen(text) && !strncasecmp(word, text, length)) {
			*(int *)spec->target = index;
			return NULL;
		}
		word += length + (word[length] == '|');
	}
	SET_TEXT(problem, "give one of %s", spec->value_name);
	return problem;
}

/* The few options that also have a letter, which is their first. */
static bool has_letter(const struct option_spec *spec)
{
	return !strcmp(spec->name, "device") || !strcmp(spec->name, "output");
}

static bool may_repeat(const struct option_spec *spec)
{
	return spec->parse == option_list || !strcmp(spec->name, "file");
}

static void print_option(const struct option_spec *spec)
{
	int width = printf("  --%s %s", spec->name, spec->value_name ? spec->value_name : "");

	if (width >= HELP_COLUMN) {
		putchar('\n');
		width = 0;
	}
	printf("%*s%s", HELP_COLUMN - width, "", spec->help);
	if (has_letter(spec))
		printf(" (also -%c)", spec->name[0]);
	putchar('\n');
}

static void print_help(const struct usage *usage, const struct option_spec *specs)
{
	bool takes_time = false;

	printf("Usage: timesync %s\n\n%s\n\nOptions:\n", usage->synopsis, usage->description);
	for (const struct option_spec *spec = specs; spec->name; spec++) {
		print_option(spec);
		takes_time |= spec->value_name && !strcmp(spec->value_name, "TIME");
	}
	print_option(&(struct option_spec){ .name = "help", .help = "Show this" });
	if (takes_time)
		puts("\nTIME is " PARSE_TIME_FORMS ".");
}

static int take_option(const struct option_spec *specs, int found, const char *word, bool *given)
{
	const struct option_spec *spec;
	const char *problem;

	if (found == ':')
		return report_usage("%s needs a value", word);
	if (found == '?' && optopt >= FIRST_ROW)
		return report_usage("--%s takes no value", specs[optopt - FIRST_ROW].name);
	if (found == '?' && isdigit(optopt))
		return report_usage(
			"ticks and IDs are never negative; write them as unsigned numbers");
	if (found == '?' && optopt)
		return report_usage("there is no option '-%c'", optopt);
	if (found == '?')
		return report_usage("there is no option '%s'", word);
	for (int row = 0; specs[row].name; row++) {
		if (has_letter(&specs[row]) && specs[row].name[0] == found)
			found = FIRST_ROW + row;
	}
	spec = &specs[found - FIRST_ROW];
	if (given[spec - specs] && !may_repeat(spec))
		return report_usage("--%s is given twice; give it once", spec->name);
	given[spec - specs] = true;
	problem = spec->parse(spec, optarg);
	return problem ? report_usage("--%s '%s': %s", spec->name, optarg, problem) : 0;
}

char **options_parse(int argc, char **argv, const struct usage *usage,
		     const struct option_spec *specs)
{
	struct option table[MAX_OPTIONS + 2] = { { "help", no_argument, NULL, 'h' } };
	char letters[2 * MAX_OPTIONS + sizeof(":h")] = ":h", *letters_end = strchr(letters, '\0');
	bool given[MAX_OPTIONS] = { 0 };
	int found;

	for (int row = 0; specs[row].name; row++) {
		assert(row < MAX_OPTIONS);
		table[row + 1] = (struct option){
			.name = specs[row].name,
			.has_arg = specs[row].value_name ? required_argument : no_argument,
			.val = FIRST_ROW + row,
		};
		if (has_letter(&specs[row]))
			letters_end += sprintf(letters_end, "%c:", specs[row].name[0]);
	}
	optind = 0;
	while ((found = getopt_long(argc, argv, letters, table, NULL)) != -1) {
		if (found == 'h') {
			print_help(usage, specs);
			exit(EXIT_SUCCESS);
		}
		if (take_option(specs, found, argv[optind - 1], given))
			exit(EXIT_USAGE);
	}
	if (argc - optind < usage->min_operands)
		exit(report_usage("an argument is missing: timesync %s", usage->synopsis));
	if (usage->max_operands != ANY_OPERANDS && argc - optind > usage->max_operands)
		exit(report_usage("unexpected argument '%s': timesync %s",
				  argv[optind + usage->max_operands], usage->synopsis));
	return argv + optind;
}
