/* Messages for the journal or standard error, rationed for each device. */
#include "log.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <string.h>

#include "service_manager.h"
#include "lib/base/rate_limit.h"
#include "lib/base/text.h"

#define MESSAGE_SIZE 1024

static const struct rate_limit device_limit = { .interval_ns = 60 * NS_PER_S, .burst = 30 };
static const struct rate_limit host_limit = { .interval_ns = 60 * NS_PER_S, .burst = 200 };

struct ration {
	char device[TIMESYNC_NAME_SIZE];
	struct token_bucket bucket;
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
		if (!idle && ration->bucket.full_at_ns <= now_ns)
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
	struct rate_limit limit = device ? device_limit : host_limit;
	struct ration *ration;
	bool is_admitted;

	pthread_mutex_lock(&rations_lock);
	ration = find_ration(device, now_ns);
	is_admitted = token_bucket_take(&ration->bucket, limit, now_ns);
	if (ration->dropped > 0)
		snprintf(note, note_size, " (%lu messages left out)", ration->dropped);
	else if (now_ns < token_bucket_ready_ns(&ration->bucket, limit))
		snprintf(note, note_size, " (too many messages: keeping one a minute)");
	ration->dropped = is_admitted ? 0 : ration->dropped + 1;
	pthread_mutex_unlock(&rations_lock);
	return is_admitted;
}

static void emit(int priority, const char *device, const char *text, const char *note)
{
	const char *safe_name = TEXT_SAFE(device ? device : "");
	char safe_text[TEXT_ESCAPED_SIZE(MESSAGE_SIZE)];
	char line[sizeof(safe_text) + 2 * TIMESYNC_TEXT_SIZE];

	text_escape(safe_text, text, strlen(text));
	SET_TEXT(line, "%s%s%s%s", safe_name, device ? ": " : "", safe_text, note);
	if (!service_manager_log(priority, device ? safe_name : NULL, line))
		fprintf(stderr, "accel-timesyncd: %s\n", line);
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
