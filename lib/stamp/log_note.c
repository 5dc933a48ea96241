#include "log_note.h"

#include <inttypes.h>
#include <string.h>

#include "lib/base/decimal.h"

#define START "--- timesync: "
#define BOOTED "booted "
#define DATE "%Y-%m-%dT%H:%M:%S"

size_t log_note_format(const struct log_note *note, char out[LOG_NOTE_SIZE])
{
	time_t seconds = note->from_ns / NS_PER_S;
	char date[32] = "", bits[24] = "";
	struct tm fields;

	if (gmtime_r(&seconds, &fields))
		(void)strftime(date, sizeof(date), DATE, &fields);
	if (note->bits)
		SET_TEXT(bits, "%u-bit ", note->bits);
	return (size_t)snprintf(out, LOG_NOTE_SIZE,
				START "%s %s.%06" PRId64 "Z +%" PRId64 "us %s%s---\n", note->device,
				date, note->from_ns % NS_PER_S / NS_PER_US,
				note->length_ns / NS_PER_US, bits, note->is_boot ? BOOTED : "");
}

/* Reads a number that stands between two texts. NULL stays NULL. */
static const char *read_between(const char *at, const char *before, const char *after,
				uint64_t most, uint64_t *out)
{
	if (!at || strncmp(at, before, strlen(before)) != 0)
		return NULL;
	at = digits_read(at + strlen(before), strchr(at, '\0'), 10, out);
	return at && *out <= most && !strncmp(at, after, strlen(after)) ? at + strlen(after) : NULL;
}

bool log_note_parse(const char *line, size_t length, struct log_note *out)
{
	uint64_t from_us, length_us, bits = 0;
	char text[LOG_NOTE_SIZE];
	struct tm fields = { 0 };
	const char *name = text + strlen(START), *at;

	if (length >= sizeof(text) || length < strlen(START) ||
	    memcmp(line, START, strlen(START)) != 0)
		return false;
	*(char *)mempcpy(text, line, length) = '\0';
	at = strchr(name, ' ');
	if (!at || at - name >= TIMESYNC_NAME_SIZE)
		return false;
	*(char *)mempcpy(out->device, name, (size_t)(at - name)) = '\0';
	at = read_between(strptime(at + 1, DATE, &fields), ".", "Z ", 999999, &from_us);
	at = read_between(at, "+", "us ", 60000000, &length_us);
	if (at && *at != '-' && *at != *BOOTED)
		at = read_between(at, "", "-bit ", 64, &bits);
	out->is_boot = at && !strncmp(at, BOOTED, strlen(BOOTED));
	if (out->is_boot)
		at += strlen(BOOTED);
	/* Nanoseconds since 1970 end in 2262. */
	if (!at || strcmp(at, "---") != 0 || fields.tm_year < 70 || fields.tm_year > 350)
		return false;
	out->from_ns = timegm(&fields) * NS_PER_S + (int64_t)from_us * NS_PER_US;
	out->length_ns = (int64_t)length_us * NS_PER_US;
	out->bits = (unsigned int)bits;
	return true;
}
