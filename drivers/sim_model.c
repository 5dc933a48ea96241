#include "sim_model.h"

#include <assert.h>
#include <math.h>

#include "lib/base/random.h"
#include "lib/base/util.h"

#define DRIFT_TURN_S 60
#define WANDER_WAVES 3

/* The integral of a triangle wave of rate, whose mean is zero. */
static double drift_ns(const struct sim_model *model, int64_t raw_ns)
{
	const int64_t turn_ns = DRIFT_TURN_S * NS_PER_S;
	double seconds = (double)(raw_ns % turn_ns) / 1e9;
	double rising_ns = model->drift_ppb * seconds * (seconds - DRIFT_TURN_S) / 2;

	return raw_ns / turn_ns % 2 ? -rising_ns : rising_ns;
}

/* Waves with periods of about 3 s, 20 s and 150 s, which share the steepest slope equally. */
static double wander_ns(const struct sim_model *model, int64_t raw_ns)
{
	uint64_t state = model->seed;
	double pace = 2, sum_ns = 0;

	for (int wave = 0; model->wander_ppb > 0 && wave < WANDER_WAVES; wave++) {
		double per_s = pace * (0.7 + 0.6 * random_fraction(&state));
		double angle = per_s * (double)raw_ns / 1e9 + 2 * M_PI * random_fraction(&state);

		sum_ns += model->wander_ppb / WANDER_WAVES / (per_s * per_s) * (1 + sin(angle));
		pace /= 7;
	}
	return sum_ns;
}

static int64_t time_awake_ns(const struct sim_model *model, int64_t raw_ns)
{
	if (!model->cycle_ns)
		return raw_ns;
	return raw_ns / model->cycle_ns * model->awake_ns +
	       MIN(raw_ns % model->cycle_ns, model->awake_ns);
}

static long double cycles_at(const struct sim_model *model, int64_t raw_ns)
{
	int64_t awake_ns = time_awake_ns(model, raw_ns);
	long double own_ns =
		(long double)awake_ns + drift_ns(model, awake_ns) + wander_ns(model, awake_ns);

	return own_ns * model->hz * (1e6L + model->ppm) / 1e15L;
}

static long double cycles_in(const struct sim_model *model, double ns)
{
	return (long double)ns * model->hz * (1e6L + model->ppm) / 1e15L;
}

static uint64_t shown(const struct sim_model *model, uint64_t start_ticks, long double cycles)
{
	uint64_t ticks = start_ticks +
			 (uint64_t)(cycles < 0x1p63L ? fmaxl(cycles, 0) : fmodl(cycles, 0x1p64L));

	return (ticks - ticks % MAX(model->step_ticks, 1)) & counter_mask(model->bits);
}

static uint64_t ticks_with_error(const struct sim_model *model, int64_t raw_ns, double error_ns)
{
	uint64_t start_ticks = model->start_ticks;
	long double counted = 0, since = 0, speed = 1;
	int64_t resumes_ns = 0;

	for (size_t i = 0; i < model->fault_count && model->faults[i].from_ns <= raw_ns; i++) {
		const struct sim_fault *fault = &model->faults[i];
		long double now = cycles_at(model, MAX(fault->from_ns, resumes_ns));

		counted += (now - since) * speed;
		since = now;
		if (fault->kind == SIM_RESET) {
			start_ticks = 0;
			counted = 0;
		} else if (fault->kind == SIM_JUMP) {
			counted += cycles_in(model, fault->size);
		} else if (fault->kind == SIM_SPEED) {
			speed *= fault->size;
		} else if (fault->kind == SIM_PAUSE) {
			resumes_ns = MAX(resumes_ns, fault->until_ns);
			since = cycles_at(model, resumes_ns);
		}
	}
	counted += (cycles_at(model, MAX(raw_ns, resumes_ns)) - since) * speed;
	return shown(model, start_ticks, counted + cycles_in(model, error_ns));
}

void sim_add_fault(struct sim_model *model, struct sim_fault fault)
{
	size_t place = model->fault_count++;

	assert(place < SIM_MAX_FAULTS);
	for (; place > 0 && model->faults[place - 1].from_ns > fault.from_ns; place--)
		model->faults[place] = model->faults[place - 1];
	model->faults[place] = fault;
}

const struct sim_fault *sim_fault_at(const struct sim_model *model, enum sim_fault_kind kind,
				     int64_t raw_ns)
{
	for (size_t i = 0; i < model->fault_count; i++) {
		const struct sim_fault *fault = &model->faults[i];

		if (fault->kind == kind && fault->from_ns <= raw_ns && raw_ns < fault->until_ns)
			return fault;
	}
	return NULL;
}

uint64_t sim_ticks(const struct sim_model *model, int64_t raw_ns)
{
	return ticks_with_error(model, raw_ns, 0);
}

uint64_t sim_reply(const struct sim_model *model, int64_t raw_ns)
{
	const struct sim_fault *stick = sim_fault_at(model, SIM_STICK, raw_ns);
	const struct sim_fault *lie = sim_fault_at(model, SIM_LIE, raw_ns);

	if (sim_fault_at(model, SIM_ZEROS, raw_ns))
		return 0;
	if (sim_fault_at(model, SIM_ONES, raw_ns))
		return counter_mask(model->bits);
	return ticks_with_error(model, stick ? stick->from_ns : raw_ns, lie ? lie->size : 0);
}
