/* Fills in what a driver could not learn from its device. */
#include "driver.h"
#include "lib/base/util.h"

#include <string.h>

/* Any value would do, since the rate is measured; this one reads ticks as nanoseconds. */
#define DEFAULT_HZ 1e9
#define DEFAULT_BURST_READINGS 16

static const struct {
	const char *model;
	double hz;
} chip_rates[] = {
	{ "Ascend 910B", 50e6 },
	{ "Ascend 310B", 50e6 },
};

static void set_rate(struct counter_traits *traits, double hz, enum timesync_rate_source source)
{
	traits->nominal_hz = hz;
	traits->rate_source = source;
}

static void complete_rate(const struct device_spec *spec, struct counter_traits *traits)
{
	if (spec_text(spec, "hz", NULL))
		set_rate(traits, spec_number(spec, "hz", 0), TIMESYNC_RATE_FROM_USER);
	if (traits->nominal_hz > 0)
		return;
	set_rate(traits, DEFAULT_HZ, TIMESYNC_RATE_FROM_DEFAULT);
	for (size_t i = 0; i < ARRAY_SIZE(chip_rates); i++)
		if (strcmp(chip_rates[i].model, traits->model) == 0)
			set_rate(traits, chip_rates[i].hz, TIMESYNC_RATE_FROM_CHIP_TABLE);
}

static uint64_t choose(const struct device_spec *spec, const char *key, uint64_t learnt,
		       uint64_t fallback)
{
	return spec_integer(spec, key, learnt ? learnt : fallback);
}

void driver_complete_traits(const struct device_spec *spec, struct counter_traits *traits)
{
	complete_rate(spec, traits);
	traits->bits = (unsigned int)choose(spec, "bits", traits->bits, 64);
	traits->step_ticks = choose(spec, "step", traits->step_ticks, 1);
	traits->burst_readings =
		(unsigned int)choose(spec, "burst", traits->burst_readings, DEFAULT_BURST_READINGS);
	traits->wander_ppb = (uint32_t)choose(spec, "wander_ppb", traits->wander_ppb, 0);
}
