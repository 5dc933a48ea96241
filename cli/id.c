/* `timesync id`: takes a correlation ID, or finds who took one and what was marked under it. */
#include <errno.h>
#include <inttypes.h>

#include "commands.h"
#include "cli/io/format.h"
#include "cli/io/json.h"
#include "cli/io/parse.h"
#include "lib/base/text.h"

struct search {
	uint64_t id;
	bool external;
	unsigned int first_kind, last_kind;
};

struct findings {
	bool has_lease;
	struct timesync_lease lease;
	struct timesync_mark *marks;
	size_t mark_count;
};

static const char *kind_name(const struct timesync_mark *mark)
{
	if (mark->kind == TIMESYNC_MARK_BEGIN)
		return "begin";
	return mark->kind == TIMESYNC_MARK_END ? "end" : "point";
}

static bool has_external(const struct timesync_mark *mark, unsigned int kind)
{
	return mark->external.kinds >> kind & 1;
}

static const char *option_external(const struct option_spec *spec, const char *text)
{
	struct search *search = spec->target;

	*search = (struct search){ .external = true, .last_kind = TIMESYNC_EXTERNAL_KINDS - 1 };
	if (*text >= '0' && *text < '0' + TIMESYNC_EXTERNAL_KINDS && text[1] == ':') {
		search->first_kind = search->last_kind = (unsigned int)(*text - '0');
		text += 2;
	}
	if (parse_ticks(text, strlen(text), &search->id))
		return "give a whole number, perhaps after a kind from 0 to 7 and a colon";
	return NULL;
}

/* A mark that has the external ID under several kinds counts only under the first. */
static bool found_before(const struct search *search, const struct timesync_mark *mark,
			 unsigned int kind)
{
	for (unsigned int earlier = search->first_kind; earlier < kind; earlier++) {
		if (has_external(mark, earlier) && mark->external.ids[earlier] == search->id)
			return true;
	}
	return false;
}

/* This and find() return a negative errno, and report nothing. */
static int append_marks(struct timesync *ts, const struct search *search, unsigned int kind,
			struct findings *found)
{
	size_t capacity, count = 64;
	struct timesync_mark *room;
	int r;

	do {
		capacity = 2 * count;
		found->marks =
			must_resize(found->marks, found->mark_count + capacity, sizeof(*room));
		room = found->marks + found->mark_count;
		if (search->external)
			r = timesync_find_marks_by_external_id(ts, kind, search->id, room, capacity,
							       &count);
		else
			r = timesync_find_marks(ts, search->id, room, capacity, &count);
	} while (r == 0 && count > capacity);
	for (size_t i = 0; r == 0 && i < count; i++) {
		if (!found_before(search, &room[i], kind))
			memmove(&found->marks[found->mark_count++], &room[i], sizeof(*room));
	}
	return r;
}

static int find(struct timesync *ts, const struct search *search, struct findings *found)
{
	int r = search->external ? -ENOENT : timesync_find_lease(ts, search->id, &found->lease);

	found->has_lease = r == 0;
	if (r == -ENOENT)
		r = 0;
	for (unsigned int kind = search->first_kind; r == 0 && kind <= search->last_kind; kind++)
		r = append_marks(ts, search, kind, found);
	return r;
}

static void print_json_mark(struct json *json, const struct timesync_mark *mark)
{
	json_open_object(json, NULL);
	json_uint(json, "id", mark->id);
	json_text(json, "label", mark->label);
	json_text(json, "kind", kind_name(mark));
	json_int(json, "pid", mark->pid);
	json_text(json, "device", mark->device);
	json_uint(json, "ticks", mark->ticks);
	if (mark->time.ns == INT64_MIN)
		json_null(json, "ns");
	else
		json_time(json, &mark->time, true);
	json_open_object(json, "external_ids");
	for (unsigned int kind = 0; kind < TIMESYNC_EXTERNAL_KINDS; kind++) {
		if (has_external(mark, kind))
			json_uint(json, (char[]){ (char)('0' + kind), '\0' },
				  mark->external.ids[kind]);
	}
	json_close_object(json);
	json_close_object(json);
}

static void print_json(struct output *output, const struct search *search,
		       const struct findings *found)
{
	const struct timesync_lease *lease = &found->lease;
	struct json json;

	json_start(&json, output, true);
	json_open_object(&json, NULL);
	json_uint(&json, search->external ? "external_id" : "id", search->id);
	if (found->has_lease) {
		json_open_object(&json, "lease");
		json_int(&json, "pid", lease->pid);
		json_uint(&json, "uid", lease->uid);
		json_text(&json, "command", lease->command);
		json_text(&json, "time", ISO(lease->leased_ns));
		json_int(&json, "leased_ns", lease->leased_ns);
		json_uint(&json, "first_id", lease->first_id);
		json_uint(&json, "count", lease->count);
		json_close_object(&json);
	}
	json_open_array(&json, "marks");
	for (size_t i = 0; i < found->mark_count; i++)
		print_json_mark(&json, &found->marks[i]);
	json_close_array(&json);
	json_close_object(&json);
	json_finish(&json);
}

