/* Making and closing a struct timesync, and keeping it usable across fork(). */
#include "handle.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "connection.h"
#include "lib/base/small_file.h"
#include "lib/base/util.h"
#include "lib/format/runtime_dir.h"
#include "lib/timeline/knot_cache.h"

static pthread_mutex_t handles_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, timesync) handles = LIST_HEAD_INITIALIZER(handles);
static uint32_t last_serial;

static void lock_all(void)
{
	struct timesync *ts;

	pthread_mutex_lock(&handles_lock);
	LIST_FOREACH(ts, &handles, link) {
		pthread_mutex_lock(&ts->lock);
		pthread_mutex_lock(&ts->source.knot_cache_lock);
	}
}

static void unlock_all(void)
{
	struct timesync *ts;

	LIST_FOREACH(ts, &handles, link) {
		pthread_mutex_unlock(&ts->source.knot_cache_lock);
		pthread_mutex_unlock(&ts->lock);
	}
	pthread_mutex_unlock(&handles_lock);
}

/* A child may be in a time namespace that its parent made for it. */
static void follow_time_namespace(struct timesync *ts)
{
	struct time_offsets offsets = host_time_offsets();

	if (memcmp(&offsets, &ts->source.time_offsets, sizeof(offsets)) == 0)
		return;
	ts->source.time_offsets = offsets;
	timelines_forget_answers(ts);
}

static void init_conditions(struct timesync *ts)
{
	pthread_condattr_t steady;

	pthread_condattr_init(&steady);
	pthread_condattr_setclock(&steady, CLOCK_MONOTONIC);
	pthread_cond_init(&ts->connection_freed, &steady);
	pthread_cond_init(&ts->lease_answered, &steady);
	pthread_condattr_destroy(&steady);
}

/* The parent goes on using its connections and its leased IDs, so the child must not. */
static void start_afresh_in_child(void)
{
	struct timesync *ts;

	LIST_FOREACH(ts, &handles, link) {
		connection_close_idle(ts);
		memset(&ts->lease, 0, sizeof(ts->lease));
		ts->busy_connection_count = 0;
		init_conditions(ts);
		if (ts->runtime_dir)
			follow_time_namespace(ts);
	}
	unlock_all();
}

__attribute__((constructor)) static void watch_forks(void)
{
	pthread_atfork(lock_all, unlock_all, start_afresh_in_child);
}

int handle_new(const struct backend *backend, void *context, struct timesync **out)
{
	struct timesync *ts = calloc(1, sizeof(*ts));

	if (!ts)
		return -ENOMEM;
	ts->source = (struct timeline_source){ backend, context,
					       .knot_cache_slot_count = KNOT_CACHE_DEFAULT_SLOTS,
					       .knot_cache_lock = PTHREAD_MUTEX_INITIALIZER };
	pthread_mutex_init(&ts->lock, NULL);
	init_conditions(ts);

	pthread_mutex_lock(&handles_lock);
	ts->serial = ++last_serial;
	LIST_INSERT_HEAD(&handles, ts, link);
	pthread_mutex_unlock(&handles_lock);
	*out = ts;
	return 0;
}

void timesync_close(struct timesync *ts)
{
	if (!ts)
		return;
	pthread_mutex_lock(&handles_lock);
	LIST_REMOVE(ts, link);
	pthread_mutex_unlock(&handles_lock);

	if (ts->source.backend->close)
		ts->source.backend->close(ts->source.context);
	connection_close_idle(ts);
	knot_cache_free(&ts->source);
	timelines_free(ts);
	/* Its timelines were the end of this list. */
	if (ts->joined)
		ts->joined->timelines = NULL;
	timesync_close(ts->joined);
	pthread_cond_destroy(&ts->connection_freed);
	pthread_cond_destroy(&ts->lease_answered);
	pthread_mutex_destroy(&ts->lock);
	free(ts->runtime_dir);
	free(ts);
}

static int check_daemon_state(const char *runtime_dir)
{
	struct daemon_state state;
	char boot_id[BOOT_ID_SIZE];
	ssize_t size = read_bytes(&state, sizeof(state), "%s/%s", runtime_dir, STATE_FILE_NAME);
	int r;

	if (size < 0)
		return size == -ENOENT ? -ECONNREFUSED : (int)size;
	r = format_check(&state.format, STATE_MAGIC, PAGE_VERSION);
	if (r == -EPROTONOSUPPORT)
		return r;
	if (r < 0 || size != sizeof(state))
		return -ECONNREFUSED;
	/* A directory that is not on tmpfs may hold the pages of an earlier boot. */
	END_TEXT(state.boot_id);
	if (host_boot_id(boot_id) == 0 && state.boot_id[0] && strcmp(boot_id, state.boot_id) != 0)
		return -ECONNREFUSED;
	return 0;
}

int handle_open_pages(const char *runtime_dir, const struct backend *backend, void *context,
		      size_t knot_cache_slot_count, struct timesync **out)
{
	struct timesync *ts;
	int r = handle_new(backend, context, &ts);

	if (r < 0)
		return r;
	ts->source.is_live = true;
	ts->source.follow_new_page = timeline_follow_new_page;
	ts->source.knot_cache_slot_count = knot_cache_slot_count;
	/* The program may change its directory later. */
	ts->runtime_dir = runtime_dir[0] == '/' ? strdup(runtime_dir) : realpath(runtime_dir, NULL);
	if (ts->runtime_dir)
		r = check_daemon_state(ts->runtime_dir);
	else
		r = errno == ENOMEM ? -ENOMEM : -ECONNREFUSED;
	if (r == -ECONNREFUSED && ts->runtime_dir && handle_await_daemon(ts))
		r = check_daemon_state(ts->runtime_dir);
	if (r < 0) {
		timesync_close(ts);
		return r;
	}
	ts->source.time_offsets = host_time_offsets();
	*out = ts;
	return 0;
}

int timesync_connect(const char *runtime_dir, struct timesync **out)
{
	static const struct backend daemon_backend = { .call = connection_call };
	char default_dir[PATH_MAX];

	if (!runtime_dir) {
		runtime_dir_for_client(default_dir);
		runtime_dir = default_dir;
	}
	return handle_open_pages(runtime_dir, &daemon_backend, NULL, KNOT_CACHE_DEFAULT_SLOTS, out);
}

int handle_ask(struct timesync *ts, enum wire_type type, const void *request, size_t request_size,
	       void *reply, size_t reply_size)
{
	struct wire_call call = { type, request, request_size, reply, reply_size, 0 };
	int r = handle_call(ts, &call);

	return r == 0 && call.reply_size != reply_size ? -EPROTO : r;
}

bool handle_await_daemon(struct timesync *ts)
{
	struct timesync_host_info unused;

	return ts->runtime_dir && timesync_describe_host(ts, &unused) == 0;
}

int timesync_describe_host(struct timesync *ts, struct timesync_host_info *out)
{
	struct timesync_host_info info;
	int r = handle_ask(ts, WIRE_HOST, NULL, 0, &info, sizeof(info));

	if (r < 0)
		return r;
	END_TEXT(info.host_name);
	END_TEXT(info.boot_id);
	END_TEXT(info.store_problem);
	*out = info;
	return 0;
}
