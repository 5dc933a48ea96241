/*
 * Not every number at the start of a line is a stamp: "3 errors", "[1] first", a hex dump. A log
 * has one form of stamp, so each line votes for its form, and only the leading form counts.
 */
#include "line_stamp.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "cli/io/parse.h"
#include "cli/io/report.h"
#include "lib/format/slope.h"

#define ESCAPE '\033'
/* Brackets are so much better a sign that even a long dump should not outvote them. */
#define BRACKET_VOTES 16
/* Three centuries, which keeps nanoseconds within 64 bits. */
#define MAX_SECONDS UINT64_C(10000000000)
/* A bare number with this many digits fewer than the last stamp is looked at more closely. */
#define SHORT_BY_DIGITS 2
#define MAX_LINES_AHEAD 16
/* No program prints a line this soon after its counter starts, and few do after a wrap. */
#define LEAST_BARE_STAMP_US 100

static bool is_digit(const char *at, const char *end)
{
	return at < end && *at >= '0' && *at <= '9';
}

static const char *skip_blanks(const char *at, const char *end)
{
	while (at < end && (*at == ' ' || *at == '\t'))
		at++;
	return at;
}

/* Colour codes, and the NULs that a serial line gives at power-on. */
static const char *skip_noise(const char *at, const char *end)
{
	while (at < end && (*at == '\0' || (*at == ESCAPE && end - at > 2 && at[1] == '['))) {
		if (*at++ == '\0')
			continue;
		for (at++; is_digit(at, end) || (at < end && *at == ';');)
			at++;
		at += at < end;
	}
	return at;
}

/* Reads "S.fff", "M:S.fff" or "H:M:S.fff", where Zephyr puts a comma before the microseconds.
 * Returns where it ends, or NULL. */
static const char *read_seconds(const struct stamp_finder *finder, const char *at, const char *end,
				struct stamp *stamp)
{
	const uint64_t scale = 1000 * (uint64_t)NS_PER_S;
	uint64_t seconds = 0, fraction_ns = 0, weight_ns = NS_PER_S;

	for (int part = 0; part < 3 && is_digit(at, end); part++) {
		uint64_t value = 0;

		for (; is_digit(at, end); at++)
			value = MIN(value * 10 + (uint64_t)(*at - '0'), MAX_SECONDS);
		seconds = MIN(seconds * 60 + value, MAX_SECONDS);
		at += part < 2 && is_digit(at + 1, end) && *at == ':';
	}
	if (!is_digit(at + 1, end) || *at != '.')
		return NULL;
	for (at++; is_digit(at, end); at++) {
		weight_ns /= 10;
		fraction_ns += (uint64_t)(*at - '0') * weight_ns;
		at += weight_ns == NS_PER_MS && is_digit(at + 2, end) && at[1] == ',';
	}
	stamp->problem = seconds == MAX_SECONDS ? "too many seconds for a counter" : NULL;
	stamp->resolution_ns = (int64_t)weight_ns;
	/* Firmware divides by the nominal rate, and counts on across wraps. */
	stamp->ticks = (uint64_t)(((uint128_t)(seconds * NS_PER_S + fraction_ns) *
					   finder->nominal_millihertz +
				   scale / 2) /
				  scale) &
		       finder->tick_mask;
	return at;
}

/* Reads the number at @at. Returns its form when bare, or STAMP_FORM_COUNT if there is none. */
static enum stamp_form read_number(const struct stamp_finder *finder, const char *at,
				   const char *end, struct stamp *stamp)
{
	bool hex = end - at > 2 && at[0] == '0' && (at[1] | 0x20) == 'x' &&
		   isxdigit((unsigned char)at[2]);
	const char *stop = hex ? at + 2 : at;

	while (is_digit(stop, end) || (hex && stop < end && isxdigit((unsigned char)*stop)))
		stop++;
	if (stop == at)
		return STAMP_FORM_COUNT;
	*stamp = (struct stamp){ .text = at, .length = (size_t)(stop - at) };
	if (hex || !is_digit(stop + 1, end) || (*stop != '.' && *stop != ':')) {
		stamp->problem = parse_ticks(at, stamp->length, &stamp->ticks);
		return hex ? STAMP_HEX : STAMP_DECIMAL;
	}
	stop = read_seconds(finder, at, end, stamp);
	if (!stop)
		return STAMP_FORM_COUNT;
	stamp->length = (size_t)(stop - at);
	return STAMP_SECONDS;
}

