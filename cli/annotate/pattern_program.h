/* An expression as the steps of an automaton that may be at several of them at once. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define PATTERN_MAX_STEPS 1000

struct pattern_step {
	enum {
		STEP_BYTE, /* takes one of @bytes */
		STEP_FORK, /* goes on, and with less priority also jumps */
		STEP_JUMP,
		STEP_OPEN, /* these two enclose the first group */
		STEP_CLOSE,
		STEP_ANCHOR, /* @anchor is ^ or $, or b, B, < or > as after a backslash */
		STEP_MATCH,
	} kind;
	int distance; /* of a jump; it is relative, so that steps can be moved and copied */
	char anchor;
	bool bytes[256];
};

struct pattern_program {
	struct pattern_step steps[PATTERN_MAX_STEPS];
	int count;
	bool has_group;
};

/* Returns NULL, or what is wrong with the expression. */
const char *pattern_program_compile(const char *expression, struct pattern_program *out);