static void print_text_mark(struct output *output, const struct timesync_mark *mark)
{
	const struct timesync_time *time = &mark->time;

	if (time->ns == INT64_MIN)
		output_text(output, "no time (its ticks do not convert)");
	else
		output_printf(
			output, "%s +-%s", ISO(time->ns),
			DURATION(MAX(time->ns - time->earliest_ns, time->latest_ns - time->ns)));
	output_printf(output, " id=%" PRIu64 " device=%s ticks=%" PRIu64, mark->id,
		      TEXT_SAFE(mark->device), mark->ticks);
	for (unsigned int kind = 0; kind < TIMESYNC_EXTERNAL_KINDS; kind++) {
		if (has_external(mark, kind))
			output_printf(output, " external=%u:%" PRIu64, kind,
				      mark->external.ids[kind]);
	}
	output_printf(output, " %s: %s\n", kind_name(mark), TEXT_SAFE(mark->label));
}

static void print_text(struct output *output, const struct search *search,
		       const struct findings *found)
{
	const struct timesync_lease *lease = &found->lease;

	if (found->has_lease)
		output_printf(output,
			      "ID %" PRIu64 " is from a block that process %" PRId32
			      " (%s) of user %" PRIu32 " took at %s\n",
			      search->id, lease->pid, TEXT_SAFE(lease->command), lease->uid,
			      ISO(lease->leased_ns));
	for (size_t i = 0; i < found->mark_count; i++)
		print_text_mark(output, &found->marks[i]);
}

static int look_up(const struct data_source *data_source, const struct search *search,
		   struct output *output, bool as_json)
{
	struct findings found = { 0 };
	int r = find(data_source->ts, search, &found), status = 0;

	if (r == -ENOTSUP)
		status = report_error(
			"a calibration file holds no IDs; give the store, or leave out --file");
	else if (r < 0)
		status = data_source_fail(data_source, "look the ID up", r);
	else if (!found.has_lease && found.mark_count == 0)
		status = report_error("nothing is recorded under %" PRIu64
				      "; it may be another %s, or have aged out",
				      search->id, search->external ? "user's" : "host's");
	else if (as_json)
		print_json(output, search, &found);
	else
		print_text(output, search, &found);
	free(found.marks);
	return status;
}

static int take_new(const struct data_source *data_source, uint64_t count, struct output *output,
		    bool as_json)
{
	for (uint64_t taken = 0; taken < count && !output->failed; taken++) {
		uint64_t id;
		int r = timesync_next_correlation_id(data_source->ts, &id);

		if (r < 0)
			return data_source_fail(data_source, "take an ID", r);
		output_printf(output, as_json ? "{\"id\":%" PRIu64 "}\n" : "%" PRIu64 "\n", id);
	}
	return 0;
}

int id_main(int argc, char **argv)
{
	static const struct usage usage = {
		"id [OPTION]... [ID]",
		"With no ID, print a new correlation ID, which this host never gives again.\n"
		"With one, say which process took it and when, and list the marks under it.",
		0, 1
	};
	struct data_source data_source = { 0 };
	struct search search = { 0 };
	uint64_t count = 0;
	bool as_json = false;
	const struct option_spec specs[] = {
		{ "external", "[KIND:]ID", "List the marks that belong to an external ID",
		  option_external, &search },
		{ "count", "N", "Print N new IDs", option_count, &count },
		DATA_SOURCE_OPTIONS(&data_source),
		JSON_OPTION(&as_json),
		{ 0 },
	};
	const char *id = options_parse(argc, argv, &usage, specs)[0];
	struct output output;
	int status;

	if ((id != NULL) + search.external + (count > 0) > 1)
		return report_usage("give only one of ID, --external and --count");
	if (id && parse_ticks(id, strlen(id), &search.id))
		return report_usage("'%s' is no ID; give all its digits, in decimal or 0x hex", id);
	if (data_source.file && !id && !search.external)
		return report_usage("new IDs come from the daemon; leave out --file");
	if (data_source_open(&data_source) || output_open(&output, NULL))
		return EXIT_FAILURE;
	if (id || search.external)
		status = look_up(&data_source, &search, &output, as_json);
	else
		status = take_new(&data_source, MAX(count, 1), &output, as_json);
	data_source_close(&data_source);
	return output_close(&output, status);
}
