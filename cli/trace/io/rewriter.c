#include "rewriter.h"

#include "cli/io/report.h"

int rewriter_to(struct rewriter *rewriter, uint64_t offset, size_t dropped)
{
	while (rewriter->offset < offset + dropped) {
		bool keep = rewriter->offset < offset;
		size_t part;

		if (rewriter->length == 0 &&
		    input_read(rewriter->input, &rewriter->bytes, &rewriter->length))
			return EXIT_FAILURE;
		if (rewriter->length == 0)
			return report_error(
				"%s shrank while it was read; try again once it is complete",
				input_name(rewriter->input));
		part = MIN(rewriter->length, (keep ? offset : offset + dropped) - rewriter->offset);
		if (keep)
			output_write(rewriter->output, rewriter->bytes, part);
		if (rewriter->output->failed)
			return EXIT_FAILURE;
		rewriter->bytes += part;
		rewriter->length -= part;
		rewriter->offset += part;
	}
	return 0;
}
