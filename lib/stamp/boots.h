/*
 * Finds the first and the last place of a stamp between two points of a device's life. A point is
 * a boot and its extended ticks. Epoch N is boot 2N, and all the boots that nobody saw between it
 * and the next epoch are boot 2N + 1, in which ticks have no order.
 */
#pragma once

#include "place.h"
#include "lib/client/cached.h"

#define LAST_POINT (~(uint128_t)0 >> 1)

static inline uint64_t boot_of_epoch(uint32_t epoch)
{
	return 2 * (uint64_t)epoch;
}

static inline bool boot_is_unseen(uint64_t boot)
{
	return boot % 2;
}

static inline uint128_t boot_point(uint64_t boot, int128_t ticks)
{
	return (uint128_t)boot << 64 | (uint64_t)CLAMP(ticks, 0, UINT64_MAX);
}

static inline uint64_t point_boot(uint128_t point)
{
	return (uint64_t)(point >> 64);
}

static inline uint128_t point_after(uint128_t point, int128_t ticks)
{
	return boot_point(point_boot(point), (uint64_t)point + ticks);
}

struct quanta_range {
	int128_t least, most;
};

#define NO_QUANTA ((struct quanta_range){ 1, 0 })
#define ALL_QUANTA ((struct quanta_range){ -(int128_t)LAST_POINT, (int128_t)LAST_POINT })

static inline bool range_holds(const struct quanta_range *range, int128_t quanta)
{
	return quanta >= range->least && quanta <= range->most;
}

struct boot_search {
	uint128_t from, until;
	bool until_is_time; /* later boots count too, up to when @until would have been reached */
	bool misses_no_boot; /* so none went unread, and only the next one counts by that time */
	/* The last stamp of the run, or NULL. If that is too large for a boot that went unread
	 * just before a place, the place gets a wider bound and no rival. */
	const int128_t *run_end;
	bool outlasts_unread; /* it is taken to be too large */
};

/* Ticks below @end_ticks may be from such a boot, which began up to @lead_ns earlier. */
struct unread_boot {
	uint64_t end_ticks;
	uint64_t first_read_ticks; /* of the boot after it */
	int64_t lead_ns;
};

struct boot_fit {
	uint128_t first, last;
	struct stamp_place place; /* the first; stamp_move() gives it its line */
	struct quanta_range no_rival; /* stamps that fit no boot after that of @last either */
	uint64_t key; /* of the history that was searched */
	struct unread_boot unread;
};

/* It changes whenever a search may find more, as a live device's history grows. */
static inline uint64_t boots_key(const struct stamp_source *source)
{
	static const struct timesync_query anywhere = { .flags = TIMESYNC_ANY_EPOCH };

	return lookup_for(source->device, &anywhere, FOR_TIMES).key;
}

/* -ERANGE if there is no place, with @out's no_rival and key set. */
int boots_find(const struct stamp_source *source, int128_t quanta, const struct boot_search *search,
	       struct boot_fit *out);
