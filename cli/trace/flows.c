/*
 * A flow is kept only while it is open. Its key is its category, scope, ID and name, each followed
 * by a NUL. Flows that use one key at the same time wait in a queue, and pair in file order.
 */
#include "flows.h"

#include "cli/trace/io/microseconds.h"

enum role { START, FIRST_STEP, LAST_STEP, FINISH, ROLE_COUNT };

/* In the order of a key. */
enum key_part { KEY_CATEGORY, KEY_SCOPE, KEY_PID, KEY_ID, KEY_NAME };

struct point {
	int64_t ns;
	struct flow_process *process; /* NULL until the point is seen */
};

struct flow {
	struct point points[ROLE_COUNT];
	uint64_t line; /* of its latest event */
	struct flow *next;
};

struct flow_queue {
	struct flow *first, *last;
};

static const char *key_part(const char *key, enum key_part part)
{
	for (unsigned int i = 0; i < part; i++)
		key += strlen(key) + 1;
	return key;
}

/* Returns how far the arrow runs backward: below 0 if it runs forward, INT64_MIN if there is none.
 */
static int64_t judge_arrow(const struct point *from, const struct point *to)
{
	struct flow_process *data_source = from->process;
	int64_t length_ns = to->ns - from->ns;

	if (!data_source || !to->process)
		return INT64_MIN;
	to->process->shift_ns = MAX(to->process->shift_ns, -length_ns);
	if (data_source != to->process &&
	    (!data_source->has_room || length_ns < data_source->room_ns)) {
		data_source->room_ns = length_ns;
		data_source->has_room = true;
	}
	return -length_ns;
}

static void judge(struct trace_flows *flows, const char *key, const struct flow *flow)
{
	static const enum role arrows[][2] = { { START, FINISH },
					       { START, FIRST_STEP },
					       { LAST_STEP, FINISH } };
	int64_t worst_ns = INT64_MIN;
	struct flow_category *category;

	for (size_t i = 0; i < ARRAY_SIZE(arrows); i++) {
		int64_t backward_ns =
			judge_arrow(&flow->points[arrows[i][0]], &flow->points[arrows[i][1]]);

		worst_ns = MAX(worst_ns, backward_ns);
	}
	if (worst_ns == INT64_MIN) {
		flows->unmatched++;
		return;
	}
	category = trace_table_get(&flows->categories, key, strlen(key));
	category->flows++;
	category->backward_flows += worst_ns > 0;
	if (worst_ns > category->worst_ns) {
		category->worst_ns = worst_ns;
		category->worst_line = flow->line;
		SET_TEXT(category->worst_id, "%s", key_part(key, KEY_ID));
	}
}

static struct flow *enqueue(struct flow_queue *queue)
{
	struct flow *flow = must_resize(NULL, 1, sizeof(*flow));

	*flow = (struct flow){ 0 };
	if (queue->last)
		queue->last->next = flow;
	else
		queue->first = flow;
	return queue->last = flow;
}

static void dequeue(struct flow_queue *queue)
{
	struct flow *flow = queue->first;

	queue->first = flow->next;
	if (queue->last == flow)
		queue->last = NULL;
	free(flow);
}

static bool has_both_ends(const struct flow *flow)
{
	return flow && flow->points[START].process && flow->points[FINISH].process;
}

/* A step comes as FIRST_STEP or LAST_STEP alike. */
static void add_point(struct trace_flows *flows, const char *key, size_t key_length, enum role role,
		      struct point point, uint64_t line)
{
	struct flow_queue *queue = trace_table_get(&flows->open, key, key_length);
	bool is_step = role != START && role != FINISH;
	struct point *points;
	struct flow *flow;

	if (!is_step && has_both_ends(queue->first)) {
		judge(flows, key, queue->first);
		dequeue(queue);
	}
	flow = is_step ? queue->last : queue->first;
	if (!flow || (!is_step && flow->points[role].process))
		flow = enqueue(queue);
	points = flow->points;
	flow->line = line;
	if (!is_step)
		points[role] = point;
	if (is_step && (!points[FIRST_STEP].process || point.ns < points[FIRST_STEP].ns))
		points[FIRST_STEP] = point;
	if (is_step && (!points[LAST_STEP].process || point.ns > points[LAST_STEP].ns))
		points[LAST_STEP] = point;
	if (!has_both_ends(flow) || trace_table_find(&flows->late_steps, key, key_length))
		return;
	judge(flows, key, flow);
	dequeue(queue);
	if (!queue->first)
		trace_table_remove(&flows->open, queue);
}

static void add_event(struct trace_flows *flows, const struct trace_event *event,
		      struct trace_reader *reader, enum role role)
{
	const struct byte_buffer *ts = &event->fields[TRACE_TS], *pid = &event->fields[TRACE_PID];
	const char *problem;
	struct point point;

