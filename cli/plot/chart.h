/* A device's history, reduced to one summary for each column of pixels, and its picture. */
#pragma once

#include <math.h>

#include "cli/data/knots.h"

#define CHART_COLUMNS 840

/* Start it as EMPTY_SPREAD. */
struct spread {
	double least, most, sum;
	uint64_t count;
};

#define EMPTY_SPREAD ((struct spread){ .least = INFINITY, .most = -INFINITY })

enum chart_series { SERIES_DRIFT_PPM, SERIES_BOUND_NS, SERIES_COUNT };

struct chart_column {
	struct spread series[SERIES_COUNT];
	uint32_t epoch; /* of its last knot; 0 if it has none */
	bool starts_epoch;
	const char *epoch_cause; /* NULL if the epoch began before the range */
	bool follows_break; /* no line leads here: a new epoch, lost knots or a long silence */
	int64_t largest_step_ns;
};

struct chart {
	const struct timesync_device_info *info;
	struct time_range range; /* ends after it starts */
	uint64_t knot_count, epoch_count, step_count;
	struct spread nominal_hz; /* of its epochs */
	/* What the axes must cover. Drift leaves out warming up, whose first guesses would flatten
	 * the rest. */
	struct spread extent[SERIES_COUNT];
	struct chart_column columns[CHART_COLUMNS];
};

void chart_draw_start(struct output *output, size_t chart_count, const char *host_name);
void chart_draw(struct output *output, const struct chart *chart, size_t index);
void chart_draw_end(struct output *output);
