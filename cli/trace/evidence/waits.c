/* Finds the last work that each wait covers: that whose launch had returned when it began. */
#include "scan.h"

void waits_add_deadline(struct device *device, const struct work *work, int64_t returned_ns,
			const struct process *waiter)
{
	/* Where ts and dur are each cut to whole microseconds, their sum may be one short. */
	bool is_coarse = process_is_coarse(waiter);

	*LIST_ADD(&device->deadlines) =
		(struct deadline){ work->start_ns, work->end_ns, returned_ns, work->track,
				   is_coarse ? NS_PER_US : 0 };
}

static int compare_records(const void *a, const void *b)
{
	return COMPARE(((const struct event_record *)a)->id, ((const struct event_record *)b)->id);
}

/* Returns whether it is known what the wait was for. */
static bool complete(const struct scan *scan, struct wait *wait)
{
	const __typeof__(scan->event_records) *records = &scan->event_records;
	size_t i;

	if (wait->target == WAIT_FOR_ONLY_DEVICE) {
		if (!wait->process->target || wait->process->has_several_targets)
			return false;
		wait->target = wait->process->target->index;
	}
	if (!wait->recording_call)
		return true;
	LIST_SEARCH(i, records, records->items[i].id < wait->recording_call);
	if (i == records->count || records->items[i].id != wait->recording_call)
		return false;
	wait->since_ns = MIN(wait->since_ns, records->items[i].start_ns);
	return true;
}

static int compare_waits(const void *a, const void *b)
{
	const struct wait *one = a, *other = b;

	return one->target != other->target ? COMPARE(one->target, other->target) :
					      COMPARE(one->since_ns, other->since_ns);
}

static void offer(struct wait *wait, const struct work *work)
{
	if (work && (!wait->last || work->end_ns > wait->last->end_ns))
		wait->last = work;
}

static void offer_to_first_wait(struct scan *scan, uint64_t target, const struct work *work)
{
	const struct wait key = { .target = target, .since_ns = work->submitted_ns };
	size_t i;

	LIST_SEARCH(i, &scan->waits, compare_waits(&scan->waits.items[i], &key) < 0);
	if (i < scan->waits.count && scan->waits.items[i].target == target)
		offer(&scan->waits.items[i], work);
}

/* The later work first, as that is the one to keep. */
static int compare_deadlines(const void *a, const void *b)
{
	const struct deadline *one = a, *other = b;

	return one->returned_ns != other->returned_ns ?
		       COMPARE(one->returned_ns, other->returned_ns) :
		       COMPARE(other->work_end_ns, one->work_end_ns);
}

static int compare_work_ends(const void *a, const void *b)
{
	return COMPARE(((const struct deadline *)a)->work_end_ns,
		       ((const struct deadline *)b)->work_end_ns);
}

/* One wait may be known in two ways. */
static void drop_repeats(struct device *device)
{
	size_t kept = 0;

	LIST_SORT(&device->deadlines, compare_deadlines);
	LIST_EACH(deadline, &device->deadlines) {
		if (!kept || deadline->returned_ns != device->deadlines.items[kept - 1].returned_ns)
			device->deadlines.items[kept++] = *deadline;
	}
	device->deadlines.count = kept;
	LIST_SORT(&device->deadlines, compare_work_ends);
}

void waits_resolve(struct scan *scan)
{
	struct evidence *evidence = scan->evidence;
	size_t kept = 0;

	LIST_SORT(&scan->event_records, compare_records);
	LIST_EACH(wait, &scan->waits) {
		if (complete(scan, wait))
			scan->waits.items[kept++] = *wait;
	}
	scan->waits.count = kept;
	LIST_SORT(&scan->waits, compare_waits);
	LIST_EACH(device, &evidence->devices) {
		LIST_EACH(work, &(*device)->works) {
			uint64_t stream = evidence_track(evidence, work->track)->stream;

			offer_to_first_wait(scan, (*device)->index, work);
			if (stream)
				offer_to_first_wait(scan, stream, work);
		}
	}
	LIST_EACH(wait, &scan->waits) {
		if (wait > scan->waits.items && wait[-1].target == wait->target)
			offer(wait, wait[-1].last);
		if (wait->last)
			waits_add_deadline(
				evidence_track(evidence, wait->last->track)->process->device,
				wait->last, wait->returned_ns, wait->process);
	}
	LIST_EACH(device, &evidence->devices)
		drop_repeats(*device);
}
