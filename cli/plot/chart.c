/* Draws charts as SVG: for each device a heading, a panel for each series, and a time axis. */
#include "chart.h"

#include <inttypes.h>

#include "cli/io/format.h"
#include "lib/base/text.h"

/* In pixels. The origin of a chart is the top left corner of its first panel. */
#define LEFT_MARGIN 96
#define RIGHT_MARGIN 44
#define WIDTH (LEFT_MARGIN + CHART_COLUMNS + RIGHT_MARGIN)
#define HEADING_HEIGHT 56
#define PANELS_HEIGHT 284
#define CHART_HEIGHT (HEADING_HEIGHT + PANELS_HEIGHT + 48)
#define LABEL_WIDTH 130
#define CHARACTER_WIDTH 7

static const struct panel {
	const char *style;
	const char *title;
	int top, height;
	bool logarithmic;
} panels[SERIES_COUNT] = {
	[SERIES_DRIFT_PPM] = { "drift", "Drift (ppm)", 0, 170, false },
	[SERIES_BOUND_NS] = { "bound", "Bound at resync", 184, 100, true },
};

static const char style_sheet[] =
	"text{font:12px sans-serif;fill:#39424e}\n"
	".name{font-size:15px;font-weight:bold;fill:#111}\n"
	".middle{text-anchor:middle}.end{text-anchor:end}\n"
	".frame{fill:none;stroke:#9aa4b1}.grid{stroke:#e3e7ec}\n"
	".drift{stroke:#1565c0}.bound{stroke:#00796b}\n"
	".mean{fill:none;stroke-width:1.5;stroke-linejoin:round;stroke-linecap:round}\n"
	".spread{fill:none;opacity:.3}\n"
	".clipped{fill:#e65100}\n"
	"path.epoch{stroke:#6a4fb3}text.epoch{fill:#6a4fb3}\n"
	"path.step{stroke:#c62828;stroke-dasharray:4 3}text.step{fill:#c62828}\n";

/* A vertical axis. For a logarithmic panel it counts powers of ten. */
struct axis {
	const struct panel *panel;
	double low, high, step;
};

static void print_escaped(struct output *output, const char *text)
{
	const char *safe = TEXT_SAFE(text);

	for (; *safe; safe++) {
		if (strchr("<>&", *safe))
			output_printf(output, "&#%d;", *safe);
		else
			output_write(output, safe, 1);
	}
}

static void draw_label(struct output *output, const char *style, double x, double y,
		       const char *text)
{
	output_printf(output, "<text class='%s' x='%.1f' y='%.1f'>%s</text>\n", style, x, y, text);
}

static int text_width(const char *text)
{
	return CHARACTER_WIDTH * (int)strlen(text);
}

static void draw_upright(struct output *output, const char *style, double x)
{
	for (size_t i = 0; i < SERIES_COUNT; i++)
		output_printf(output, "<path class='%s' d='M%.1f %dv%d'/>\n", style, x,
			      panels[i].top, panels[i].height);
}

static struct axis fit_axis(const struct panel *panel, const struct spread *extent)
{
	struct axis axis = { .panel = panel };
	double least = extent->least, most = extent->most, rough;

	if (panel->logarithmic) {
		least = floor(log10(least));
		most = floor(log10(most)) + 1;
		axis.step = ceil((most - least) / 4);
	} else {
		rough = fmax(most - least, 0.002) / 5;
		axis.step = pow(10, floor(log10(rough)));
		axis.step *= rough > 5 * axis.step ? 10 :
			     rough > 2 * axis.step ? 5 :
			     rough > axis.step	   ? 2 :
						     1;
		least -= rough / 8;
		most += rough / 8;
	}
	axis.low = floor(least / axis.step) * axis.step;
	axis.high = fmax(ceil(most / axis.step) * axis.step, axis.low + axis.step);
	return axis;
}

/* Values off the axis stay at its edge. */
static double y_of(const struct axis *axis, double value)
{
	double level = axis->panel->logarithmic ? log10(value) : value;
	double share = (axis->high - level) / (axis->high - axis->low);

	return axis->panel->top + axis->panel->height * CLAMP(share, 0, 1);
}

static void draw_axis(struct output *output, const struct axis *axis)
{
	int decimals = (int)fmax(0, ceil(-log10(axis->step) - 0.01));

	for (long i = 0; i <= lround((axis->high - axis->low) / axis->step); i++) {
		double level = (round(axis->low / axis->step) + (double)i) * axis->step;
		double value = axis->panel->logarithmic ? pow(10, level) : level;
		struct formatted label = formatted_duration(value);

		if (!axis->panel->logarithmic)
			SET_TEXT(label.text, "%.*f", decimals, value);
		output_printf(output, "<path class='grid' d='M0 %.1fh%d'/>\n", y_of(axis, value),
			      CHART_COLUMNS);
		draw_label(output, "end", -7, y_of(axis, value) + 4, label.text);
	}
}

