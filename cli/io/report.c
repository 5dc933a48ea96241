#include "report.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/base/text.h"

#define MAX_BAD_VALUES_SHOWN 100
#define MAX_VALUE_BYTES_SHOWN 60
#define PROGRESS_PERIOD_NS (250 * NS_PER_MS)

static const char *command;
static uint64_t bad_values;
static int64_t next_progress_ns;
static bool progress_shown;

void report_set_command(const char *name)
{
	command = name;
}

PRINTF_LIKE(2, 0) static void say(const char *prefix, const char *format, va_list arguments)
{
	char message[2048], safe[TEXT_ESCAPED_SIZE(sizeof(message))];

	vsnprintf(message, sizeof(message), format, arguments);
	report_end_progress();
	fprintf(stderr, "timesync: %s%s\n", prefix, text_escape(safe, message, strlen(message)));
}

int report_error(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	say("", format, arguments);
	va_end(arguments);
	return EXIT_FAILURE;
}

int report_usage(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	say("", format, arguments);
	va_end(arguments);
	fprintf(stderr, "See 'timesync %s%s--help'.\n", command ? command : "", command ? " " : "");
	return EXIT_USAGE;
}

void report_warning(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	say("warning: ", format, arguments);
	va_end(arguments);
}

void report_bad_value(const char *name, uint64_t line, const char *value, size_t length,
		      const char *cause)
{
	char safe[TEXT_ESCAPED_SIZE(MAX_VALUE_BYTES_SHOWN)];
	const char *cut = length > MAX_VALUE_BYTES_SHOWN ? "..." : "";

	if (++bad_values > MAX_BAD_VALUES_SHOWN)
		return;
	text_escape(safe, value, MIN(length, MAX_VALUE_BYTES_SHOWN));
	if (name)
		report_error("%s, line %" PRIu64 ": '%s%s': %s", name, line, safe, cut, cause);
	else
		report_error("'%s%s': %s", safe, cut, cause);
}

void report_progress(const char *name, uint64_t done_bytes, uint64_t total_bytes)
{
	int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	bool first = next_progress_ns == 0;

	if (now_ns < next_progress_ns)
		return;
	next_progress_ns = now_ns + PROGRESS_PERIOD_NS;
	if (first || !isatty(STDERR_FILENO))
		return;
	fprintf(stderr, "\r%.50s: %" PRIu64 " MB", TEXT_SAFE(name), done_bytes / 1000000);
	if (total_bytes >= done_bytes && total_bytes)
		fprintf(stderr, " (%" PRIu64 "%%)", 100 * done_bytes / total_bytes);
	progress_shown = true;
}

void report_end_progress(void)
{
	if (progress_shown)
		fputs("\r\033[K", stderr);
	progress_shown = false;
}

int report_finish(int status)
{
	report_end_progress();
	if (bad_values > MAX_BAD_VALUES_SHOWN)
		report_error("%" PRIu64 " values gave no time; the first %d are listed above",
			     bad_values, MAX_BAD_VALUES_SHOWN);
	return status == 0 && bad_values ? EXIT_FAILURE : status;
}

void *must_resize(void *items, size_t count, size_t item_size)
{
	items = reallocarray(items, MAX(count, 1), item_size);
	if (!items)
		exit(report_error("out of memory"));
	return items;
}

void *must_reserve(void *bytes, size_t size)
{
	const size_t large_page_bytes = 2 << 20;
	char *start = must_resize(bytes, size, 1);
	const size_t lead = large_page_bytes - (uintptr_t)start % large_page_bytes;

	/* Faulting in small pages would take as long as the work on them. */
	if (lead < size)
		(void)madvise(start + lead, size - lead, MADV_HUGEPAGE);
	return start;
}