static enum stamp_form read_bracketed(const struct stamp_finder *finder, const char *at,
				      const char *end, struct stamp *stamp)
{
	enum stamp_form form = read_number(finder, skip_blanks(at + 1, end), end, stamp);

	if (form == STAMP_FORM_COUNT)
		return form;
	at = skip_blanks(stamp->text + stamp->length, end);
	if (at == end || *at != ']')
		return STAMP_FORM_COUNT;
	return form == STAMP_SECONDS ? STAMP_BRACKETED_SECONDS : STAMP_BRACKETED_TICKS;
}

static enum stamp_form read_bare(struct stamp_finder *finder, const char *start, const char *at,
				 const char *end, struct stamp *stamp)
{
	enum stamp_form form = read_number(finder, at, end, stamp);
	const char *stop;
	uint64_t column;

	/* With no brackets, hours and minutes are more likely a terminal's time of day. */
	if (form == STAMP_FORM_COUNT ||
	    (form == STAMP_SECONDS && memchr(stamp->text, ':', stamp->length)))
		return STAMP_FORM_COUNT;
	stop = stamp->text + stamp->length;
	column = UINT64_C(1) << MIN(stop - start, 63);
	if (stop < end && *stop != ' ' && *stop != '\t' && *stop != ':' && *stop != ',' &&
	    *stop != '|')
		return STAMP_FORM_COUNT;
	/* A padded stamp lines up with the others; other indented numbers are text. */
	if (at > start && finder->bare_end_columns && !(finder->bare_end_columns & column))
		return STAMP_FORM_COUNT;
	if (finder->votes[form] == finder->most_votes)
		finder->bare_end_columns |= column;
	return form;
}

static enum stamp_form read_usual(struct stamp_finder *finder, const char *start, const char *end,
				  struct stamp *stamp)
{
	const char *at;

	start = skip_noise(start, end);
	at = skip_blanks(start, end);
	if (at < end && *at == '[')
		return read_bracketed(finder, at, end, stamp);
	return read_bare(finder, start, at, end, stamp);
}

static bool is_short(const struct stamp_finder *finder, const struct stamp *stamp)
{
	return stamp->length + SHORT_BY_DIGITS <= finder->last_bare_length;
}

/* Whether the next stamp goes on from the last one without passing @ticks on its way. */
static bool is_passed_over(const struct stamp_finder *finder, enum stamp_form form, uint64_t ticks,
			   struct line_reader ahead)
{
	uint64_t last_ticks = finder->last_bare_ticks, mask = finder->tick_mask;
	struct stamp next;
	struct text_line line;

	for (int i = 0; i < MAX_LINES_AHEAD && line_reader_next_at_hand(&ahead, &line); i++) {
		const char *end = line.text + line.length;

		if (read_number(finder, skip_blanks(line.text, end), end, &next) == form &&
		    !next.problem && !is_short(finder, &next))
			return ((next.ticks - last_ticks) & mask) <
			       MIN((ticks - last_ticks) & mask, mask / 2);
	}
	return false;
}

/* Among bare stamps, "3 errors" looks like a wrap or a reboot; but no later line bears that out. */
static bool is_stray_number(const struct stamp_finder *finder, enum stamp_form form,
			    const struct stamp *stamp, const struct line_reader *rest)
{
	bool is_padded = stamp->text[0] == '0' && stamp->length > 1;

	if (stamp->problem)
		return false;
	if (form == STAMP_DECIMAL && !is_padded &&
	    stamp->ticks < finder->nominal_millihertz * LEAST_BARE_STAMP_US / NS_PER_S)
		return true;
	return is_short(finder, stamp) && is_passed_over(finder, form, stamp->ticks, *rest);
}

