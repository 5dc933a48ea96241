/* The runtime directory: owning it, listening in it, and making its files. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "drivers/common/spec.h"
#include "lib/format/page.h"

struct runtime {
	char path[PATH_MAX];
	int directory;
	int lock; /* held for as long as the daemon runs */
	int listener;
	struct timesync_host_info host; /* the fields that never change */
	uint32_t boot_tag;
	struct time_offsets time_offsets;
	ino_t state_inode;
	struct daemon_state *state;
	uint64_t first_id;
	int64_t started_monotonic_ns;
};

/* Fails if another daemon has the directory. Takes systemd's socket if it passed one. */
int runtime_open(struct runtime *runtime, const char *path, struct problem *problem);
/* Publishes the state file, from when clients may connect. No ID will be below @least_id. */
int runtime_publish(struct runtime *runtime, uint64_t least_id, struct problem *problem);
void runtime_close(struct runtime *runtime);

/* Root, or the daemon's own user. */
bool runtime_is_operator(uint32_t uid);

/* Whether the state file is still where clients look for it. */
bool runtime_is_intact(const struct runtime *runtime);

/* Replaces a file in one step with @size bytes that begin with @start. Returns its descriptor. */
int runtime_create_file(const struct runtime *runtime, const char *name, const void *start,
			size_t start_size, size_t size);
