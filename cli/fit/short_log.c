#include "short_log.h"

#include "daemon/estimator/first_spans.h"

double short_log_wander(const struct reading_log *log, uint64_t step_ticks)
{
	const struct counter_shape shape = { .mask = log->mask, .step_ticks = step_ticks };
	struct first_spans first = { 0 };
	struct first_spans_verdict verdict;

	for (size_t i = 0; i < log->burst_count; i++)
		first_spans_add(&first, &log->readings[log->bursts[i].first], log->bursts[i].count,
				&shape, log->nominal_hz);
	verdict = first_spans_judge(&first);
	/* The passes would let such a counter keep to a line, where only order bounds it. */
	return verdict.may_be_unsteady ? 0 : verdict.wander;
}
