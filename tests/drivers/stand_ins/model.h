/*
 * The device behind every stand-in. Its node is a plain file under $TIMESYNC_DEVICE_ROOT that holds
 * a struct model, which machine.py writes and changes. The counter is a known function of
 * CLOCK_MONOTONIC_RAW, so a test knows the truth.
 */
#pragma once

#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/util.h"

/* A stand-in is as strict as the real thing may be: a breach of the interface ends the process. */
#define REQUIRE(condition) ((condition) ? (void)0 : breach(#condition, __FILE__, __LINE__))

struct model {
	char kind[16];
	char variant[16];
	char fault[16];
	int64_t origin_ns; /* when the counter was 0 */
	int64_t hz; /* nominal */
	int64_t error_ppb;
	int64_t bus;
	int64_t reads;
};

__attribute__((noreturn)) static inline void breach(const char *text, const char *file, int line)
{
	(void)fprintf(stderr, "%s:%d: the stand-in requires %s\n", file, line, text);
	abort();
}

static inline bool is(const char *text, const char *word)
{
	return strcmp(text, word) == 0;
}

/* False if @fd is no model. One whose node was removed has the fault "unplugged". */
static inline bool model_read(int fd, struct model *model)
{
	struct stat file;

	if (fstat(fd, &file) < 0 || !S_ISREG(file.st_mode) || file.st_size != sizeof(*model) ||
	    pread(fd, model, sizeof(*model), 0) != sizeof(*model))
		return false;
	if (file.st_nlink == 0)
		SET_TEXT(model->fault, "unplugged");
	return true;
}

/* Opens /dev/@prefix@number. */
static inline int model_open(const char *prefix, unsigned int number, int flags)
{
	const char *root = getenv("TIMESYNC_DEVICE_ROOT");
	char path[PATH_MAX];

	REQUIRE(root);
	SET_TEXT(path, "%s/dev/%s%u", root, prefix, number);
	return open(path, flags | O_CLOEXEC);
}

static inline bool model_load(const char *prefix, unsigned int number, struct model *model)
{
	int fd = model_open(prefix, number, O_RDONLY);
	bool found = fd >= 0 && model_read(fd, model);

	if (fd >= 0)
		close(fd);
	return found;
}

static inline uint64_t model_ticks_at(const struct model *model, int64_t raw_ns)
{
	__int128 ticks = (__int128)(raw_ns - model->origin_ns) * model->hz;

	return (uint64_t)(ticks * (NS_PER_S + model->error_ppb) / NS_PER_S / NS_PER_S);
}

static inline uint64_t model_ticks(const struct model *model)
{
	return model_ticks_at(model, clock_ns(CLOCK_MONOTONIC_RAW));
}
