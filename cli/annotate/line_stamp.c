#include "line_stamp.h"

#include <string.h>

#include "lib/base/util.h"

#define ESCAPE '\033'
#define MAX_PREFIXES 4
#define MAX_PREFIX_BYTES 64
#define MAX_LEVEL_LETTERS 8
/* As the largest process ID has. Zephyr pads its ticks to more. */
#define MAX_TAG_DIGITS 7
/* So that "3.3 V" is text. */
#define LEAST_BARE_DECIMALS 3

struct scan {
	const char *end;
	bool is_hex;
	struct stamp *stamp;
	enum stamp_rank log_rank;
};

static inline bool is_at(const struct scan *scan, const char *at, char byte)
{
	return at < scan->end && *at == byte;
}

static inline bool is_one_of(const struct scan *scan, const char *at, const char *bytes)
{
	for (; at < scan->end && *bytes; bytes++) {
		if (*at == *bytes)
			return true;
	}
	return false;
}

static inline bool is_digit_at(const struct scan *scan, const char *at)
{
	return at < scan->end && *at >= '0' && *at <= '9';
}

static inline bool is_letter(char byte)
{
	return (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z';
}

static const char *skip_digits(const struct scan *scan, const char *at)
{
	while (is_digit_at(scan, at))
		at++;
	return at;
}

/* Also colour codes, and the NULs that a serial line gives at power-on. */
static inline const char *skip_blanks(const struct scan *scan, const char *at)
{
	for (; at < scan->end && (unsigned char)*at <= ' '; at++) {
		if (*at == ESCAPE && is_at(scan, at + 1, '[')) {
			for (at += 2; is_one_of(scan, at, "0123456789;?");)
				at++;
			if (at == scan->end)
				break;
		}
	}
	return at;
}

/* Returns where the number ends, or NULL. */
static inline const char *read_number(const struct scan *scan, const char *at, bool is_hex)
{
	struct stamp *stamp = scan->stamp;
	const char *stop =
		stamp_read_number(at, scan->end, is_hex, &stamp->number, &stamp->is_clock);

	stamp->problem = NULL;
	stamp->has_10_ms_step = false;
	if (UNLIKELY(!stop) && !stamp->is_clock && skip_digits(scan, at) - at > 19) {
		stamp->problem = "it does not fit in 64 bits";
		stop = skip_digits(scan, at);
	}
	stamp->text = at;
	stamp->length = stop ? (size_t)(stop - at) : 0;
	stamp->unit =
		stamp->is_clock || stamp->number.exponent ? TIMESYNC_UNIT_S : TIMESYNC_UNIT_TICKS;
	return stop;
}

/* Where a level such as "INFO", "[WARN ]" or "err:" ends, or a word such as "CPU1:"; else NULL. */
static const char *skip_level(const struct scan *scan, const char *at)
{
	static const char words[][MAX_LEVEL_LETTERS] = {
		"trace", "debug", "dbg",   "verbose", "info", "inf",   "notice", "warning",
		"warn",	 "wrn",	  "error", "err",     "crit", "alert", "emerg",	 "fatal",
		"cpu",	 "core",  "hart",  "kern",    "user", "daemon"
	};
	char word[MAX_LEVEL_LETTERS] = "";

	at = is_at(scan, at, '[') ? skip_blanks(scan, at + 1) : at;
	for (size_t i = 0; i < sizeof(word) && at < scan->end && is_letter(*at); i++)
		word[i] = (char)(*at++ | 0x20);
	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (!memcmp(word, words[i], sizeof(word))) {
			for (at = skip_digits(scan, at); is_one_of(scan, at, " :]");)
				at++;
			return at;
		}
	}
	return NULL;
}

/* Zephyr, NuttX, dmesg, Arduino's "[  5001][I]" on an ESP32, or plain ticks. */
static enum stamp_rank read_bracketed(const struct scan *scan, const char *at, const char **rest)
{
	at = read_number(scan, skip_blanks(scan, at + 1), scan->is_hex);
	if (!at)
		return RANK_NONE;
	at = skip_blanks(scan, at);
	*rest = at + 1;
	/* dmesg --show-delta goes on with "<". */
	if (scan->stamp->unit)
		return is_at(scan, at, ']') || is_at(scan, at, '<') ? RANK_KNOWN_TIME : RANK_NONE;
	if (!is_at(scan, at, ']'))
		return RANK_NONE;
	if (!is_at(scan, at + 1, '[') || !is_one_of(scan, at + 2, "EWIDV") ||
	    !is_at(scan, at + 3, ']'))
		return RANK_BRACKETED_COUNT;
	scan->stamp->unit = TIMESYNC_UNIT_MS;
	return RANK_KNOWN_TIME;
}

