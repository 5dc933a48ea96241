#include "source.h"

#include <unistd.h>

#include "scratch.h"

struct copying {
	const struct trace_visitor *visitor;
	FILE *copy;
};

static int pass_event_on(void *context, const struct trace_event *event,
			 struct trace_reader *reader)
{
	const struct trace_visitor *visitor = ((struct copying *)context)->visitor;

	return visitor->on_event(visitor->context, event, reader);
}

static int keep_bytes(void *context, const char *bytes, size_t length)
{
	FILE *copy = ((struct copying *)context)->copy;

	return fwrite_unlocked(bytes, 1, length, copy) == length ? 0 : scratch_failed();
}

static int read_and_copy(struct trace_source *source, struct input *input,
			 const struct trace_visitor *visitor, struct trace_summary *summary)
{
	struct trace_visitor copier = *visitor;
	int fd = scratch_open();

	if (fd < 0)
		return EXIT_FAILURE;
	source->copy = fdopen(fd, "w");
	if (!source->copy)
		return scratch_failed();
	copier.on_event = pass_event_on;
	copier.on_bytes = keep_bytes;
	copier.context = &(struct copying){ visitor, source->copy };
	return trace_read(input, &copier, summary);
}

int trace_source_reopen(struct trace_source *source, struct input **out)
{
	if (!source->copy)
		return input_open(source->path, out);
	if (fflush(source->copy) || dup2(fileno(source->copy), STDIN_FILENO) < 0 ||
	    lseek(STDIN_FILENO, 0, SEEK_SET) < 0)
		return scratch_failed();
	return input_open("-", out);
}

int trace_source_read(struct trace_source *source, const struct trace_visitor *visitor,
		      struct trace_summary *summary)
{
	bool is_first = !source->name;
	struct input *input = NULL;
	int status;

	if (trace_source_reopen(source, &input))
		return EXIT_FAILURE;
	if (is_first)
		source->name = input_name(input);
	if (is_first && !source->is_read_once && !input_can_reopen(input))
		status = read_and_copy(source, input, visitor, summary);
	else
		status = trace_read(input, visitor, summary);
	input_close(input);
	return status;
}

void trace_source_close(struct trace_source *source)
{
	if (source->copy)
		fclose(source->copy);
	source->copy = NULL;
}
