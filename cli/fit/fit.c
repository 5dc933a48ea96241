/* `timesync fit`: the daemon's estimator, run over logged readings. */
#include <inttypes.h>

#include "clock_steps.h"
#include "cli/commands.h"
#include "cli/io/format.h"
#include "lib/format/file_writer.h"
#include "table.h"

/* A longer pause ends a burst, unless the readings themselves take as long. */
#define MOST_PAUSE_NS (TRACKER_MIN_PERIOD_NS / 2)
#define MOST_NOTICES 10

struct fit {
	struct timesync_device_info device;
	struct table_options options;
	struct input *input;
	struct output output;
	struct tracker *tracker;
	struct clock_steps clock_steps;
	struct file_writer *writer;

	struct timesync_reading burst[TIMESYNC_MAX_BURST];
	size_t burst_count;
	uint64_t burst_line;
	int64_t previous_ns; /* of the last row that was taken */

	uint64_t readings, knots, notices;
};

static int fail_to_write(const struct fit *fit, int error)
{
	return report_error("cannot write %s: %s", fit->output.name, strerror(-error));
}

static void warn_at(struct fit *fit, uint64_t line, const char *notice)
{
	if (fit->notices++ < MOST_NOTICES)
		report_warning("%s, line %" PRIu64 ": %s", input_name(fit->input), line, notice);
}

static void tally(struct fit *fit, const struct tracker_result *result)
{
	struct timesync_device_info *device = &fit->device;

	fit->knots += result->knot_count - result->retract_count;
	device->resyncs++;
	device->rejected_readings += result->rejected_readings;
	device->epoch = fit->clock_steps.last.epoch;
	device->state = result->state;
	device->step_ticks = result->step_ticks;
	device->wander_ppb = result->wander_ppb;
	SET_TEXT(device->problem, "%s", result->problem ? result->problem : "");
	if (result->retract_count)
		warn_at(fit, fit->burst_line,
			"the bursts just before proved false, and are left out");
	else if (result->notice)
		warn_at(fit, fit->burst_line, result->notice);
}

static int feed(struct fit *fit, const struct timesync_reading *readings, size_t count)
{
	struct burst burst = {
		.after.raw_ns = readings[count - 1].after_ns,
		.readings = readings,
		.count = count,
	};
	struct tracker_result result;
	int r;

	tracker_feed(fit->tracker, &burst, &result);
	clock_steps_result(&fit->clock_steps, &result);
	tally(fit, &result);
	r = file_writer_retract(fit->writer, result.retract_count);
	if (r == 0)
		r = file_writer_add_knots(fit->writer, result.knots, result.knot_count);
	return r < 0 ? fail_to_write(fit, r) : 0;
}

static int end_burst(struct fit *fit)
{
	size_t count = fit->burst_count;

	fit->burst_count = 0;
	return count ? feed(fit, fit->burst, count) : 0;
}

/* A log of just one burst may still give a rate, between its two halves. */
static int end_log(struct fit *fit)
{
	size_t half = fit->burst_count / 2;

	if (fit->device.resyncs || !half)
		return end_burst(fit);
	return feed(fit, fit->burst, half) || feed(fit, fit->burst + half, fit->burst_count - half);
}

static bool joins_burst(const struct fit *fit, const struct timesync_reading *reading)
{
	const struct timesync_reading *last = &fit->burst[fit->burst_count - 1];

	/* A step back by one interval puts the next burst right on the heels of this one. */
	if (reading->before_ns - last->after_ns < MOST_PAUSE_NS &&
	    clock_steps_is_one_interval(&fit->clock_steps, (reading->ticks - last->ticks) &
								   counter_mask(fit->device.bits)))
		return false;
	return fit->burst_count < TIMESYNC_MAX_BURST && reading->before_ns >= last->before_ns &&
	       reading->after_ns >= last->after_ns &&
	       reading->before_ns - last->after_ns <=
		       MAX(MOST_PAUSE_NS, (last->after_ns - last->before_ns) / 2);
}

static int add_row(struct fit *fit, struct timesync_reading reading, uint64_t line)
{
	/* Logs that were joined may repeat a row. */
	if (fit->burst_count &&
	    !memcmp(&reading, &fit->burst[fit->burst_count - 1], sizeof(reading)))
		return 0;
	fit->readings++;
	if (reading.after_ns < reading.before_ns) {
		if (end_burst(fit))
			return EXIT_FAILURE;
		fit->clock_steps.time_ran_back = true;
		fit->device.rejected_readings++;
		warn_at(fit, line, "after_ns is earlier than before_ns, so the row is left out");
		return 0;
	}
	if (fit->burst_count && !joins_burst(fit, &reading) && end_burst(fit))
		return EXIT_FAILURE;
	fit->clock_steps.time_ran_back |= reading.before_ns < fit->previous_ns;
	fit->previous_ns = reading.before_ns;
	if (!fit->burst_count)
		fit->burst_line = line;
	fit->burst[fit->burst_count++] = reading;
	return 0;
}

