/*
 * The files that the daemon shares in its runtime directory: one page for each device, and its own
 * state. docs/formats.md describes them.
 *
 * The ring needs no lock. The writer fills the slot for position `end` and then raises `end`, so a
 * reader's copy is whole if `end` has not come round to its slot by the time the copy is done. A
 * writer that dies at any point leaves nothing half published.
 */
#pragma once

#include <stdatomic.h>
#include <string.h>

#include "epoch.h"
#include "lib/base/host_identity.h"

#define PAGE_MAGIC "TSYNCPAG"
#define STATE_MAGIC "TSYNCDMN"
#define PAGE_VERSION 1
#define PAGE_SUFFIX ".page"
#define STATE_FILE_NAME "state"
#define PAGE_HEADER_SIZE 4096
#define PAGE_EPOCHS 32

struct format_mark {
	char magic[8];
	uint32_t version;
};

struct daemon_state {
	struct format_mark format;
	uint32_t reserved;
	char boot_id[BOOT_ID_SIZE];
	uint64_t next_id; /* no ID from here up has been leased */
};

/* A calibration file or a store is read through a header like this too, with no ring. */
struct page {
	struct format_mark format;
	uint32_t capacity; /* of the ring: a power of two; once mapped, use page_capacity() */
	_Atomic uint64_t revision; /* changes after anything that could change an answer */
	_Atomic uint64_t end; /* the position after the newest knot */
	_Atomic uint64_t oldest; /* the first position that is kept anywhere */
	_Atomic uint64_t history_tag; /* changes when knots that were published are retracted */
	uint64_t ring_start; /* the ring has never held a position before this */
	_Atomic uint32_t withheld; /* the newest knot must not be extrapolated */
	uint32_t boot_tag;
	uint64_t boot_start; /* the first position of this boot */
	uint64_t lineage; /* in another lineage, an epoch's number may mean another stretch */
	uint64_t loss_position; /* the knots just before this one were lost; 0 if none were */
	_Atomic uint64_t info_generation; /* its low bit picks the valid one of info[] */
	struct timesync_device_info info[2];
	/* Where this lineage began, if that was after history that could not be read. */
	uint64_t first_position;
	uint64_t first_epoch;
	struct epoch_record epochs[PAGE_EPOCHS]; /* the newest, each at its number modulo this */
};

static_assert(sizeof(struct timesync_device_info) == 600, "the layout is part of the formats");
static_assert(sizeof(struct page) == 3360, "the layout is part of the formats");
static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the formats are little-endian");

static inline size_t page_size(uint32_t capacity)
{
	return PAGE_HEADER_SIZE + (size_t)capacity * sizeof(struct knot);
}

/* Whoever can write the file can change its header, so the capacity that was checked is kept in
 * private memory just before the mapping. */
static inline uint32_t page_capacity(const struct page *page)
{
	return *(const uint32_t *)((uintptr_t)page - sizeof(uint32_t));
}

static inline struct knot *page_slot(const struct page *page, uint64_t position)
{
	return (struct knot *)((char *)page + PAGE_HEADER_SIZE) +
	       (position & (page_capacity(page) - 1));
}

/* The first position that the ring holds whole while its end is @end. */
static inline uint64_t page_ring_first(const struct page *page, uint64_t end)
{
	if (!page_capacity(page))
		return end;
	return end - page->ring_start < page_capacity(page) ? page->ring_start :
							      end - page_capacity(page) + 1;
}

/* Call after reading a slot: whether the writer has left it alone. */
static inline bool page_slot_intact(const struct page *page, uint64_t position)
{
	/* Pairs with the release fence that the writer issues before it reuses a slot. */
	atomic_thread_fence(memory_order_acquire);
	return atomic_load_explicit(&page->end, memory_order_relaxed) - position <
	       page_capacity(page);
}

/* Whether nobody reads the device, as after the daemon has stopped. A change moves the revision. */
static inline bool page_says_absent(const struct page *page)
{
	return page->info[page->info_generation & 1].state == TIMESYNC_STATE_ABSENT;
}

/* Takes the ring out of this process's resident memory. It comes back as it is used. */
void page_trim(const struct page *page);

/* -ENOEXEC for another kind of file, -EPROTONOSUPPORT for a newer version. */
int format_check(const struct format_mark *format, const char *magic, uint32_t version);

/* Names become file names, so they are kept to letters, digits, '_', '-' and '.'. */
bool device_name_is_valid(const char *name);
void device_info_end_texts(struct timesync_device_info *info);

/* Maps and checks a page, with PROT_* @protection. It does not keep @fd. */
int page_map(int fd, int protection, struct page **out);
/* A page in private memory, all zero but for its capacity, which may be 0. NULL if there is none.
 */
struct page *page_new(uint32_t capacity);
void page_unmap(const struct page *page);
int page_read_info(const struct page *page, struct timesync_device_info *out);
/* A record in a page changes while others read it, so it is copied by whole words. The number, in
 * the first, comes last. */
static inline void page_copy_epoch(struct epoch_record *to, const struct epoch_record *from)
{
	typedef uint64_t __attribute__((may_alias)) word;

	for (size_t i = sizeof(*to) / sizeof(word); i-- > 0;)
		__atomic_store_n((word *)to + i,
				 __atomic_load_n((const word *)from + i, __ATOMIC_RELAXED),
				 __ATOMIC_RELEASE);
}

/* False if the page does not hold that epoch's record. */
bool page_read_epoch(const struct page *page, uint32_t epoch, struct epoch_record *out);

/* Calls @visit with the device name of each page in a directory, until it gives other than 0. */
int page_for_each(const char *runtime_dir, int (*visit)(void *context, const char *name),
		  void *context);
