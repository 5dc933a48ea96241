/* Times each vector unit that this processor has, as the library uses only the best. */
#include "bench.h"
#include "lib/timeline/vector.h"

#define COUNT 4096
#define REPEATS 64

static uint64_t ticks[COUNT];
static int64_t ns[COUNT];

static void convert(void *context)
{
	const struct line line = { 1, 50000000, 0, 0, slope_from_ratio(NS_PER_S, 50000000) };

	for (size_t repeat = 0; repeat < REPEATS; repeat++) {
		size_t done = vector_convert(*(enum vector_unit *)context, &line, ticks, ns, COUNT,
					     false);

		for (; done < COUNT && line_covers(&line, ticks[done]); done++)
			ns[done] = line_time_ns(&line, ticks[done]);
		__asm__ volatile("" : : "r"(ns) : "memory");
	}
}

int main(void)
{
	static const char *const names[] = { "scalar", "AVX2 or NEON", "AVX-512" };
	enum vector_unit units[] = { VECTOR_NONE, VECTOR_32_BIT, VECTOR_52_BIT };
	struct contender contenders[ARRAY_SIZE(units)];

	for (size_t i = 0; i < COUNT; i++)
		ticks[i] = 1 + i * 12001;
	for (size_t i = 0; i < ARRAY_SIZE(units); i++)
		contenders[i] = (struct contender){ .name = names[i],
						    .run = convert,
						    .context = &units[i],
						    .operations = (size_t)COUNT * REPEATS };
	race("vector", contenders, (size_t)vector_best_unit() + 1, 101);
	return 0;
}