/* A line through each column's mean, over a band from its least to its most. */
static void draw_series(struct output *output, const struct chart *chart, size_t series,
			const struct axis *axis)
{
	bool started = false;

	output_printf(output, "<path class='spread %s' d='M0 0", axis->panel->style);
	for (int x = 0; x < CHART_COLUMNS; x++) {
		const struct spread *spread = &chart->columns[x].series[series];

		if (spread->count > 1)
			output_printf(output, "M%d.5 %.1fV%.1f", x, y_of(axis, spread->least),
				      y_of(axis, spread->most));
	}
	output_printf(output, "'/>\n<path class='mean %s' d='", axis->panel->style);
	for (int x = 0; x < CHART_COLUMNS; x++) {
		const struct spread *spread = &chart->columns[x].series[series];
		bool joined = started && !chart->columns[x].follows_break;

		if (spread->count == 0)
			continue;
		/* "h0" makes a point that stands alone show as a dot. */
		output_printf(output, joined ? "L%d.5 %.1f" : "M%d.5 %.1fh0", x,
			      y_of(axis, spread->sum / (double)spread->count));
		started = true;
	}
	output_text(output, "'/>\n");
}

/* A triangle on the edge for each column that goes beyond it, and a note of the farthest value. */
static void draw_clipping(struct output *output, const struct chart *chart, size_t series,
			  const struct axis *axis, bool is_top)
{
	int edge_y = axis->panel->top + (is_top ? 0 : axis->panel->height);
	double sign = is_top ? 1 : -1, limit = is_top ? axis->high : -axis->low, farthest = limit;
	char note[2 * FORMAT_SIZE];

	for (int x = 0; x < CHART_COLUMNS; x++) {
		const struct spread *spread = &chart->columns[x].series[series];
		double value = is_top ? spread->most : -spread->least;

		if (value <= limit)
			continue;
		farthest = fmax(farthest, value);
		output_printf(output, "<path class='clipped' d='M%d.5 %dl4 %.0fh-8z'/>\n", x,
			      edge_y, 7 * sign);
	}
	if (farthest == limit)
		return;
	SET_TEXT(note, "off the scale while warming up: %.6g", sign * farthest);
	draw_label(output, "clipped", 8, edge_y + (is_top ? 30 : -12), note);
}

static void draw_panel(struct output *output, const struct chart *chart, size_t series)
{
	const struct panel *panel = &panels[series];

	if (chart->extent[series].count) {
		struct axis axis = fit_axis(panel, &chart->extent[series]);

		draw_axis(output, &axis);
		draw_series(output, chart, series, &axis);
		/* A logarithmic axis covers every value. */
		for (int is_top = 0; !panel->logarithmic && is_top <= 1; is_top++)
			draw_clipping(output, chart, series, &axis, is_top);
	}
	output_printf(output, "<rect class='frame' y='%d' width='%d' height='%d'/>\n", panel->top,
		      CHART_COLUMNS, panel->height);
	output_printf(output,
		      "<text class='middle' transform='translate(%d %d) rotate(-90)'>%s</text>\n",
		      22 - LEFT_MARGIN, panel->top + panel->height / 2, panel->title);
}

static int64_t time_step_ns(double span_ns)
{
	static const int64_t steps_ms[] = { 1,	      2,       5,	10,	 20,	  50,
					    100,      200,     500,	1000,	 2000,	  5000,
					    10000,    15000,   30000,	60000,	 120000,  300000,
					    600000,   900000,  1800000, 3600000, 7200000, 10800000,
					    21600000, 43200000 };
	const double least_ns = span_ns / 9;

	for (size_t i = 0; i < ARRAY_SIZE(steps_ms); i++) {
		if ((double)(steps_ms[i] * NS_PER_MS) >= least_ns)
			return steps_ms[i] * NS_PER_MS;
	}
	return (int64_t)ceil(least_ns / (double)NS_PER_DAY) * NS_PER_DAY;
}

static void draw_time_axis(struct output *output, const struct time_range *range)
{
	const int date_length = (int)strlen("2026-03-01");
	double span_ns = (double)((uint64_t)range->to_ns - (uint64_t)range->from_ns);
	int64_t step_ns = time_step_ns(span_ns);
	int time_length = step_ns < NS_PER_S ? 12 : step_ns < 60 * NS_PER_S ? 8 : 5;
	struct formatted date = { "" };

	for (int64_t i = range->from_ns / step_ns; i <= range->to_ns / step_ns; i++) {
		double x = (double)((uint64_t)(i * step_ns) - (uint64_t)range->from_ns) / span_ns *
				   (CHART_COLUMNS - 1) +
			   0.5;
		struct formatted iso = formatted_iso(i * step_ns), time;

		if (i * step_ns < range->from_ns || i * step_ns > range->to_ns)
			continue;
		draw_upright(output, "grid", x);
		SET_TEXT(time.text, "%.*s", time_length, iso.text + date_length + 1);
		draw_label(output, "middle", x, PANELS_HEIGHT + 17, time.text);
		if (strncmp(date.text, iso.text, (size_t)date_length) != 0) {
			SET_TEXT(date.text, "%.*s", date_length, iso.text);
			draw_label(output, "middle", x, PANELS_HEIGHT + 32, date.text);
		}
	}
	draw_label(output, "end", -46, PANELS_HEIGHT + 17, "UTC");
}

