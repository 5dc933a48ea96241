/* Writes a device's page. One thread at a time may do so; page.h says why readers are safe. */
#pragma once

#include "runtime.h"
#include "lib/base/rate_limit.h"

/* Early resyncs that the store has not taken are rationed, so that the page can wait an hour. */
#define EXTRA_RESYNCS ((struct rate_limit){ .interval_ns = 1500 * NS_PER_MS, .burst = 2048 })

/* Call for each knot in turn, so that a quick run of them does not stay in resident memory. */
static inline void publisher_trim_at(const struct page *page, uint64_t position)
{
	if (position % 256 == 255)
		page_trim(page);
}

/* Where a new page carries on from. All zero but the info for a new device. */
struct page_seed {
	struct timesync_device_info info;
	uint64_t lineage;
	uint64_t history_tag;
	uint64_t oldest;
	uint64_t boot_start;
	uint64_t end;
	struct knot newest;
	struct epoch_record epoch; /* that knot's, if it is known */
	bool may_have_lost_knots;
};

int publisher_create(const struct runtime *runtime, const struct page_seed *seed, int64_t period_ns,
		     struct page **out);
/* Takes over the page that an earlier daemon left in this boot. */
int publisher_adopt(const struct runtime *runtime, const char *name, struct page **out);
bool publisher_holds_an_hour(const struct page *page, int64_t period_ns);
/* Replaces an adopted page that was made for a longer period. Without room it stays as it is. */
void publisher_enlarge(const struct runtime *runtime, const char *name, int64_t period_ns,
		       struct page **page);
/*
 * Replaces a page of another history than the store's with one that carries on from @seed. Its
 * knots since the seed's are added, in epochs above its own and above @taken_epoch. @old stays
 * mapped.
 */
int publisher_renumber(const struct runtime *runtime, const struct page_seed *seed,
		       uint32_t taken_epoch, int64_t period_ns, const struct page *old,
		       struct page **out);
void publisher_remove(const struct runtime *runtime, const char *name);

/* NULL if the device has no knot. */
const struct knot *publisher_newest(const struct page *page);
/* Whether the newest epoch has another nominal rate, and so must end. */
bool publisher_has_other_rate(const struct page *page, double nominal_hz, bool is_exact);
/* For an epoch whose first knot this page never had. */
void publisher_record_epoch(struct page *page, const struct epoch_record *record);
/* A knot that begins an epoch gives it the rate and step that were last described. */
void publisher_append(struct page *page, const struct knot *knot);
void publisher_retract(struct page *page, size_t count);
void publisher_withhold(struct page *page, bool withheld);
void publisher_describe(struct page *page, const struct timesync_device_info *info);
