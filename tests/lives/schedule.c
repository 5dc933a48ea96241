/* Makes up schedules. A failure prints its own, as the meaning of a seed changes with this file. */
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>

#include "life.h"
#include "lib/base/random.h"

#define PICK(...) \
	((const double[]){ __VA_ARGS__ })[below(ARRAY_SIZE(((const double[]){ __VA_ARGS__ })))]

static uint64_t random_state;
static char *text;

static uint64_t below(uint64_t limit)
{
	return random_below(&random_state, limit);
}

static double between(double least, double most)
{
	return least * pow(most / least, random_fraction(&random_state));
}

PRINTF_LIKE(1, 2) static void add(const char *format, ...)
{
	size_t length = strlen(text);
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(text + length, SCHEDULE_SIZE - length, format, arguments);
	va_end(arguments);
}

static void add_restart(void)
{
	switch (below(10)) {
	case 0:
		add("set %.4g; ", between(0.5, 3000));
		break;
	case 1:
		add("hz %g; ", PICK(32768, 1e6, 2e6, 19.2e6));
		break;
	case 2:
		add("bits %g; ", PICK(32, 48, 64));
		break;
	default:
		add("reset; ");
	}
}

/* Time in which nobody reads the counter, with up to two restarts. */
static void add_unwatched_time(void)
{
	double most_s = PICK(3, 30, 30, 300, 20000);

	add("wait %.4g; ", between(most_s / 100, most_s));
	for (uint64_t restarts = (uint64_t)PICK(0, 1, 1, 2); restarts; restarts--) {
		add_restart();
		add("wait %.4g; ", between(most_s / 100, most_s));
	}
	if (!below(10)) {
		add("step %.4g; ", PICK(-1, -1, 1) * between(most_s / 100, 4 * most_s));
		add("wait %.4g; ", between(most_s / 100, most_s));
	}
	if (!below(12))
		add("pause %.4g; ", between(most_s / 100, most_s));
	if (!below(8))
		add("ask; ");
}

/* A host with a bad battery comes up with the wrong time. */
static void add_reboot(void)
{
	double down_s = between(5, 2000);

	add("reboot %.4g; ", down_s);
	if (!below(5))
		add("step %.4g; ", -between(down_s / 10, 10 * down_s));
	if (below(4))
		add("reset; ");
}

static void add_outage(void)
{
	bool is_locked = !below(4);

	add(below(3) ? "stop; " : "kill; ");
	if (!below(3))
		add_reboot();
	else if (!below(3))
		add("lose-pages; ");
	if (!below(8))
		add("lose-store; ");
	if (!below(6))
		add("period %g; ", PICK(0.5, 1, 2));
	add_unwatched_time();
	add(is_locked ? "lock; start; " : "start; ");
}

static void add_event(void)
{
	switch (below(13)) {
	case 0:
	case 1:
	case 2:
		add_restart();
		break;
	case 3:
	case 4:
		add("release; ");
		add_unwatched_time();
		add("resume; ");
		break;
	case 5:
		add("max-age %.4g; ", between(4, 60));
		break;
	case 6:
		if (below(2))
			add("step %.4g; ", PICK(-1, 1) * between(0.002, 4000));
		else
			add("suspend %.4g; ", between(1, 4000));
		break;
	case 7:
		add("lock; ");
		break;
	case 8:
		add("pause %.4g; ", between(0.01, 15));
		break;
	default:
		add_outage();
	}
}

void schedule_generate(uint64_t seed, char schedule[SCHEDULE_SIZE])
{
	double bits;

	random_state = seed;
	text = schedule;
	text[0] = '\0';
	bits = PICK(64, 64, 64, 32, 32, 24);
	add("seed %" PRIu64 "; bits %g; hz %g; ", seed % 1000000, bits,
	    bits == 24 ? PICK(32768, 1e6) : PICK(1e6, 19.2e6, 50e6, 168e6));
	if (!below(4))
		add("pushed; ");
	if (!below(4))
		add("seconds; ");
	if (!below(4))
		add("set %.4g; ", between(10, 1e6));
	add_unwatched_time();
	add("start; wait %.4g; ", between(2, 25));
	for (uint64_t events = 2 + below(3); events; events--) {
		add_event();
		add("wait %.4g; %s%s", below(6) ? between(4, 25) : between(0.01, 4),
		    below(3) ? "" : "ask; ", below(3) && strstr(text, "lock") ? "unlock; " : "");
	}
	add("ask");
}