/* ESP-IDF: "I (5001) tag: text". A second core prints "I (0)" while it starts, which is no time. */
static enum stamp_rank read_esp_idf(const struct scan *scan, const char *at)
{
	if (!is_at(scan, at + 1, ' ') || !is_at(scan, at + 2, '(') || !is_one_of(scan, at, "EWIDV"))
		return RANK_NONE;
	at = read_number(scan, at + 3, false);
	if (!at || !is_at(scan, at, ')') || scan->stamp->unit ||
	    (!scan->stamp->number.digits && !scan->stamp->problem))
		return RANK_NONE;
	scan->stamp->unit = TIMESYNC_UNIT_MS;
	scan->stamp->has_10_ms_step = true;
	return RANK_KNOWN_TIME;
}

/* /dev/kmsg: "6,339,5140900,-;text", from the first comma on. */
static bool read_kmsg(const struct scan *scan, const char *comma)
{
	const char *second = skip_digits(scan, comma + 1), *third;

	if (second == comma + 1 || !is_at(scan, second, ','))
		return false;
	third = skip_digits(scan, second + 1);
	if (!is_at(scan, third, ',') || !is_one_of(scan, third + 1, "-c+") ||
	    !is_one_of(scan, third + 2, ";,") || !read_number(scan, second + 1, false))
		return false;
	scan->stamp->unit = TIMESYNC_UNIT_US;
	return true;
}

/* Ticks, or defmt's "5.001000 INFO" and "00:00:05.001 [INFO ]". */
static enum stamp_rank read_bare(const struct scan *scan, const char *start)
{
	const char *at = read_number(scan, start, scan->is_hex);

	if (!at || (at < scan->end && *at != ' ' && !is_one_of(scan, at, "\t:,|\033")))
		return RANK_NONE;
	if (is_at(scan, at, ',') && read_kmsg(scan, at))
		return RANK_KNOWN_TIME;
	/* With no level, hours and minutes are more likely a terminal's time of day. */
	if (scan->stamp->is_clock)
		return skip_level(scan, skip_blanks(scan, at)) ? RANK_DEFMT : RANK_NONE;
	if (scan->stamp->unit && scan->stamp->number.exponent > -LEAST_BARE_DECIMALS)
		return RANK_NONE;
	if (scan->stamp->unit)
		return scan->log_rank == RANK_DEFMT || skip_level(scan, skip_blanks(scan, at)) ?
			       RANK_DEFMT :
			       RANK_BARE_SECONDS;
	/* "add" is a word. */
	while (start < at && is_letter(*start))
		start++;
	return start < at ? RANK_BARE_COUNT : RANK_NONE;
}

/* Where a prompt of two words ends, as BusyBox's "/tmp #" and "buildroot login:" do; else NULL. */
static const char *skip_second_word(const struct scan *scan, const char *first, const char *blank)
{
	static const char login[] = " login:";

	if (is_one_of(scan, first, "/~") && is_at(scan, blank, ' ') &&
	    is_one_of(scan, blank + 1, "$#"))
		return blank + 2;
	if ((size_t)(scan->end - blank) >= strlen(login) && !memcmp(blank, login, strlen(login)))
		return blank + strlen(login);
	return NULL;
}

/* Where a prompt ("uart:~$", "00>", "<6>") or a tag in brackets ends; else NULL. */
static const char *skip_tag(const struct scan *scan, const char *at)
{
	const char *limit = at + MIN(scan->end - at, MAX_PREFIX_BYTES), *stop;

	if (*at == '[' || *at == '(') {
		stop = memchr(at, *at == '[' ? ']' : ')', (size_t)(limit - at));
		return stop ? stop + 1 + is_one_of(scan, stop + 1, ":$#") : NULL;
	}
	for (stop = at; stop < limit && (unsigned char)*stop > ' '; stop++) {
		if (*stop == '$' || *stop == '#' || *stop == '>')
			return stop + 1;
	}
	return skip_second_word(scan, at, stop);
}

/* Where "E", "I:", "C0:" or a longer level ends; else NULL. */
static const char *skip_any_level(const struct scan *scan, const char *at)
{
	const char *stop = skip_digits(scan, at + 1);

	if (*at >= 'A' && *at <= 'Z' && is_one_of(scan, stop, " :"))
		return stop + 1;
	return skip_level(scan, at);
}

/* The number of a CPU, a process or a line, or a terminal's time of day. */
static bool may_be_prefix(const struct stamp *stamp)
{
	return stamp->is_clock ? stamp->number.exponent >= -3 :
				 !stamp->unit && stamp->length <= MAX_TAG_DIGITS;
}

/* "[1.5]" behind a number is more likely a value than the stamp. */
static bool displaces_prefix(const struct stamp *stamp, enum stamp_rank rank)
{
	return rank >= RANK_DEFMT &&
	       (stamp->unit != TIMESYNC_UNIT_S || stamp->number.exponent <= -LEAST_BARE_DECIMALS);
}

/* Each known form has three decimals, a comma or a parenthesis before a digit, or a bracket after
 * one. So most lines need no search behind their number. */
