#include "store_file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "answer.h"
#include "timelines.h"
#include "lib/base/small_file.h"

struct store_file {
	struct store store;
	pthread_mutex_t lock; /* recursive: finding marks converts them, which asks for knots */
	unsigned int depth;
};

static int answer(struct timesync *ts, struct wire_call *call)
{
	struct store_file *file = ts->source.context;
	int store_error, r;

	pthread_mutex_lock(&file->lock);
	file->depth++;
	r = store_answer(&file->store, ts, 0, call);
	store_error = --file->depth ? file->store.error : store_finish(&file->store);
	pthread_mutex_unlock(&file->lock);
	return store_error ? store_error : r;
}

static void file_free(void *context)
{
	struct store_file *file = context;

	store_close(&file->store);
	free(file);
}

static int add_devices(struct store *store, struct timesync *ts)
{
	struct stored_device stored = { 0 };
	int store_error, r = 0;

	while (r == 0 && store_next_device(store, &stored)) {
		/* Later ticks may be settled in the page, and must get no other time from here. */
		stored.device.withheld = true;
		r = handle_add_recorded_device(ts, &stored.device);
	}
	store_error = store_finish(store);
	return store_error ? store_error : r;
}

/* SQLite says "damaged" both of a store that is and of a file that never was one. Only for a file
 * that it could not open: closing a database behind its back drops the process's locks on it. */
static int check_magic(const char *path)
{
	static const char magic[] = "SQLite format 3";
	char start[sizeof(magic)];
	ssize_t size = read_bytes(start, sizeof(start), "%s", path);

	if (size < 0)
		return (int)size;
	return size == sizeof(start) && memcmp(start, magic, sizeof(start)) == 0 ? 0 : -ENOEXEC;
}

int store_file_open(const char *path, struct timesync **out)
{
	static const struct backend store_backend = { .call = answer, .close = file_free };
	struct store_file *file;
	struct timesync *ts;
	int r, cause;

	file = calloc(1, sizeof(*file));
	if (!file)
		return -ENOMEM;
	file->lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
	r = store_open(&file->store, path, false);
	if (r < 0 && (cause = check_magic(path)) < 0)
		r = cause;
	if (r == 0)
		r = handle_new(&store_backend, file, &ts);
	if (r != 0) {
		file_free(file);
		return r;
	}
	r = add_devices(&file->store, ts);
	if (r == 0)
		*out = ts;
	else
		timesync_close(ts);
	return r;
}
