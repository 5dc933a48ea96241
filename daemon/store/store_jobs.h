/* The requests that need SQLite, as jobs for the store thread. */
#pragma once

#include "store_thread.h"

/* A job that commits a pushed device's last knots, removes its page, and frees @device. It fails,
 * and keeps the device, if knots that have not aged out cannot be committed. */
struct store_departure {
	struct store_job job;
	struct watched_device *device;
	bool has_aged_out;
};

/* No other thread may use the device, or its timeline in the reader, until the letter arrives. */
void store_jobs_let_go(struct store_thread *store_thread, struct store_departure *departure);

/* For a job's run(). */
int store_jobs_answer(struct store_thread *store_thread, struct store_job *job);
int store_jobs_record_spans(struct store_thread *store_thread, struct store_job *job);
int store_jobs_record_mark(struct store_thread *store_thread, struct store_job *job);
