/* Copies an input to an output byte for byte, but for what the caller puts in or leaves out. */
#pragma once

#include <stdint.h>

#include "cli/io/input.h"
#include "cli/io/output.h"

/* Start it as all zero, but for the first two. */
struct rewriter {
	struct input *input;
	struct output *output;
	uint64_t offset; /* in the input, of @bytes */
	char *bytes;
	size_t length;
};

/* Copies up to @offset, and then drops @dropped bytes. Offsets must rise. */
int rewriter_to(struct rewriter *rewriter, uint64_t offset, size_t dropped);
