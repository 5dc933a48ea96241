/* `timesync id`: takes a correlation ID, or finds who took one and what was marked under it. */
#include <errno.h>
#include <inttypes.h>

#include "commands.h"
#include "cli/io/format.h"
#include "cli/io/parse.h"
#include "cli/spans/print.h"
#include "lib/base/text.h"

struct search {
	struct timesync_span_filter filter;
	uint64_t id;
	bool has_lease;
	struct timesync_lease lease;
	struct timesync_span_reader *reader;
	const struct timesync_span *next;
};

static const char *option_external(const struct option_spec *spec, const char *text)
{
	struct search *search = spec->target;

	search->filter.external_kinds = (1u << TIMESYNC_EXTERNAL_KINDS) - 1;
	if (*text >= '0' && *text < '0' + TIMESYNC_EXTERNAL_KINDS && text[1] == ':') {
		search->filter.external_kinds = 1u << (*text - '0');
		text += 2;
	}
	if (parse_ticks(text, strlen(text), &search->id))
		return "give a whole number, perhaps after a kind from 0 to 7 and a colon";
	return NULL;
}

/* This and the next two return a negative errno, and report nothing. */
static int start(struct timesync *ts, struct search *search)
{
	int r = 0;

	search->filter.flags = TIMESYNC_LIST_MARKS | TIMESYNC_LIST_SPANS;
	if (search->filter.external_kinds) {
		search->filter.external_id = search->id;
	} else {
		search->filter.id = search->id;
		r = timesync_find_lease(ts, search->id, &search->lease);
		search->has_lease = r == 0;
		/* A calibration file has no leases. */
		if (r == -ENOENT || r == -ENOTSUP)
			r = 0;
		if (!search->id)
			return r;
	}
	if (r == 0)
		r = timesync_open_spans(ts, &search->filter, &search->reader);
	return r < 0 ? r : timesync_next_span(search->reader, &search->next);
}

static int print_json(struct output *output, struct search *search)
{
	const struct timesync_lease *lease = &search->lease;
	struct json json;
	int r = 0;

	json_start(&json, output, true);
	json_open_object(&json, NULL);
	json_uint(&json, search->filter.external_kinds ? "external_id" : "id", search->id);
	if (search->has_lease) {
		json_open_object(&json, "lease");
		if (lease->uid != UINT32_MAX) {
			json_int(&json, "pid", lease->pid);
			json_uint(&json, "uid", lease->uid);
			json_text(&json, "command", lease->command);
		}
		json_text(&json, "time", ISO(lease->leased_ns));
		json_int(&json, "leased_ns", lease->leased_ns);
		json_uint(&json, "first_id", lease->first_id);
		json_uint(&json, "count", lease->count);
		json_close_object(&json);
	}
	json_open_array(&json, "marks");
	while (r == 0 && search->next) {
		span_print_json_marks(&json, search->next);
		r = timesync_next_span(search->reader, &search->next);
	}
	json_close_array(&json);
	json_close_object(&json);
	return r;
}

static int print_text(struct output *output, struct search *search)
{
	const struct timesync_lease *lease = &search->lease;
	int r = 0;

	if (search->has_lease && lease->uid == UINT32_MAX)
		output_printf(output,
			      "ID %" PRIu64 " is from a block that another user took at %s\n",
			      search->id, ISO(lease->leased_ns));
	else if (search->has_lease)
		output_printf(output,
			      "ID %" PRIu64 " is from a block that process %" PRId32
			      " (%s) of user %" PRIu32 " took at %s\n",
			      search->id, lease->pid, TEXT_SAFE(lease->command), lease->uid,
			      ISO(lease->leased_ns));
	while (r == 0 && search->next) {
		span_print_text(output, search->next);
		r = timesync_next_span(search->reader, &search->next);
	}
	return r;
}

static int look_up(const struct data_source *data_source, struct search *search,
		   struct output *output, bool as_json)
{
	int r = start(data_source->ts, search);
	bool is_known = search->has_lease || search->next;

	if (r == 0 && is_known)
		r = as_json ? print_json(output, search) : print_text(output, search);
	timesync_close_spans(search->reader);
	if (r < 0)
		return data_source_fail(data_source, "look the ID up", r);
	if (!is_known)
		return report_error("nothing is recorded under %" PRIu64
				    "; it may be another %s, or have aged out",
				    search->id,
				    search->filter.external_kinds ? "user's" : "host's");
	return 0;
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
		"With one, say which process took it and when, and list its marks and spans.",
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
	const bool is_external = search.filter.external_kinds != 0;
	struct output output;
	int status;

	if ((id != NULL) + is_external + (count > 0) > 1)
		return report_usage("give only one of ID, --external and --count");
	if (id && parse_ticks(id, strlen(id), &search.id))
		return report_usage("'%s' is no ID; give all its digits, in decimal or 0x hex", id);
	if (data_source.file && !id && !is_external)
		return report_usage("new IDs come from the daemon; leave out --file");
	if (data_source_open(&data_source) || output_open(&output, NULL))
		return EXIT_FAILURE;
	if (id || is_external)
		status = look_up(&data_source, &search, &output, as_json);
	else
		status = take_new(&data_source, MAX(count, 1), &output, as_json);
	data_source_close(&data_source);
	return output_close(&output, status);
}
