/* Messages for the journal or standard error, rationed for each device. */
#include "log.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The source location would always be this file's. */
#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "timesync.h"

#define MESSAGE_SIZE 1024
#define ESCAPED_SIZE(size) (4 * (size))

/* A subject may send this many messages at once, and earns another with each interval. */
#define DEVICE_ALLOWANCE 30
#define HOST_ALLOWANCE 200
#define INTERVAL_NS (60 * NS_PER_S)

struct ration {
	char device[TIMESYNC_NAME_SIZE];
	int64_t full_at_ns; /* when the allowance will be whole again */
	unsigned long dropped;
};

static pthread_mutex_t rations_lock = PTHREAD_MUTEX_INITIALIZER;
static struct ration host_ration;
static struct ration device_rations[256];
/* Shared by devices that find no free row, so that many names cannot make a flood either. */
static struct ration overflow_ration;

static struct ration *find_ration(const char *device, int64_t now_ns)
{
	struct ration *idle = NULL;

	if (!device)
		return &host_ration;
	for (size_t i = 0; i < ARRAY_SIZE(device_rations); i++) {
		struct ration *ration = &device_rations[i];

		if (strncmp(ration->device, device, sizeof(ration->device) - 1) == 0)
			return ration;
		if (!idle && ration->full_at_ns <= now_ns)
			idle = ration;
	}
	if (!idle)
		return &overflow_ration;
	*idle = (struct ration){ 0 };
	SET_TEXT(idle->device, "%s", device);
	return idle;
}

/* Whether a message may go out. @note gets what the reader must know about the ones that do not. */
static bool admit(const char *device, char *note, size_t note_size)
{
	int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	int64_t limit_ns = now_ns + (device ? DEVICE_ALLOWANCE : HOST_ALLOWANCE) * INTERVAL_NS;
	struct ration *ration;
	int64_t full_at_ns;

	pthread_mutex_lock(&rations_lock);
	ration = find_ration(device, now_ns);
	full_at_ns = MAX(ration->full_at_ns, now_ns) + INTERVAL_NS;
	if (full_at_ns > limit_ns) {
		ration->dropped++;
	} else {
		if (ration->dropped > 0)
			snprintf(note, note_size, " (%lu messages left out)", ration->dropped);
		else if (full_at_ns + INTERVAL_NS > limit_ns)
			snprintf(note, note_size, " (too many messages: keeping one a minute)");
		ration->dropped = 0;
		ration->full_at_ns = full_at_ns;
	}
	pthread_mutex_unlock(&rations_lock);
	return full_at_ns <= limit_ns;
}

/* @out has room for ESCAPED_SIZE(strlen(text) + 1). */
static void escape(char *out, const char *text)
{
	for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
		/* Terminals also obey U+0080 to U+009F. */
		if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] <= 0x9f)
			out += sprintf(out, "\\u%04x", *++at);
		else if (*at < ' ' || *at == 0x7f)
			out += sprintf(out, "\\x%02x", *at);
		else
			*out++ = (char)*at;
	}
	*out = '\0';
}

/* The variable alone proves nothing: a child of a service inherits it. */
static bool stderr_is_journal(void)
{
	const char *stream = getenv("JOURNAL_STREAM");
	struct stat status;
	char own[48];

	if (!stream || fstat(STDERR_FILENO, &status) < 0)
		return false;
	SET_TEXT(own, "%llu:%llu", (unsigned long long)status.st_dev,
		 (unsigned long long)status.st_ino);
	return strcmp(stream, own) == 0;
}

static void emit(int priority, const char *device, const char *text, const char *note)
{
	char name[TIMESYNC_NAME_SIZE], safe_name[ESCAPED_SIZE(TIMESYNC_NAME_SIZE)];
	char safe_text[ESCAPED_SIZE(MESSAGE_SIZE)];
	const char *colon = device ? ": " : "";

	SET_TEXT(name, "%s", device ? device : "");
	escape(safe_name, name);
	escape(safe_text, text);
	if (stderr_is_journal() &&
	    sd_journal_send("MESSAGE=%s%s%s%s", safe_name, colon, safe_text, note, "PRIORITY=%d",
			    priority, device ? "TIMESYNC_DEVICE=%s" : NULL, safe_name, NULL) >= 0)
		return;
	fprintf(stderr, "accel-timesyncd: %s%s%s%s\n", safe_name, colon, safe_text, note);
}

void log_message(int priority, const char *device, const char *format, ...)
{
	char text[MESSAGE_SIZE], note[64] = "";
	int saved_errno = errno;
	va_list values;

	va_start(values, format);
	vsnprintf(text, sizeof(text), format, values);
	va_end(values);
	if (admit(device, note, sizeof(note)))
		emit(priority, device, text, note);
	errno = saved_errno;
}
