/*
 * Pairs the ends of flows, which share a category, a scope and an ID. Among those the first start
 * goes with the first finish and so on, and a step goes with the flow that began last.
 */
#include "scan.h"

#include <inttypes.h>

#define BOUND_CATEGORY "(bind_id)"
#define INDEX_STRIDE 8
#define MAX_EQUAL_STARTS 256

struct flow_end {
	uint64_t key;
	int64_t ns;
	uint64_t id; /* from evidence_id() */
	uint32_t name, track, line,
		long_id; /* the last is where an arrow's head keeps a hashed ID */
	uint32_t category;
	uint8_t role;
	bool is_paired;
};

struct flow {
	struct flow_end *ends[FLOW_ROLE_COUNT];
};

/* Of a device's works as they were before flows added more. Unlike them, it stays in the cache. */
struct work_index {
	size_t work_count;
	LIST(int64_t) starts_ns; /* of every INDEX_STRIDE'th */
};

struct pairing {
	struct scan *scan;
	LIST(struct flow_end *) ends;
	LIST(struct flow) flows;
	struct work_index *indexes; /* by device */
};

void flows_start(struct scan *scan)
{
	join_start(&scan->flow_ends, sizeof(struct flow_end));
	scan->long_ids.item_size = FLOW_ID_SHOWN_BYTES;
	scan->evidence->categories.value_size = sizeof(struct flow_category);
}

static uint32_t number_category(struct scan *scan, const char *name, size_t length)
{
	struct flow_category *category = trace_table_get(&scan->evidence->categories, name, length);

	if (category->number == 0) {
		*LIST_ADD(&scan->categories) = category;
		category->number = (uint32_t)scan->categories.count;
		category->meaning = scan->meaning;
	}
	return category->number;
}

/* Spans that are joined by bind_id need not share a category or a name. */
void flows_note(struct scan *scan, enum flow_role role, bool is_bound)
{
	const struct byte_buffer *fields = scan->event->fields, *scope = &fields[TRACE_SCOPE];
	const struct byte_buffer *category = &fields[TRACE_CATEGORY], *name = &fields[TRACE_NAME];
	bool is_local = !is_bound && fields[TRACE_LOCAL_ID].length;
	const struct byte_buffer *id = &fields[is_bound ? TRACE_BIND_ID :
					       is_local ? TRACE_LOCAL_ID :
							  TRACE_ID];
	struct process *process = scan->track->process;
	struct flow_end end = {
		.ns = scan->start_ns,
		.id = evidence_id(id),
		.name = is_bound ? 0 : (uint32_t)trace_hash(0, name->bytes, name->length),
		.track = scan->track->index,
		.line = (uint32_t)trace_reader_line(scan->reader),
		.long_id = (uint32_t)scan->long_ids.count,
		.category = is_bound ?
				    number_category(scan, BOUND_CATEGORY, strlen(BOUND_CATEGORY)) :
				    number_category(scan, category->bytes, category->length),
		.role = (uint8_t)role,
	};
	const uint64_t key[] = { end.id, (uint64_t)end.category << 32 |
						 (is_local ? process->index + 1 : 0) };

	end.key = trace_hash(scope->length && !is_bound ? evidence_id(scope) : 0, (const char *)key,
			     sizeof(key));
	if (end.id & EVIDENCE_HASHED_ID && role != FLOW_START) {
		char *text = memset(spool_add(&scan->long_ids), 0, FLOW_ID_SHOWN_BYTES);

		if (id->length)
			memcpy(text, id->bytes, MIN(id->length, FLOW_ID_SHOWN_BYTES - 1));
	}
	*(role == FLOW_START ? &process->flow_starts : &process->flow_ends) += 1;
	*(struct flow_end *)join_add(&scan->flow_ends, end.key) = end;
}

/* The work that starts where the flow ends. It is added if no correlation ID has shown it. */
static struct work *work_at(struct pairing *pairing, struct device *device,
			    const struct flow_end *end)
{
	const struct work_index *index = &pairing->indexes[device->index];
	struct work *works = device->works.items, *work;
	size_t i;

	LIST_SEARCH(i, &index->starts_ns, index->starts_ns.items[i] < end->ns);
	i = i ? (i - 1) * INDEX_STRIDE : 0;
	/* With no branch on them, these loads from memory all run at once. */
	for (size_t at = i, last = MIN(i + INDEX_STRIDE, index->work_count); at < last; at++)
		i += works[at].start_ns < end->ns;
	/* Very many with one start would be no real trace, and a work too many does no harm. */
	for (size_t last = MIN(i + MAX_EQUAL_STARTS, index->work_count);
	     i < last && works[i].start_ns == end->ns; i++) {
		if (works[i].track == end->track)
			return &works[i];
	}
	work = LIST_ADD(&device->works);
	*work = (struct work){ end->ns, end->ns, UNKNOWN_EARLY, UNKNOWN_LATE, end->track };
	return work;
}

