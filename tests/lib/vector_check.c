/* Compares the vector path with the scalar one. It needs only libc, so it can be cross-built. */
#include <inttypes.h>
#include <stdlib.h>

#include "lib/base/random.h"
#include "lib/timeline/vector.h"

#define COUNT 200
#define UNTOUCHED INT64_C(-7)
#define SKIPPED 77

static struct line random_line(uint64_t *seed)
{
	uint64_t ticks = 1000 + (random_next(seed) >> (10 + random_below(seed, 50)));
	uint64_t most_ns = MIN(ticks, UINT64_C(1) << 20) * (UINT64_C(1) << random_below(seed, 30));
	struct line line = { .origin_ticks = random_next(seed) >> random_below(seed, 2),
			     .origin_ns = (int64_t)(random_next(seed) >> 2),
			     .slope = slope_from_ratio(1 + random_below(seed, most_ns), ticks) };
	uint64_t skipped = random_below(seed, 2) ? 1 : random_below(seed, ticks / 2);

	line.first_ticks = line.origin_ticks + skipped;
	line.tick_count = ticks - skipped;
	return line;
}

/* Mostly a run near one end of the line, with a stranger now and then. */
static void random_ticks(uint64_t *seed, const struct line *line, uint64_t *ticks)
{
	uint64_t spread = MIN(line->tick_count, UINT64_C(1) << (8 + random_below(seed, 26)));
	uint64_t start =
		line->first_ticks + (random_below(seed, 2) ? 0 : line->tick_count - spread);
	const uint64_t strangers[] = { line->first_ticks - 1, line->first_ticks + line->tick_count,
				       start + (UINT64_C(1) << 32), start ^ (UINT64_C(1) << 63) };

	for (size_t i = 0; i < COUNT; i++)
		ticks[i] = start + random_below(seed, spread);
	ticks[1 + random_below(seed, COUNT - 1)] = start + spread - 1;
	if (random_below(seed, 2))
		ticks[1 + random_below(seed, COUNT - 1)] =
			strangers[random_below(seed, ARRAY_SIZE(strangers))];
}

static bool agrees(enum vector_unit unit)
{
	uint64_t seed = 1, ticks[COUNT], converted = 0;
	int64_t room[COUNT + 4];

	for (int round = 0; round < 50000; round++) {
		struct line line = random_line(&seed);
		int64_t *ns = room + round % 4;
		size_t done;

		random_ticks(&seed, &line, ticks);
		for (size_t i = 0; i < COUNT; i++)
			ns[i] = UNTOUCHED;
		done = vector_convert(unit, &line, ticks, ns, COUNT, round % 3 == 0);
		vector_finish_bypass();
		converted += done;
		for (size_t i = 0; i < COUNT; i++) {
			if (i < done ? line_covers(&line, ticks[i]) &&
					       ns[i] == line_time_ns(&line, ticks[i]) :
				       ns[i] == UNTOUCHED)
				continue;
			printf("round %d, element %zu: got %" PRId64 "\n", round, i, ns[i]);
			return false;
		}
	}
	printf("vector unit %d: %" PRIu64 " ticks agree\n", unit, converted);
	return converted > 1000000;
}

int main(void)
{
	for (enum vector_unit unit = vector_best_unit(); unit > VECTOR_NONE; unit--)
		if (!agrees(unit))
			return EXIT_FAILURE;
	return vector_best_unit() == VECTOR_NONE ? SKIPPED : EXIT_SUCCESS;
}
