/* `timesync plot`: reduces any number of knots to a chart for each device. */
#include <unistd.h>

#include "chart.h"
#include "epoch_cause.h"
#include "cli/commands.h"
#include "cli/data/selection.h"

/* No line is drawn across a silence that is longer than both of these. */
#define SILENCE_NS (60 * NS_PER_S)
#define SILENCE_INTERVALS 10

static void spread_add(struct spread *spread, double value)
{
	if (!isfinite(value))
		return;
	spread->least = MIN(spread->least, value);
	spread->most = MAX(spread->most, value);
	spread->sum += value;
	spread->count++;
}

static double ns_between(int64_t from_ns, int64_t to_ns)
{
	return to_ns < from_ns ? 0 : (double)((uint64_t)to_ns - (uint64_t)from_ns);
}

static struct chart_column *column_at(struct chart *chart, int64_t ns)
{
	double share = ns_between(chart->range.from_ns, ns) /
		       ns_between(chart->range.from_ns, chart->range.to_ns);

	return &chart->columns[lround(share * (CHART_COLUMNS - 1))];
}

struct gatherer {
	struct chart *chart;
	struct timesync_device *device;
	struct timesync_device_info info; /* with the nominal rate of the present epoch */
	struct timesync_dev_time_info previous;
	double interval_ns; /* between that knot and the one before it */
	struct spread warm_drift_ppm;
};

static void add_knot(struct gatherer *gatherer, const struct timesync_dev_time_info *knot)
{
	struct chart *chart = gatherer->chart;
	struct chart_column *column = column_at(chart, knot->start_realtime_ns);
	double interval_ns =
		ns_between(gatherer->previous.start_realtime_ns, knot->start_realtime_ns);
	double bound_ns = (double)MAX(knot_bound_ns(knot), 1);
	bool new_epoch = knot->epoch != gatherer->previous.epoch;
	struct timesync_epoch_info epoch;
	double drift_ppm;

	if (new_epoch && timesync_describe_epoch(gatherer->device, knot->epoch, &epoch) == 0)
		gatherer->info.nominal_hz = epoch.nominal_hz;
	drift_ppm = knot_drift_ppm(knot, &gatherer->info);
	spread_add(&chart->nominal_hz, gatherer->info.nominal_hz);
	column->epoch = knot->epoch;
	column->starts_epoch |= new_epoch;
	if (new_epoch)
		column->epoch_cause = epoch_cause(gatherer->device, &gatherer->previous, knot);
	column->follows_break |=
		new_epoch || knot->position != gatherer->previous.position + 1 ||
		interval_ns > fmax(SILENCE_NS, SILENCE_INTERVALS * gatherer->interval_ns);
	if (knot->host_step_ns) {
		chart->step_count++;
		if (fabs((double)knot->host_step_ns) > fabs((double)column->largest_step_ns))
			column->largest_step_ns = knot->host_step_ns;
	}
	spread_add(&column->series[SERIES_DRIFT_PPM], drift_ppm);
	spread_add(&column->series[SERIES_BOUND_NS], bound_ns);
	spread_add(&chart->extent[SERIES_DRIFT_PPM], drift_ppm);
	spread_add(&chart->extent[SERIES_BOUND_NS], bound_ns);
	if (!(knot->flags & TIMESYNC_KNOT_WARMING_UP))
		spread_add(&gatherer->warm_drift_ppm, drift_ppm);
	chart->knot_count++;
	chart->epoch_count += new_epoch;
	gatherer->interval_ns = interval_ns;
	gatherer->previous = *knot;
}

static int gather(struct chart *chart, const struct data_source *data_source,
		  struct timesync_device *device)
{
	struct gatherer gatherer = { .chart = chart,
				     .device = device,
				     .info = *chart->info,
				     .warm_drift_ppm = EMPTY_SPREAD };
	const struct timesync_dev_time_info *knot;
	struct knot_walk walk;

	for (size_t series = 0; series < SERIES_COUNT; series++) {
		chart->extent[series] = EMPTY_SPREAD;
		for (size_t x = 0; x < CHART_COLUMNS; x++)
			chart->columns[x].series[series] = EMPTY_SPREAD;
	}
	knots_start(&walk, data_source, device, chart->range, 0);
	while ((knot = knots_next(&walk))) {
		if (!(knot->flags & TIMESYNC_KNOT_VOID))
			add_knot(&gatherer, knot);
	}
	if (gatherer.warm_drift_ppm.count)
		chart->extent[SERIES_DRIFT_PPM] = gatherer.warm_drift_ppm;
	return walk.status;
}

/* Narrows the range to the knots in it, so that all charts share one time axis. */
static int find_range(const struct selection *selection, struct time_range *range)
{
	const struct timesync_dev_time_info *knot;
	struct knot_walk walk;

	*range = (struct time_range){ INT64_MAX, INT64_MIN };
	for (size_t i = 0; i < selection->count; i++) {
		knots_start(&walk, &selection->data_source, selection->devices[i].device,
			    selection->range, 0);
		while ((knot = knots_next(&walk))) {
			range->from_ns = MIN(range->from_ns, knot->start_realtime_ns);
			range->to_ns = MAX(range->to_ns, knot->start_realtime_ns);
		}
		if (walk.status)
			return walk.status;
	}
	if (range->from_ns >= range->to_ns)
		return selection_fail_empty(selection);
	return 0;
}

static int draw_all(const struct selection *selection, struct output *output)
{
	struct timesync_host_info host = { 0 };
	struct time_range range;
	struct chart chart;

	if (find_range(selection, &range))
		return EXIT_FAILURE;
	timesync_describe_host(selection->data_source.ts, &host);
	chart_draw_start(output, selection->count, host.host_name);
	for (size_t i = 0; i < selection->count; i++) {
		chart = (struct chart){ .info = &selection->devices[i].info,
					.range = range,
					.nominal_hz = EMPTY_SPREAD };
		if (gather(&chart, &selection->data_source, selection->devices[i].device))
			return EXIT_FAILURE;
		chart_draw(output, &chart, i);
	}
	chart_draw_end(output);
	return 0;
}

int plot_main(int argc, char **argv)
{
	static const struct usage usage = {
		"plot [OPTION]... [--output FILE]",
		"Settle, then draw each device's drift, bound, epochs and host clock steps in one\n"
		"self-contained SVG, whose size does not depend on the length of the history.",
		0, 0
	};
	struct selection selection = { .range = ALL_TIME };
	const char *path = NULL;
	const struct option_spec specs[] = { SELECTION_OPTIONS(&selection),
					     OUTPUT_OPTION(&path),
					     { 0 } };
	struct output output;
	int status;

	options_parse(argc, argv, &usage, specs);
	if (!path && isatty(STDOUT_FILENO))
		return report_usage("name the picture, as in --output drift.svg");
	status = selection_open(&selection);
	if (status == 0)
		status = output_open(&output, path);
	if (status == 0)
		status = output_close(&output, draw_all(&selection, &output));
	selection_close(&selection);
	return status;
}