/* Each gets a line, which shows the whole label under the pointer. An epoch too short for its label
 * has it down the line, or it would seem to name the next. */
static void draw_epochs(struct output *output, const struct chart *chart)
{
	int end_x = CHART_COLUMNS + RIGHT_MARGIN;
	int next_line_x = CHART_COLUMNS;

	for (int x = CHART_COLUMNS - 1; x >= 0; x--) {
		const struct chart_column *column = &chart->columns[x];
		char whole[2 * FORMAT_SIZE];
		bool is_last = end_x > CHART_COLUMNS;

		if (!column->starts_epoch)
			continue;
		SET_TEXT(whole, "epoch %" PRIu32 "%s%s", column->epoch,
			 column->epoch_cause ? ": " : "", column->epoch_cause ?: "");
		output_printf(output, "<g><title>%s</title>\n", whole);
		draw_upright(output, "epoch", x + 0.5);
		output_text(output, "</g>\n");
		if (is_last || text_width(whole) <= end_x - x)
			draw_label(output, "epoch", end_x = MIN(x, end_x - text_width(whole)), -6,
				   whole);
		else if (next_line_x - x >= 4 * CHARACTER_WIDTH)
			output_printf(
				output,
				"<text class='epoch' transform='translate(%d 4) rotate(90)'>%s</text>\n",
				x + 4, whole);
		next_line_x = x;
		end_x = MIN(end_x, x);
	}
}

static void draw_steps(struct output *output, const struct chart *chart)
{
	char label[2 * FORMAT_SIZE];
	int next_step_x = 0;

	for (int x = 0; x < CHART_COLUMNS; x++) {
		int64_t step_ns = chart->columns[x].largest_step_ns;

		if (step_ns)
			draw_upright(output, "step", x + 0.5);
		if (step_ns && x >= next_step_x) {
			bool fits = x + LABEL_WIDTH < CHART_COLUMNS;

			SET_TEXT(label, "host step %s%s", step_ns > 0 ? "+" : "",
				 DURATION(step_ns));
			draw_label(output, fits ? "step" : "step end", fits ? x + 5 : x - 4, 15,
				   label);
			next_step_x =
				x + (x + 2 * LABEL_WIDTH < CHART_COLUMNS ? 1 : 2) * LABEL_WIDTH;
		}
	}
}

static void draw_heading(struct output *output, const struct chart *chart)
{
	const struct spread *hz = &chart->nominal_hz;

	output_text(output, "<text class='name' y='-28'>");
	print_escaped(output, chart->info->name);
	output_printf(output, "</text>\n<text class='end' x='%d' y='-28'>nominal %s", CHART_COLUMNS,
		      RATE(hz->count ? hz->least : chart->info->nominal_hz));
	if (hz->most > hz->least)
		output_printf(output, " to %s", RATE(hz->most));
	output_printf(output,
		      " · resyncs: %" PRIu64 " · epochs: %" PRIu64 " · host steps: %" PRIu64
		      "</text>\n",
		      chart->knot_count, chart->epoch_count, chart->step_count);
}

void chart_draw_start(struct output *output, size_t chart_count, const char *host_name)
{
	size_t height = chart_count * CHART_HEIGHT;

	output_printf(
		output,
		"<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%zu' viewBox='0 0 %d %zu'>\n",
		WIDTH, height, WIDTH, height);
	output_text(output, "<title>Drift and bound");
	output_text(output, *host_name ? " on " : "");
	print_escaped(output, host_name);
	output_printf(output, "</title>\n<style>\n%s</style>\n", style_sheet);
	output_text(output, "<rect width='100%' height='100%' fill='#fff'/>\n");
}

void chart_draw(struct output *output, const struct chart *chart, size_t index)
{
	output_printf(output, "<g transform='translate(%d %zu)'>\n", LEFT_MARGIN,
		      index * CHART_HEIGHT + HEADING_HEIGHT);
	draw_heading(output, chart);
	draw_time_axis(output, &chart->range);
	for (size_t series = 0; series < SERIES_COUNT; series++)
		draw_panel(output, chart, series);
	draw_epochs(output, chart);
	draw_steps(output, chart);
	if (chart->knot_count == 0)
		draw_label(output, "middle", CHART_COLUMNS / 2.0, panels[0].height / 2.0,
			   "No resyncs in this range");
	output_text(output, "</g>\n");
}

void chart_draw_end(struct output *output)
{
	output_text(output, "</svg>\n");
}
