/* `timesync spans`: lists spans, and marks if asked. */
#include "commands.h"
#include "cli/spans/print.h"
#include "cli/spans/walk.h"

static int print_all(struct span_walk *walk, struct output *output, bool as_json)
{
	const struct timesync_span *span;
	struct json json;

	json_start(&json, output, false);
	while (!output->failed && (span = span_walk_next(walk))) {
		if (as_json)
			span_print_json(&json, span);
		else
			span_print_text(output, span);
	}
	return walk->status;
}

int spans_main(int argc, char **argv)
{
	static const struct usage usage = {
		"spans [OPTION]...",
		"Settle, then list your spans and those of firmware (root: everyone's), one on each\n"
		"line, in the order of recording. A span is within a range of time if it touches it.",
		0, 0
	};
	struct span_walk walk = SPAN_WALK_START;
	bool as_json = false, with_marks = false;
	const char *path = NULL;
	const struct option_spec specs[] = {
		SPAN_WALK_OPTIONS(&walk),
		{ "marks", NULL, "List the marks first", option_flag, &with_marks },
		JSON_OPTION(&as_json),
		OUTPUT_OPTION(&path),
		{ 0 },
	};
	struct output output;
	int status;

	options_parse(argc, argv, &usage, specs);
	status =
		span_walk_open(&walk, TIMESYNC_LIST_SPANS | (with_marks ? TIMESYNC_LIST_MARKS : 0));
	if (status == 0)
		status = output_open(&output, path);
	if (status == 0)
		status = output_close(&output, print_all(&walk, &output, as_json));
	span_walk_close(&walk);
	return status;
}
