/* Copies timelines, whole or in part, into a calibration file. */
#include "export.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "span_export.h"
#include "lib/timeline/excerpt.h"
#include "lib/timeline/history.h"

struct export_job {
	struct file_writer *writer;
	int64_t from_ns;
	int64_t to_ns;
	bool is_one_job;
	bool has_store; /* false if only the pages are left of a daemon */
	size_t device_count;
	struct timeline *devices[FILE_MAX_DEVICES];
};

/* A knot on either side of the range is needed to settle the ticks at its edges. */
static int find_range(struct view *view, const struct export_job *job, uint64_t *first,
		      uint64_t *end)
{
	struct knot last;
	uint64_t unused;
	int r = 0;

	*first = view->oldest;
	*end = view->end;
	if (job->from_ns != INT64_MIN)
		r = history_find_time(view, job->from_ns, first, &unused);
	if (r == 0 && job->to_ns != INT64_MAX)
		r = history_find_time(view, job->to_ns + 1, &unused, end);
	if (*first == view->end || *end == view->oldest || *first > *end) {
		*first = *end;
		return r;
	}
	*first -= *first > view->oldest;
	*end += *end < view->end;
	/* Only the knot after any lost ones says how far the epoch before them may have gone. */
	while (r == 0 && *end < view->end && (r = view_get(view, *end - 1, &last)) == 0 &&
	       (last.flags & KNOT_FILLER))
		++*end;
	return r;
}

static int export_timeline(struct export_job *job, struct timeline *timeline)
{
	uint64_t first, end;
	struct view view;
	int r = timeline_open_view(timeline, &view);

	if (r == 0)
		r = find_range(&view, job, &first, &end);
	if (r != 0 || first == end)
		return r;
	if (job->device_count == FILE_MAX_DEVICES)
		return -E2BIG;
	job->devices[job->device_count++] = timeline;
	r = excerpt_write(job->writer, &view, first, end, job->is_one_job);
	return r == 0 && job->has_store ? span_export_events(job->writer, timeline, first, end) : r;
}

/* A device may be named twice, and by different names. */
static int is_wanted(struct timesync *ts, const struct timeline *timeline, const char *const *names,
		     size_t name_count)
{
	bool wanted = name_count == 0;

	for (size_t i = 0; i < name_count; i++) {
		struct timeline *named;
		int r = handle_find_timeline(ts, names[i], &named);

		if (r < 0)
			return r;
		wanted |= named == timeline;
	}
	return wanted;
}

static int export_devices(struct timesync *ts, struct export_job *job, const char *const *names,
			  size_t name_count)
{
	struct timeline *timeline;
	size_t count;
	int r = timesync_list_devices(ts, NULL, 0, &count);

	pthread_mutex_lock(&ts->lock);
	timeline = ts->timelines;
	pthread_mutex_unlock(&ts->lock);
	for (; r == 0 && timeline; timeline = timeline->next) {
		r = is_wanted(ts, timeline, names, name_count);
		if (r > 0)
			r = export_timeline(job, timeline);
	}
	return r == 0 && !job->device_count ? -ERANGE : r;
}

/* Pages outlive the daemon, so what they hold can be exported without it. */
static int describe_origin(struct timesync *ts, struct timesync_host_info *out, bool *has_store)
{
	struct timesync_host_info source = { .utc_error_ns = -1 };
	int r = timesync_describe_host(ts, &source);

	*has_store = r == 0;
	if (r == -ECONNREFUSED) {
		gethostname(source.host_name, sizeof(source.host_name) - 1);
		host_boot_id(source.boot_id);
		r = 0;
	}
	*out = (struct timesync_host_info){ .started_ns = clock_ns(CLOCK_REALTIME),
					    .utc_error_ns = source.utc_error_ns };
	memcpy(out->host_name, source.host_name, sizeof(out->host_name));
	memcpy(out->boot_id, source.boot_id, sizeof(out->boot_id));
	return r;
}

static int export_range(struct timesync *ts, int fd, const char *const *names, size_t name_count,
			int64_t from_ns, int64_t to_ns, bool is_one_job)
{
	struct timesync_host_info host;
	struct export_job *job;
	bool has_store;
	int r = from_ns <= to_ns ? describe_origin(ts, &host, &has_store) : -EINVAL;

	if (r < 0)
		return r;
	job = calloc(1, sizeof(*job));
	if (!job)
		return -ENOMEM;
	job->from_ns = from_ns;
	job->to_ns = to_ns;
	job->is_one_job = is_one_job;
	job->has_store = has_store;
	r = file_writer_new(fd, &host, &job->writer);
	if (r == 0)
		r = export_devices(ts, job, names, name_count);
	if (r == 0 && has_store)
		r = span_export_spans(job->writer, ts, job->devices, job->device_count, from_ns,
				      to_ns);
	if (r == 0)
		r = file_writer_finish(job->writer);
	file_writer_free(job->writer);
	free(job);
	return r;
}

int timesync_export(struct timesync *ts, int fd, const char *const *names, size_t name_count,
		    int64_t from_ns, int64_t to_ns)
{
	return export_range(ts, fd, names, name_count, from_ns, to_ns, false);
}

int export_job_stretch(struct timesync *ts, int fd, const char *const *names, size_t name_count,
		       int64_t from_ns, int64_t to_ns)
{
	return export_range(ts, fd, names, name_count, from_ns, to_ns, true);
}
