#include "id_stock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/random.h>
#include <unistd.h>

#include "drawn_ids.h"
#include "daemon/base/log.h"
#include "lib/base/random.h"
#include "lib/format/wire.h"

/* At this rate they stay below the drawn IDs until 2088. */
#define IDS_PER_NS UINT64_C(4)
#define ID_EPOCH_NS (INT64_C(1767225600) * NS_PER_S)
#define LATEST_AGE_NS ((FIRST_DRAWN_ID - FIRST_DRAWN_ID / 64) / (int64_t)IDS_PER_NS)
/* A claim is from 2 ms to 67 ms long, and other daemons' claims must wait for its end. */
#define LEAST_CLAIM (UINT64_C(1) << 23)
#define MOST_CLAIM WIRE_MAX_LEASE
/* Any user can lock any range, and must not be able to hold up the IDs by that. */
#define LONGEST_QUEUE (NS_PER_S * IDS_PER_NS)
#define MOST_LOCK_TRIES 256
/* Old locks guard against a small step back of the clock. */
#define LOCKS_KEPT (600 * NS_PER_S * IDS_PER_NS)
/* A busy client would use up its ration of requests on smaller leases. */
#define LEAST_SHARE (UINT64_C(1) << 16)

/* It follows the wall clock forwards, as every other daemon's does, but never back. */
static uint64_t present_id(struct id_stock *stock)
{
	/* In this order, a pause between the two cannot set it ahead. */
	int64_t age_ns = clock_ns(CLOCK_REALTIME) - ID_EPOCH_NS;
	int64_t monotonic_ns = clock_ns(CLOCK_MONOTONIC);

	stock->known_id += (uint64_t)(monotonic_ns - stock->known_monotonic_ns) * IDS_PER_NS;
	stock->known_id =
		MAX(stock->known_id, (uint64_t)CLAMP(age_ns, 1, LATEST_AGE_NS) * IDS_PER_NS);
	stock->known_monotonic_ns = monotonic_ns;
	return stock->known_id;
}

/* Returns the ID at which it has locked @count, or 0 with errno set. */
static uint64_t lock_first_free(int locks, uint64_t first, uint64_t count)
{
	uint64_t last_try = first + LONGEST_QUEUE;

	for (int tries = 0; tries < MOST_LOCK_TRIES && first < last_try; tries++) {
		struct flock lock = { .l_type = F_WRLCK,
				      .l_start = (off_t)first,
				      .l_len = (off_t)count };

		if (fcntl(locks, F_OFD_SETLK, &lock) == 0)
			return first;
		if (errno != EAGAIN || fcntl(locks, F_OFD_GETLK, &lock) < 0)
			return 0;
		if (lock.l_type != F_UNLCK)
			first = lock.l_len ? (uint64_t)lock.l_start + (uint64_t)lock.l_len :
					     last_try;
	}
	errno = EBUSY;
	return 0;
}

static void claim(struct id_stock *stock, uint64_t count)
{
	struct id_range *last = stock->range_count ? &stock->ranges[stock->range_count - 1] : NULL;
	uint64_t now = present_id(stock), wanted = MAX(now, last ? last->end : 0);
	uint64_t first = lock_first_free(stock->locks, wanted, count);
	struct id_range range = { .first = MAX(first, wanted),
				  .end = MAX(first, wanted) + count,
				  .is_locked = first != 0 };

	if (!first && !stock->has_warned)
		log_message(
			LOG_NOTICE, NULL,
			"cannot lock IDs (%s), so they count on from a random start while that lasts",
			strerror(errno));
	stock->has_warned |= !first;
	if (now > LOCKS_KEPT)
		fcntl(stock->locks, F_OFD_SETLK,
		      &(struct flock){ .l_type = F_UNLCK, .l_len = (off_t)(now - LOCKS_KEPT) });
	/* Those whose moment came before the lock may be another's. */
	now = present_id(stock);
	range.first = MAX(range.first, now);
	if (last && last->end == range.first && last->is_locked == range.is_locked)
		last->end = range.end;
	else if (range.first < range.end)
		stock->ranges[stock->range_count++] = range;
}

static uint64_t count_before(const struct id_stock *stock, uint64_t limit)
{
	uint64_t count = 0;

	for (const struct id_range *range = stock->ranges;
	     range < stock->ranges + stock->range_count; range++)
		count += CLAMP(limit, range->first, range->end) - range->first;
	return count;
}

/* The more that has been leased, the more is kept in stock. */
static void restock(struct id_stock *stock)
{
	uint64_t count = CLAMP(4 * stock->leased_count, LEAST_CLAIM, MOST_CLAIM);

	if (stock->range_count < ID_STOCK_RANGES && count_before(stock, UINT64_MAX) < 2 * count)
		claim(stock, count);
}

/* From the lower half, which leaves years of room at the fastest pace. */
static uint64_t draw_first_id(void)
{
	uint64_t seed;

	/* Early in a boot the kernel may have none yet, and the daemon must not wait. */
	if (getrandom(&seed, sizeof(seed), GRND_NONBLOCK) < 0)
		seed = (uint64_t)clock_ns(CLOCK_REALTIME) ^ (uint64_t)getpid() << 40;
	return FIRST_DRAWN_ID + random_below(&seed, (INT64_MAX - FIRST_DRAWN_ID) / 2);
}

void id_stock_open(struct id_stock *stock, const struct runtime *runtime)
{
	/* The kernel gives every eventfd one and the same inode, whatever its user or container, so
	 * locks on it hold for the whole host and need no file. */
	*stock = (struct id_stock){ .state = runtime->state,
				    .locks = eventfd(0, EFD_CLOEXEC),
				    .next_drawn_id = draw_first_id(),
				    .known_id = runtime->first_id,
				    .known_monotonic_ns = clock_ns(CLOCK_MONOTONIC) };
	while (!stock->range_count)
		claim(stock, LEAST_CLAIM);
	for (uint64_t now; (now = present_id(stock)) < stock->ranges[0].end;) {
		struct timespec pause =
			timespec_from_ns((int64_t)((stock->ranges[0].end - now) / IDS_PER_NS));

		nanosleep(&pause, NULL);
	}
}

void id_stock_close(struct id_stock *stock)
{
	if (stock->state)
		close(stock->locks);
}

int id_stock_lease(struct id_stock *stock, uint64_t wanted, struct timesync_lease *out)
{
	struct id_range *range = stock->ranges;
	/* So that a greedy user leaves others some. */
	uint64_t share = count_before(stock, present_id(stock)) / 4;

	wanted = CLAMP(wanted, 1, WIRE_MAX_LEASE);
	out->first_id = range->is_locked ? range->first : stock->next_drawn_id;
	out->count = share < MIN(wanted, LEAST_SHARE) ?
			     0 :
			     MIN(MIN(wanted, share), range->end - range->first);
	if (out->count) {
		stock->state->next_id = range->first += out->count;
		if (!range->is_locked)
			stock->next_drawn_id += out->count;
		stock->leased_count = MIN(stock->leased_count + out->count, MOST_CLAIM);
		if (range->first == range->end)
			memmove(range, range + 1, --stock->range_count * sizeof(*range));
	}
	restock(stock);
	return out->count ? 0 : -EAGAIN;
}
