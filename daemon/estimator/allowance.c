#include "allowance.h"

#include <math.h>

#include "rate_bounds.h"

/* One shock is soon forgotten, but an oscillator that keeps surprising is not. */
#define FIRST_HALF_LIFE_S 60
#define MOST_DOUBLINGS 10 /* 17 hours */
#define ROOM_OVER_MISSES 8 /* so the bow, a quarter of the allowance, is twice any miss */

void allowance_configure(struct wander_allowance *allowance, uint32_t wander_ppb)
{
	double configured = MAX(wander_ppb, 1) / 1e9;

	if (configured != allowance->configured)
		*allowance =
			(struct wander_allowance){ .wander = configured, .configured = configured };
}

void allowance_raise(struct wander_allowance *allowance, double wander)
{
	if (wander <= allowance->wander)
		return;
	allowance->wander = wander;
	allowance->raises++;
}

void allowance_follow(struct wander_allowance *allowance, int64_t span_ns, double miss_ns)
{
	double half_life_s, sunk, needed;

	if (allowance->wander <= allowance->configured)
		return;
	half_life_s = FIRST_HALF_LIFE_S << MIN(allowance->raises - 1, MOST_DOUBLINGS);
	sunk = allowance->wander * exp2(-(double)span_ns / 1e9 / half_life_s);
	needed = ROOM_OVER_MISSES * miss_ns / (double)MAX(span_ns, 1);
	/* The bow grows with the square of a long span, and in a short one brackets make the
	 * misses. */
	if (needed > allowance->wander)
		needed = MAX(allowance->wander,
			     MIN(2 * miss_ns / wander_bow_ns(1, MAX(span_ns, NS_PER_S)),
				 OSCILLATOR_TOLERANCE));
	allowance->wander = MAX(MAX(sunk, needed), allowance->configured);
}
