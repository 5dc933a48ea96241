/*
 * All ways through the program advance together, a byte at a time, as threads in order of priority.
 * What a byte does to a list of threads is worked out once and kept, so most bytes cost one
 * look-up.
 */
#include "pattern.h"

#include <ctype.h>
#include <string.h>

#include "pattern_program.h"
#include "cli/io/report.h"

#define END_OF_LINE 256
#define MAX_STATES 256
#define NEW_THREAD (-1)

/* Where a thread comes from, and which ends of the group it passes before this byte. */
struct move {
	int16_t from;
	bool opens, closes;
};

struct transition {
	struct state *to;
	bool changes_nothing, matches;
	struct move match;
	struct move moves[]; /* one for each thread of @to */
};

struct threads {
	enum { AT_START, AFTER_WORD, AFTER_OTHER } place;
	int has_matched; /* so no new thread starts */
	int count;
	int16_t steps[PATTERN_MAX_STEPS];
};

struct state {
	struct transition *transitions[END_OF_LINE + 1];
	struct threads threads;
};

struct capture {
	const char *start, *open, *close;
};

struct pattern {
	struct pattern_program program;
	struct state *states[MAX_STATES]; /* the first is for the start of a line */
	size_t state_count;
	struct capture captures[2][PATTERN_MAX_STEPS];
};

/* A transition while it is worked out. */
struct search {
	const struct pattern_step *steps;
	const struct threads *before;
	int byte;
	bool is_visited[PATTERN_MAX_STEPS];
	struct threads after;
	struct move moves[PATTERN_MAX_STEPS], match;
	bool matches;
};

static bool is_word(int byte)
{
	return byte == '_' || (byte < END_OF_LINE && isalnum(byte));
}

static bool anchor_holds(const struct search *search, char anchor)
{
	bool is_after_word = search->before->place == AFTER_WORD,
	     is_at_word = is_word(search->byte);

	if (anchor == '^')
		return search->before->place == AT_START;
	if (anchor == '$')
		return search->byte == END_OF_LINE;
	if (is_after_word == is_at_word)
		return anchor == 'B';
	return anchor == 'b' || anchor == (is_at_word ? '<' : '>');
}

static void advance(struct search *search, int index, struct move move)
{
	const struct pattern_step *step = &search->steps[index];

	if (search->is_visited[index])
		return;
	search->is_visited[index] = true;
	move.opens |= step->kind == STEP_OPEN;
	move.closes |= step->kind == STEP_CLOSE;
	if (step->kind == STEP_MATCH) {
		search->matches = true;
		search->match = move;
	} else if (step->kind == STEP_BYTE) {
		if (search->byte == END_OF_LINE || !step->bytes[search->byte])
			return;
		search->moves[search->after.count] = move;
		search->after.steps[search->after.count++] = (int16_t)(index + 1);
	} else if (step->kind != STEP_JUMP &&
		   (step->kind != STEP_ANCHOR || anchor_holds(search, step->anchor))) {
		advance(search, index + 1, move);
	}
	if (step->kind == STEP_FORK || step->kind == STEP_JUMP)
		advance(search, index + step->distance, move);
}

static struct state *get_state(struct pattern *pattern, const struct threads *threads)
{
	size_t size =
		offsetof(struct threads, steps) + (size_t)threads->count * sizeof(*threads->steps);
	struct state *state;

	for (size_t i = 0; i < pattern->state_count; i++) {
		if (memcmp(&pattern->states[i]->threads, threads, size) == 0)
			return pattern->states[i];
	}
	state = must_resize(NULL, 1, sizeof(*state));
	*state = (struct state){ .threads = *threads };
	return pattern->states[pattern->state_count++] = state;
}

static void forget_states(struct pattern *pattern)
{
	while (pattern->state_count) {
		struct state *state = pattern->states[--pattern->state_count];

		for (size_t byte = 0; byte <= END_OF_LINE; byte++)
			free(state->transitions[byte]);
		free(state);
	}
}

