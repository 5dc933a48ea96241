#include "candidates.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "cli/io/format.h"
#include "lib/base/util.h"

/* A place this recent is what `--near now` is for. */
#define FRESH_NS (60 * NS_PER_S)

static char text[CANDIDATES_SHOWN * 256];

PRINTF_LIKE(1, 2) static void add(const char *format, ...)
{
	size_t length = strlen(text);
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(text + length, sizeof(text) - length, format, arguments);
	va_end(arguments);
}

/* A counter that wraps may show the value again in the same epoch, in a gap beside it. */
static bool is_alone_in_epoch(const struct timesync_candidate *candidates, size_t count,
			      size_t index)
{
	for (size_t i = 0; i < count; i++)
		if (i != index && candidates[i].epoch == candidates[index].epoch)
			return false;
	return true;
}

static void add_watched(const struct timesync_candidate *candidate, bool is_newest, bool is_alone)
{
	bool is_fresh = is_newest && candidate->last_ns > clock_ns(CLOCK_REALTIME) - FRESH_NS;

	if (candidate->count == 1 && !is_alone)
		add("%s in epoch %" PRIu32 " (--near TIME", ISO(candidate->first_ns),
		    candidate->epoch);
	else if (candidate->count == 1)
		add("%s (--epoch %" PRIu32, ISO(candidate->first_ns), candidate->epoch);
	else
		add("%" PRIu64 " times in epoch %" PRIu32 ", every %s from %s to %s (--near TIME",
		    candidate->count, candidate->epoch,
		    DURATION(((double)candidate->last_ns - (double)candidate->first_ns) /
			     (double)(candidate->count - 1)),
		    ISO(candidate->first_ns), ISO(candidate->last_ns));
	add(is_fresh ? ", or --near now)" : ")");
}

static void add_unseen(const struct timesync_candidate *candidate)
{
	if (candidate->first_ns == candidate->last_ns)
		add("about %s", ISO(candidate->first_ns));
	else if (candidate->first_ns == INT64_MIN)
		add("before %s", ISO(candidate->last_ns));
	else if (candidate->last_ns == INT64_MAX)
		add("after %s", ISO(candidate->first_ns));
	else
		add("between %s and %s%s", ISO(candidate->first_ns), ISO(candidate->last_ns),
		    candidate->last_ns < candidate->first_ns ? " (the clock was set back)" : "");
	add(candidate->kind == TIMESYNC_CANDIDATE_GONE ? ", in history that is not kept" :
							 ", when the counter was not watched");
	if (candidate->epoch)
		add(" (epoch %" PRIu32 ")", candidate->epoch);
}

const char *candidates_explain(const struct timesync_candidate *candidates, size_t count,
			       const struct timesync_query *query, const char *remedy)
{
	bool has_near = query->flags & (TIMESYNC_NEAR | TIMESYNC_NEAR_NOW);

	text[0] = '\0';
	add("ambiguous: it fits ");
	for (size_t i = 0; i < MIN(count, CANDIDATES_SHOWN); i++) {
		add("%s", i ? "; or " : "");
		if (candidates[i].kind == TIMESYNC_CANDIDATE_WATCHED)
			add_watched(&candidates[i], i == 0 && !has_near,
				    is_alone_in_epoch(candidates, MIN(count, CANDIDATES_SHOWN), i));
		else
			add_unseen(&candidates[i]);
	}
	if (count > CANDIDATES_SHOWN)
		add("; or %zu earlier places", count - CANDIDATES_SHOWN);
	if (!count)
		add("more than one place");
	add("%s", remedy   ? remedy :
		  has_near ? "; --near does not tell them apart" :
			     "; --near TIME picks the place nearest to a time");
	return text;
}