/* Returns whether the arrow joins a device and its host. */
static bool bound_device(struct pairing *pairing, const struct flow_end *from,
			 const struct flow_end *to, uint32_t meaning)
{
	const struct evidence *evidence = pairing->scan->evidence;
	const struct track *source = evidence_track(evidence, from->track);
	const struct track *target = evidence_track(evidence, to->track);
	struct device *left = evidence_flow_device(evidence, source, from->id);
	struct device *reached = evidence_flow_device(evidence, target, to->id);

	if (reached && !left) {
		struct work *work = work_at(pairing, reached, to);

		work->caused_ns = MAX(work->caused_ns, from->ns);
		if (meaning & SUBMITS &&
		    (work->submitted_ns == UNKNOWN_LATE || work->submitted_ns < from->ns))
			work->submitted_ns = from->ns;
		process_note_target(source->process, reached);
	} else if (left && !reached && from->ns) {
		*LIST_ADD(&left->deadlines) =
			(struct deadline){ from->ns, from->ns, to->ns, from->track, 0 };
	}
	return !left != !reached;
}

/* Returns how far the arrow runs backward, which is below 0 if it runs forward. */
static int64_t judge_arrow(struct pairing *pairing, const struct flow_end *from,
			   const struct flow_end *to, uint32_t meaning)
{
	struct evidence *evidence = pairing->scan->evidence;
	struct process *source = evidence_track(evidence, from->track)->process;
	struct process *target = evidence_track(evidence, to->track)->process;
	int64_t length_ns = to->ns - from->ns;
	bool bounds_device = bound_device(pairing, from, to, meaning);

	target->early_ns = MAX(target->early_ns, -length_ns);
	if (source != target)
		source->room_ns = MIN(source->room_ns, length_ns);
	/* A wait's record lies in a device's pid, with the very time of its call. */
	if (length_ns == 0 && source != target && (bounds_device || !target->device)) {
		evidence->flows.lengthless++;
		evidence->flows.clamped += !!(meaning & CLAMPS);
	}
	evidence->flows.beyond_repair += !bounds_device && length_ns < 0;
	return -length_ns;
}

static void note_worst(struct scan *scan, struct flow_category *category,
		       const struct flow_end *end, uint32_t line, int64_t backward_ns)
{
	/* Flows come in no order, so the line settles a tie. */
	if (backward_ns < category->worst_ns ||
	    (backward_ns == category->worst_ns && line >= category->worst_line))
		return;
	category->worst_ns = backward_ns;
	category->worst_line = line;
	if (end->id & EVIDENCE_HASHED_ID)
		memcpy(category->worst_id, spool_get(&scan->long_ids, end->long_id),
		       FLOW_ID_SHOWN_BYTES);
	else
		SET_TEXT(category->worst_id, "%" PRIu64, end->id);
}

static void judge(struct pairing *pairing, const struct flow *flow)
{
	static const enum flow_role arrows[][2] = { { FLOW_START, FLOW_FINISH },
						    { FLOW_START, FLOW_FIRST_STEP },
						    { FLOW_LAST_STEP, FLOW_FINISH } };
	struct flow_counts *counts = &pairing->scan->evidence->flows;
	struct flow_category *category = NULL;
	const struct flow_end *head = NULL;
	uint32_t line = 0;
	int64_t worst_ns = INT64_MIN;

	for (size_t i = 0; i < ARRAY_SIZE(arrows); i++) {
		const struct flow_end *from = flow->ends[arrows[i][0]],
				      *to = flow->ends[arrows[i][1]];
		int64_t backward_ns;

		if (!from || !to)
			continue;
		category = pairing->scan->categories.items[to->category - 1];
		if (to->ns == 0)
			continue;
		backward_ns = judge_arrow(pairing, from, to, category->meaning);
		head = to;
		line = MAX(line, MAX(from->line, to->line));
		worst_ns = MAX(worst_ns, backward_ns);
	}
	if (!head) {
		*(category ? &counts->untimed : &counts->unmatched) += 1;
		return;
	}
	category->flows++;
	category->backward_flows += worst_ns > 0;
	if (worst_ns > 0)
		note_worst(pairing->scan, category, head, line, worst_ns);
}

