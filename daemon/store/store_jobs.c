#include "store_jobs.h"

#include <errno.h>

#include "answer.h"
#include "store_thread_private.h"

int store_jobs_answer(struct store_thread *store_thread, struct store_job *job)
{
	struct writer *writer = &store_thread->writer;
	bool has_entries;

	if (job->call.type == WIRE_KNOTS)
		return reader_read_knots(&store_thread->reader, &job->call);
	pthread_mutex_lock(&store_thread->lock);
	has_entries = store_thread->entry_count > 0 || store_thread->has_spans ||
		      store_thread->commit_wanted;
	pthread_mutex_unlock(&store_thread->lock);
	if (has_entries && !writer->problem[0]) {
		store_thread_commit(store_thread, NULL, false);
		store_thread->reader.fetches_left = MOST_FETCHES_PER_JOB;
	}
	return store_answer(&writer->store, writer->reader, job->uid, &job->call);
}

int store_jobs_record_mark(struct store_thread *store_thread, struct store_job *job)
{
	struct entry entry = { .kind = ENTRY_MARK,
			       .mark = { *(const struct wire_mark *)job->call.request,
					 TIMESYNC_MARK_POINT, job->pid, job->uid } };
	int r;

	/* Waiting for a locked store once for each mark would hold up every other job. */
	if (store_thread->writer.problem[0])
		return -ENOSPC;
	memcpy(entry.device, entry.mark.mark.device, sizeof(entry.device));
	r = store_thread_commit(store_thread, &entry, false);
	return r == 0 && !writer_has_row(&store_thread->writer, entry.device) ? -ENOSPC : r;
}

int store_jobs_record_spans(struct store_thread *store_thread, struct store_job *job)
{
	int status = 0;
	struct entry entry = { .kind = ENTRY_SPANS,
			       .spans = { &job->call, job->uid, job->pid, &status } };
	int r = store_thread->writer.problem[0] ? -ENOSPC :
						  store_thread_commit(store_thread, &entry, false);

	return r < 0 ? r : status;
}

static int let_go(struct store_thread *store_thread, struct store_job *job)
{
	struct store_departure *departure = CONTAINER_OF(job, struct store_departure, job);
	struct watched_device *device = departure->device;
	int r = -ENOSPC;

	/* As for marks, a store that is failing is not tried once more for each. */
	if (!store_thread->writer.problem[0] || departure->has_aged_out) {
		device->is_leaving = true;
		r = store_thread_commit(store_thread, NULL, false);
		device->is_leaving = false;
	}
	if ((r < 0 || !device->stored.id) && !departure->has_aged_out)
		return -ENOSPC;
	writer_forget(&store_thread->writer, device);
	return 0;
}

void store_jobs_let_go(struct store_thread *store_thread, struct store_departure *departure)
{
	departure->job.run = let_go;
	store_thread_submit(store_thread, &departure->job);
}