static bool find_usual(struct stamp_finder *finder, const struct text_line *line,
		       const struct line_reader *rest, struct stamp *stamp)
{
	static const char erase[] = { ESCAPE, '[', 'J' };
	const char *end = line->text + line->length, *erased;
	enum stamp_form form = read_usual(finder, line->text, end, stamp);

	/* Zephyr's shell prints its prompt, and then erases it to make room for a message. */
	if (form == STAMP_FORM_COUNT &&
	    (erased = memmem(line->text, line->length, erase, sizeof(erase))))
		form = read_usual(finder, erased, end, stamp);
	if (form == STAMP_FORM_COUNT ||
	    (form < STAMP_BRACKETED_TICKS && is_stray_number(finder, form, stamp, rest)))
		return false;
	if (line->number > finder->previewed_lines)
		finder->votes[form] += form >= STAMP_BRACKETED_TICKS ? BRACKET_VOTES : 1;
	finder->most_votes = MAX(finder->most_votes, finder->votes[form]);
	if (finder->votes[form] < finder->most_votes)
		return form == STAMP_BRACKETED_SECONDS;
	if (form < STAMP_BRACKETED_TICKS && !stamp->problem) {
		finder->last_bare_ticks = stamp->ticks;
		finder->last_bare_length = stamp->length;
	}
	return true;
}

static bool find_by_pattern(const struct stamp_finder *finder, const struct text_line *line,
			    struct stamp *stamp)
{
	regmatch_t matches[2] = { { 0, (regoff_t)line->length } };
	const regmatch_t *match = &matches[finder->pattern.re_nsub > 0];
	const char *at, *end;

	if (regexec(&finder->pattern, line->text, ARRAY_SIZE(matches), matches, REG_STARTEND) ||
	    match->rm_so == match->rm_eo)
		return false;
	end = line->text + match->rm_eo;
	at = skip_blanks(line->text + match->rm_so, end);
	if (read_number(finder, at, end, stamp) == STAMP_FORM_COUNT ||
	    skip_blanks(at + stamp->length, end) != end)
		*stamp = (struct stamp){
			.text = at,
			.length = (size_t)(end - at),
			.problem =
				"the pattern's first group must hold ticks (decimal, or hex after 0x) or seconds with a fraction",
		};
	return true;
}

bool stamp_find(struct stamp_finder *finder, const struct text_line *line,
		const struct line_reader *rest, struct stamp *stamp)
{
	return finder->has_pattern ? find_by_pattern(finder, line, stamp) :
				     find_usual(finder, line, rest, stamp);
}

void stamp_finder_preview(struct stamp_finder *finder, struct line_reader lines)
{
	struct stamp stamp;
	struct text_line line;

	while (line_reader_next_at_hand(&lines, &line))
		stamp_find(finder, &line, &lines, &stamp);
	finder->previewed_lines = lines.number;
	finder->last_bare_length = 0;
}

int stamp_finder_start(struct stamp_finder *finder, const char *pattern)
{
	char message[128];
	int r;

	if (!pattern)
		return 0;
	if (strstr(pattern, "\\d"))
		return report_usage(
			"--pattern is a POSIX extended expression: write [0-9], not \\d");
	r = regcomp(&finder->pattern, pattern, REG_EXTENDED);
	finder->has_pattern = r == 0;
	if (r == 0)
		return 0;
	regerror(r, &finder->pattern, message, sizeof(message));
	return report_usage("--pattern '%s': %s", pattern, message);
}

void stamp_finder_set_counter(struct stamp_finder *finder, const struct timesync_device_info *info)
{
	finder->nominal_millihertz = (uint64_t)llround(info->nominal_hz * 1000);
	finder->tick_mask = counter_mask(info->bits ? info->bits : 64);
}

void stamp_finder_finish(struct stamp_finder *finder)
{
	if (finder->has_pattern)
		regfree(&finder->pattern);
}
