#include "time_edits.h"

#include "cli/trace/io/microseconds.h"
#include "cli/trace/io/rewriter.h"

static int replace(struct rewriter *rewriter, uint64_t offset, size_t length, int64_t ns)
{
	if (offset == 0)
		return report_error(
			"%s has a time with escapes or hundreds of digits; write it plainly",
			input_name(rewriter->input));
	if (rewriter_to(rewriter, offset, length))
		return EXIT_FAILURE;
	output_advance(rewriter->output,
		       trace_time_format(output_reserve(rewriter->output, TRACE_TIME_SIZE), ns));
	return 0;
}

static int edit_place(const struct time_edits *edits, struct rewriter *rewriter,
		      const struct time_place *place)
{
	int64_t start_ns = place->ns, end_ns = place->ns + place->dur_ns;
	bool changes_dur, dur_first = place->dur_offset < place->ts_offset;

	if (edits->edit(edits->context, place, &start_ns, &end_ns))
		return EXIT_FAILURE;
	changes_dur = place->dur_length && end_ns - start_ns != place->dur_ns;
	if (changes_dur && dur_first &&
	    replace(rewriter, place->dur_offset, place->dur_length, end_ns - start_ns))
		return EXIT_FAILURE;
	if (start_ns != place->ns &&
	    replace(rewriter, place->ts_offset, place->ts_length, start_ns))
		return EXIT_FAILURE;
	if (changes_dur && !dur_first)
		return replace(rewriter, place->dur_offset, place->dur_length, end_ns - start_ns);
	return 0;
}

static int write_mark(const struct time_edits *edits, struct rewriter *rewriter,
		      const struct trace_summary *summary)
{
	struct json json;

	if (rewriter_to(rewriter,
			summary->is_array ? summary->events_end_offset : summary->body_offset, 0))
		return EXIT_FAILURE;
	output_printf(
		rewriter->output,
		summary->is_array ?
			",\n{\"ph\": \"M\", \"name\": \"%s\", \"pid\": 0, \"tid\": 0, \"args\": " :
			"\"%s\": ",
		edits->mark);
	json_start(&json, rewriter->output, false);
	json_open_object(&json, NULL);
	edits->write_mark(edits->context, &json);
	json_close_object(&json);
	output_text(rewriter->output, summary->is_array ? "}" : ",");
	return 0;
}

int time_edits_write(const struct time_edits *edits, struct evidence *evidence,
		     struct trace_source *source, struct output *output)
{
	const struct trace_summary *summary = &evidence->summary;
	struct rewriter rewriter = { .output = output };
	int status = trace_source_reopen(source, &rewriter.input);

	if (status == 0 && edits->mark && !summary->is_array)
		status = write_mark(edits, &rewriter, summary);
	for (size_t i = 0; status == 0 && i < evidence->places.count; i++)
		status = edit_place(edits, &rewriter, spool_get(&evidence->places, i));
	if (status == 0 && edits->mark && summary->is_array)
		status = write_mark(edits, &rewriter, summary);
	if (status == 0)
		status = rewriter_to(&rewriter, summary->size, 0);
	input_close(rewriter.input);
	return status;
}