static struct state *make_room(struct pattern *pattern, struct state *state)
{
	struct threads threads;

	if (pattern->state_count < MAX_STATES)
		return state;
	threads = state->threads;
	forget_states(pattern);
	get_state(pattern, &(struct threads){ .place = AT_START });
	return get_state(pattern, &threads);
}

static const struct transition *add_transition(struct pattern *pattern, struct state *state,
					       int byte)
{
	struct search search = { .steps = pattern->program.steps,
				 .before = &state->threads,
				 .byte = byte };
	struct transition *transition;
	size_t size;

	for (int i = 0; i < state->threads.count; i++)
		advance(&search, state->threads.steps[i], (struct move){ .from = (int16_t)i });
	if (!state->threads.has_matched)
		advance(&search, 0, (struct move){ .from = NEW_THREAD });
	search.after.place = is_word(byte) ? AFTER_WORD : AFTER_OTHER;
	search.after.has_matched = state->threads.has_matched || search.matches;

	size = (size_t)search.after.count * sizeof(*search.moves);
	transition = must_resize(NULL, 1, sizeof(*transition) + size);
	*transition = (struct transition){ .to = get_state(pattern, &search.after),
					   .changes_nothing =
						   !search.matches && (search.after.count ||
								       !search.after.has_matched),
					   .matches = search.matches,
					   .match = search.match };
	memcpy(transition->moves, search.moves, size);
	for (int i = 0; i < search.after.count; i++)
		transition->changes_nothing &= search.moves[i].from == i &&
					       !search.moves[i].opens && !search.moves[i].closes;
	return state->transitions[byte] = transition;
}

static inline void move_capture(struct capture *to, const struct capture *captures,
				struct move move, const char *at)
{
	bool is_new = move.from == NEW_THREAD;

	to->start = is_new ? at : captures[move.from].start;
	to->open = move.opens || is_new ? at : captures[move.from].open;
	to->close = move.closes || is_new ? at : captures[move.from].close;
}

bool pattern_find(struct pattern *pattern, const char *line, size_t length, const char **start,
		  const char **end)
{
	struct capture *captures = pattern->captures[0], *spare = pattern->captures[1], *swapped;
	struct state *state = pattern->states[0];
	const char *line_end = line + length, *best_start = line_end;

	*start = *end = line;
	for (const char *at = line;; at++) {
		int byte = at < line_end ? (unsigned char)*at : END_OF_LINE;
		const struct transition *transition = state->transitions[byte];
		struct capture found;

		if (UNLIKELY(!transition))
			transition = add_transition(pattern, make_room(pattern, state), byte);
		state = transition->to;
		if (transition->changes_nothing && at < line_end)
			continue;
		if (transition->matches) {
			move_capture(&found, captures, transition->match, at);
			if (found.start <= best_start) {
				best_start = found.start;
				*start = pattern->program.has_group ? found.open : found.start;
				*end = pattern->program.has_group ? found.close : at;
			}
		}
		if (at == line_end || (state->threads.has_matched && !state->threads.count))
			return *start < *end;
		for (int i = 0; i < state->threads.count; i++)
			move_capture(&spare[i], captures, transition->moves[i], at);
		swapped = captures;
		captures = spare;
		spare = swapped;
	}
}

const char *pattern_compile(const char *expression, struct pattern **out)
{
	struct pattern *pattern = must_resize(NULL, 1, sizeof(*pattern));
	const char *problem = pattern_program_compile(expression, &pattern->program);

	if (problem) {
		free(pattern);
		return problem;
	}
	pattern->state_count = 0;
	get_state(pattern, &(struct threads){ .place = AT_START });
	*out = pattern;
	return NULL;
}

void pattern_free(struct pattern *pattern)
{
	if (pattern)
		forget_states(pattern);
	free(pattern);
}