static int read_log(struct fit *fit)
{
	struct table_row row;
	struct table *table;
	int r;

	if (table_open(fit->input, &fit->options, &table))
		return EXIT_FAILURE;
	do
		r = table_next(table, &row);
	while (r > 0 && add_row(fit, row.reading, row.line) == 0);
	table_close(table);
	if (r != 0 || end_log(fit))
		return EXIT_FAILURE;

	if (fit->knots)
		return 0;
	if (fit->device.resyncs < 2)
		return report_error(
			"%s has too few usable readings to give a rate; log at least two, some time apart",
			input_name(fit->input));
	return report_error(
		"no two bursts in %s agree (%s); check --bits, that the rows are in time order, and --hz, which with only two bursts must be right to 200 ppm",
		input_name(fit->input), fit->device.problem);
}

static int write_file(struct fit *fit)
{
	const struct timesync_host_info host = { .started_ns = clock_ns(CLOCK_REALTIME),
						 .utc_error_ns = -1 };
	const struct tracker_config config = {
		.nominal_hz = fit->device.nominal_hz,
		.step_ticks = fit->device.step_ticks,
		.bits = fit->device.bits,
		.wander_ppb = fit->device.wander_ppb,
		.mode = TRACKER_LOGGED,
	};
	int status = 0, r = tracker_new(&config, NULL, &fit->tracker);

	if (r == 0)
		r = file_writer_new(fit->output.fd, &host, &fit->writer);
	if (r == 0)
		status = read_log(fit);
	if (r == 0 && status == 0)
		r = file_writer_end_device(fit->writer, &fit->device, 0, false);
	if (r == 0 && status == 0)
		r = file_writer_finish(fit->writer);
	file_writer_free(fit->writer);
	tracker_free(fit->tracker);
	return r < 0 ? fail_to_write(fit, r) : status;
}

static const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

static void print_summary(const struct fit *fit)
{
	double hz = 1e9 / slope_to_double(fit->clock_steps.last.raw_slope);

	if (fit->notices > MOST_NOTICES)
		report_warning("%" PRIu64 " more warnings are not shown",
			       fit->notices - MOST_NOTICES);
	if (fit->device.problem[0])
		report_warning("the log's end is not covered: %s", fit->device.problem);
	printf("%s: %" PRIu64 " knots in %" PRIu32 " epoch%s, ending at %s (%+.2f ppm); %" PRIu64
	       " of %" PRIu64 " readings rejected\n",
	       fit->device.name, fit->knots, fit->device.epoch, plural(fit->device.epoch), RATE(hz),
	       (hz / fit->device.nominal_hz - 1) * 1e6, fit->device.rejected_readings,
	       fit->readings);
}

static int fit_log(struct fit *fit, const char *log_path, const char *output_path)
{
	int status = input_open(log_path, &fit->input);

	if (log_path)
		output_protect(log_path);
	if (status == 0)
		status = output_open_file(&fit->output, output_path);
	if (status == 0)
		status = output_close(&fit->output, write_file(fit));
	input_close(fit->input);
	if (status == 0)
		print_summary(fit);
	return status;
}

int fit_main(int argc, char **argv)
{
	static const struct usage usage = {
		"fit --device NAME --hz HZ [OPTION]... --output FILE [READINGS.csv]",
		"Run the daemon's estimator over logged readings, and write a calibration file.\n"
		"Each row has the counter between two host times, and the rows are in time order.\n"
		"The columns are before_ns, ticks and after_ns, or before_ms and so on, unless\n"
		"--columns says otherwise. Readings within 5 ms of each other form a burst.",
		0, 1
	};
	struct fit fit = { .options = TABLE_OPTIONS_INIT };
	const struct timesync_counter *counter = &fit.options.counter;
	const char *path = NULL;
	const struct option_spec specs[] = {
		TABLE_OPTIONS(&fit.options),
		TABLE_LOG_OPTIONS(&fit.options),
		{ "output", "FILE", "The calibration file to write", option_text, &path },
		{ 0 },
	};
	char **operands = options_parse(argc, argv, &usage, specs);

	if (table_options_finish(&fit.options))
		return EXIT_USAGE;
	if (!path)
		return report_usage("--output FILE is needed");
	fit.device = (struct timesync_device_info){
		.driver = "fit",
		.rate_source = TIMESYNC_RATE_FROM_USER,
		.nominal_hz = counter->nominal_hz,
		.step_ticks = counter->step_ticks,
		.bits = counter->bits,
		.wrap_ticks = fit.options.wrap_ticks,
		.missing_clocks = fit.options.missing_clocks,
		.wander_ppb =
			counter->wander_ppb ? counter->wander_ppb : TRACKER_DEFAULT_WANDER_PPB,
	};
	SET_TEXT(fit.device.name, "%s", counter->name);
	return fit_log(&fit, operands[0], path);
}
