#include "allowance.h"

#include <math.h>

#include "lib/base/util.h"

/* One shock is soon forgotten, but an oscillator that keeps surprising is not. */
#define FIRST_HALF_LIFE_S 60
#define MOST_DOUBLINGS 10 /* 17 hours */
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

void allowance_follow(struct wander_allowance *allowance, int64_t span_ns, double needed,
		      bool is_crystal)
{
	double half_life_s, sunk;

	if (allowance->wander <= allowance->configured) {
		if (!is_crystal)
			allowance_raise(allowance, needed);
		return;
	}
	half_life_s = FIRST_HALF_LIFE_S << MIN(allowance->raises - 1, MOST_DOUBLINGS);
	sunk = allowance->wander * exp2(-(double)span_ns / 1e9 / half_life_s);
	allowance->wander = MAX(MAX(sunk, needed), allowance->configured);
}