	problem = trace_time_parse(ts->bytes, ts->length, &point.ns);
	if (problem && flows->late_steps.count == 0)
		report_bad_value(flows->input_name, trace_reader_line(reader),
				 ts->length ? ts->bytes : "", ts->length, problem);
	if (problem)
		return;
	point.process = trace_table_get(&flows->processes, pid->bytes, pid->length);
	add_point(flows, flows->key.bytes, flows->key.length, role, point,
		  trace_reader_line(reader));
}

static void make_flow_key(struct byte_buffer *key, const struct trace_event *event)
{
	bool local = event->fields[TRACE_LOCAL_ID].length;

	key->length = 0;
	trace_key_add(key, event, TRACE_CATEGORY);
	trace_key_add(key, event, TRACE_SCOPE);
	if (local)
		trace_key_add(key, event, TRACE_PID);
	else
		byte_buffer_append(key, "", 1);
	trace_key_add(key, event, local ? TRACE_LOCAL_ID : TRACE_ID);
	trace_key_add(key, event, TRACE_NAME);
}

/* Spans may also be joined by bind_id alone, whatever their categories and names. */
static void make_bound_key(struct byte_buffer *key, const struct trace_event *event)
{
	static const char start[] = "(bind_id)\0\0";

	key->length = 0;
	byte_buffer_append(key, start, sizeof(start));
	trace_key_add(key, event, TRACE_BIND_ID);
	byte_buffer_append(key, "", 1);
}

static int on_event(void *context, const struct trace_event *event, struct trace_reader *reader)
{
	struct trace_flows *flows = context;
	char phase = trace_event_phase(event);

	if (phase == 's' || phase == 't' || phase == 'f') {
		make_flow_key(&flows->key, event);
		add_event(flows, event, reader,
			  phase == 's' ? START :
			  phase == 'f' ? FINISH :
					 FIRST_STEP);
	} else if (event->fields[TRACE_BIND_ID].length) {
		bool in = event->fields[TRACE_FLOW_IN].length;
		bool out = event->fields[TRACE_FLOW_OUT].length;

		make_bound_key(&flows->key, event);
		if (in || out)
			add_event(flows, event, reader, !in ? START : !out ? FINISH : FIRST_STEP);
	}
	return 0;
}

/* Perfetto pairs ends only under one name, but Chrome also pairs the rest. */
static void pair_without_name(struct trace_flows *flows, const char *key, const struct flow *flow)
{
	if (has_both_ends(flow)) {
		judge(flows, key, flow);
		return;
	}
	for (enum role role = START; role < ROLE_COUNT; role++) {
		if (flow->points[role].process)
			add_point(flows, key, (size_t)(key_part(key, KEY_NAME) - key), role,
				  flow->points[role], flow->line);
	}
}

static void drain(struct trace_flows *flows,
		  void (*take)(struct trace_flows *, const char *key, const struct flow *))
{
	struct trace_table open = flows->open;
	struct flow_queue *queue = NULL;

	flows->open = (struct trace_table){ .value_size = open.value_size };
	while ((queue = trace_table_next(&open, queue))) {
		for (; queue->first; dequeue(queue))
			take(flows, trace_table_key(&open, queue, NULL), queue->first);
	}
	trace_table_clear(&open);
}

static void discard(struct trace_flows *flows, const char *key, const struct flow *flow)
{
}

/* Steps that are left with neither end may have come after their flow was closed. */
static void note_late_steps(struct trace_flows *flows)
{
	for (struct flow_queue *queue = NULL; (queue = trace_table_next(&flows->open, queue));) {
		const struct point *points = queue->last->points;
		size_t length;
		const char *key = trace_table_key(&flows->open, queue, &length);

		if (!points[START].process && !points[FINISH].process)
			trace_table_get(&flows->late_steps, key, length);
	}
}

static int read_once(const char *path, struct trace_flows *flows, struct trace_summary *summary,
		     bool *may_read_again)
{
	const struct trace_visitor visitor = { .on_event = on_event, .context = flows };
	struct input *input;
	int status;

	if (input_open(path, &input))
		return EXIT_FAILURE;
	flows->input_name = input_name(input);
	*may_read_again = input_can_reopen(input);
	status = trace_read(input, &visitor, summary);
	input_close(input);
	return status;
}

int trace_flows_read(const char *path, struct trace_flows *flows, struct trace_summary *summary)
{
	bool may_read_again;
	int status;

	*flows = (struct trace_flows){ .categories.value_size = sizeof(struct flow_category),
				       .processes.value_size = sizeof(struct flow_process),
				       .open.value_size = sizeof(struct flow_queue) };
	status = read_once(path, flows, summary, &may_read_again);
	if (status == 0 && may_read_again)
		note_late_steps(flows);
	if (flows->late_steps.count) {
		drain(flows, discard);
		trace_table_clear(&flows->categories);
		trace_table_clear(&flows->processes);
		status = read_once(path, flows, summary, &may_read_again);
	}
	drain(flows, pair_without_name);
	drain(flows, judge);
	return status;
}

void trace_flows_release(struct trace_flows *flows)
{
	trace_table_clear(&flows->categories);
	trace_table_clear(&flows->processes);
	trace_table_clear(&flows->late_steps);
	free(flows->key.bytes);
}
