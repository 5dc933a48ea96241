/*
 * A small file beside the store with each device's newest epoch. It is written whether or not the
 * store can be, so a daemon that has neither pages nor store still uses no epoch number and no
 * position twice, and knows which values earlier epochs may have shown.
 */
#pragma once

#include <limits.h>
#include <pthread.h>
#include <sys/stat.h>

#include "database.h"
#include "daemon/runtime/publisher.h"

struct epoch_file_entry {
	struct format_mark format;
	uint32_t reserved;
	uint64_t end_position; /* no knot from here on has been stored */
	struct epoch_record epoch;
	struct knot knot; /* a recent one */
	struct timesync_device_info info;
};

struct epoch_file {
	char path[PATH_MAX];
	bool is_saved;
	struct stat seen; /* the file, when it was last read or written */
	pthread_mutex_t lock; /* is held to change the entries, or to read them on another thread */
	size_t count;
	struct epoch_file_entry *entries;
};

void epoch_file_open(struct epoch_file *file, const char *store_path);
void epoch_file_close(struct epoch_file *file);

/* At start-up: completes the store's records of epochs, and takes in what the store knows and the
 * file does not. Returns the store's error. */
int epoch_file_note_store(struct epoch_file *file, struct store *store);
/* For the store's thread, before it stores any knots: note each page, and then save. A file that
 * was removed or replaced is written again. */
void epoch_file_note(struct epoch_file *file, const char *name, const struct page *page);
void epoch_file_save(struct epoch_file *file);

/* The highest number that a device may have used; 0 if none is known. */
uint32_t epoch_file_newest(struct epoch_file *file, const char *name);
/* For a device, named in @seed, that has no history within reach: carries on from any that it had.
 */
void epoch_file_seed(struct epoch_file *file, struct page_seed *seed);
/* For a page that is to be written again: passes over the epochs that it has missed. */
void epoch_file_catch_up(struct epoch_file *file, const char *name, struct page *page);