static bool may_hold_known_form(const struct scan *scan, const char *start)
{
	const char *end = start + MIN(scan->end - start, MAX_PREFIX_BYTES / 2);

	for (const char *mark = ".,(]"; *mark; mark++) {
		for (const char *at = start; (at = memchr(at, *mark, (size_t)(end - at))); at++) {
			if (*mark == '.' ? skip_digits(scan, at + 1) - at > LEAST_BARE_DECIMALS :
					   is_digit_at(scan, *mark == ']' ? at - 1 : at + 1))
				return true;
		}
	}
	return false;
}

static enum stamp_rank read_at_start(const struct scan *scan, const char *at)
{
	enum stamp_rank first_rank = RANK_NONE, rank;
	bool follows_level = false;
	struct stamp first;

	for (int i = 0; at && i <= MAX_PREFIXES && (at = skip_blanks(scan, at)) < scan->end; i++) {
		const char *rest = NULL;

		rank = *at == '['	      ? read_bracketed(scan, at, &rest) :
		       read_esp_idf(scan, at) ?:
						read_bare(scan, at);
		if (rank == RANK_BARE_COUNT) {
			rest = at + scan->stamp->length;
			/* "I: 3 devices" has no stamp. */
			if (follows_level && !skip_level(scan, skip_blanks(scan, rest)))
				break;
			rest += is_at(scan, rest, ':');
		}
		if (first_rank && displaces_prefix(scan->stamp, rank))
			return rank;
		if (rank && !first_rank) {
			if (!rest || !may_be_prefix(scan->stamp) ||
			    !may_hold_known_form(scan, rest))
				return rank;
			first = *scan->stamp;
			first_rank = rank;
		}
		rest = rank == RANK_BARE_COUNT ? rest : skip_tag(scan, at);
		follows_level = !rest;
		at = rest ?: skip_any_level(scan, at);
	}
	if (first_rank)
		*scan->stamp = first;
	return first_rank;
}

/* A shell prints its prompt and what was typed, and may erase them to make room for a message. */
static enum stamp_rank read_after_typing(const struct scan *scan, const char *line)
{
	const char *rest;

	for (const char *at = line; (at = memchr(at, '[', (size_t)(scan->end - at))); at++) {
		if (at > line && at[-1] == ESCAPE && is_one_of(scan, at + 1, "JK"))
			return read_at_start(scan, at + 2);
		/* Zephyr's own form can be nothing else. */
		if (scan->end - at > 17 && at[3] == ':' && at[13] == ',' &&
		    read_bracketed(scan, at, &rest) == RANK_KNOWN_TIME)
			return RANK_KNOWN_TIME;
	}
	return RANK_NONE;
}

static enum stamp_rank read_known(const struct stamp_finder *finder, const struct text_line *line,
				  struct stamp *stamp)
{
	const struct scan scan = { line->text + line->length, finder->is_hex, stamp, finder->rank };
	enum stamp_rank rank = read_at_start(&scan, line->text);

	return rank && rank >= finder->rank ? rank : read_after_typing(&scan, line->text);
}

static bool find_by_pattern(struct stamp_finder *finder, const struct text_line *line,
			    struct stamp *stamp)
{
	struct scan scan = { .stamp = stamp };
	const char *start, *stop;
	struct stamp known;

	if (!pattern_find(finder->pattern, line->text, line->length, &start, &scan.end))
		return false;
	stop = read_number(&scan, skip_blanks(&scan, start), finder->is_hex);
	if (!stop || skip_blanks(&scan, stop) != scan.end) {
		stamp->length = (size_t)(scan.end - stamp->text);
		stamp->problem =
			"the pattern's first group must hold just the stamp; give --hex if it is hexadecimal";
		return true;
	}
	/* A pattern for a known form does not change its unit. */
	if (!finder->rank && read_known(finder, line, &known) && known.text == stamp->text &&
	    !stamp->unit) {
		finder->pattern_unit = known.unit;
		stamp->has_10_ms_step = known.has_10_ms_step;
	}
	finder->rank = RANK_BARE_COUNT;
	stamp->unit = stamp->unit ?: finder->pattern_unit;
	/* "I (0)" again. */
	return stamp->number.digits || stamp->unit != TIMESYNC_UNIT_MS;
}

bool stamp_find(struct stamp_finder *finder, const struct text_line *line, struct stamp *stamp)
{
	enum stamp_rank rank;

	if (finder->pattern)
		return find_by_pattern(finder, line, stamp);
	rank = read_known(finder, line, stamp);
	finder->rank = MAX(finder->rank, rank);
	return rank && rank == finder->rank;
}

void stamp_finder_preview(struct stamp_finder *finder, struct line_reader lines)
{
	struct text_line line;
	struct stamp stamp;

	while (!finder->pattern && finder->rank < RANK_KNOWN_TIME &&
	       line_reader_next_at_hand(&lines, &line))
		stamp_find(finder, &line, &stamp);
}

bool line_tells_of_reset(const struct text_line *line)
{
	static const char *const words[] = { "boot", "Boot", "BOOT", "rst:", "NuttShell" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (memmem(line->text, line->length, words[i], strlen(words[i])))
			return true;
	}
	return false;
}