/* Of a flow's steps only the earliest and the latest matter. */
static void add_step(struct flow *flow, struct flow_end *step)
{
	struct flow_end **first = &flow->ends[FLOW_FIRST_STEP],
			**last = &flow->ends[FLOW_LAST_STEP];

	if (!*first || step->ns < (*first)->ns)
		*first = step;
	if (!*last || step->ns > (*last)->ns)
		*last = step;
}

/* Unless @is_final, what makes no whole flow is left unpaired. */
static void pair(struct pairing *pairing, struct flow_end **ends, size_t count, bool is_final)
{
	size_t seen[FLOW_ROLE_COUNT] = { 0 };

	pairing->flows.count = 0;
	for (size_t i = 0; i < count; i++) {
		struct flow_end *end = ends[i];
		bool is_step = end->role == FLOW_FIRST_STEP;
		size_t index = is_step ? MAX(pairing->flows.count, 1) - 1 : seen[end->role]++;

		if (index == pairing->flows.count)
			*LIST_ADD(&pairing->flows) = (struct flow){ 0 };
		if (is_step)
			add_step(&pairing->flows.items[index], end);
		else
			pairing->flows.items[index].ends[end->role] = end;
		end->is_paired = true;
	}
	LIST_EACH(flow, &pairing->flows) {
		if (is_final || (flow->ends[FLOW_START] && flow->ends[FLOW_FINISH])) {
			judge(pairing, flow);
			continue;
		}
		for (size_t role = 0; role < FLOW_ROLE_COUNT; role++) {
			if (flow->ends[role])
				flow->ends[role]->is_paired = false;
		}
	}
}

static int compare_names(const void *a, const void *b)
{
	const struct flow_end *one = *(struct flow_end *const *)a;
	const struct flow_end *other = *(struct flow_end *const *)b;

	return one->name != other->name ? COMPARE(one->name, other->name) : COMPARE(one, other);
}

/* Perfetto pairs ends only under one name, but Chrome also pairs the rest. */
static void take_ends(void *context, void *records, size_t count)
{
	struct pairing *pairing = context;
	struct flow_end *ends = records;
	bool has_one_name = true;

	pairing->ends.count = 0;
	for (size_t i = 0; i < count; i++) {
		*LIST_ADD(&pairing->ends) = &ends[i];
		has_one_name &= ends[i].name == ends->name;
	}
	if (!has_one_name) {
		struct flow_end **by_name = pairing->ends.items;

		LIST_SORT(&pairing->ends, compare_names);
		for (size_t first = 0, next = 0; first < count; first = next) {
			while (next < count && by_name[next]->name == by_name[first]->name)
				next++;
			pair(pairing, by_name + first, next - first, false);
		}
		pairing->ends.count = 0;
		for (size_t i = 0; i < count; i++) {
			if (!ends[i].is_paired)
				*LIST_ADD(&pairing->ends) = &ends[i];
		}
	}
	pair(pairing, pairing->ends.items, pairing->ends.count, true);
}

void flows_join(struct scan *scan)
{
	struct evidence *evidence = scan->evidence;
	struct pairing pairing = { .scan = scan };

	pairing.indexes = must_resize(NULL, evidence->devices.count, sizeof(*pairing.indexes));
	LIST_EACH(device, &evidence->devices) {
		struct work_index *index = &pairing.indexes[(*device)->index];

		*index = (struct work_index){ .work_count = (*device)->works.count };
		for (size_t i = 0; i < index->work_count; i += INDEX_STRIDE)
			*LIST_ADD(&index->starts_ns) = (*device)->works.items[i].start_ns;
	}
	join_drain(&scan->flow_ends, take_ends, &pairing);
	LIST_EACH(device, &evidence->devices) {
		struct work_index *index = &pairing.indexes[(*device)->index];

		if ((*device)->works.count > index->work_count)
			launches_sort(*device);
		free(index->starts_ns.items);
	}
	free(pairing.indexes);
	free(pairing.ends.items);
	free(pairing.flows.items);
}
