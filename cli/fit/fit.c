/* `timesync fit`: the daemon's estimator, run over logged readings. */
#include <inttypes.h>

#include "clock_steps.h"
#include "cli/commands.h"
#include "cli/io/csv_reader.h"
#include "cli/io/format.h"
#include "cli/io/options.h"
#include "lib/base/counter_limits.h"
#include "lib/format/file_writer.h"
#include "lib/format/page.h"

/* A longer pause ends a burst, unless the readings themselves take as long. */
#define MOST_PAUSE_NS (TRACKER_MIN_PERIOD_NS / 2)
/* The year 2116. It leaves room for sums of times. */
#define LATEST_NS (UINT64_C(1) << 62)
#define MOST_NOTICES 10

enum { BEFORE, TICKS, AFTER, COLUMN_COUNT };

struct fit {
	struct timesync_device_info device;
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

static int add_row(struct fit *fit, const uint64_t values[COLUMN_COUNT], uint64_t line)
{
	struct timesync_reading reading = { (int64_t)values[BEFORE], values[TICKS],
					    (int64_t)values[AFTER] };

	if (MAX(values[BEFORE], values[AFTER]) > LATEST_NS)
		return report_error("%s, line %" PRIu64
				    ": the times must be nanoseconds since 1970; check the columns",
				    input_name(fit->input), line);
	if (reading.ticks > counter_mask(fit->device.bits))
		return report_error("%s, line %" PRIu64 ": %" PRIu64 " does not fit %" PRIu32
				    " bits; give the counter's width with --bits",
				    input_name(fit->input), line, reading.ticks, fit->device.bits);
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
	static const char *const names[COLUMN_COUNT] = { "before_ns", "ticks", "after_ns" };
	uint64_t values[COLUMN_COUNT], line;
	struct csv_reader *reader;
	int r;

	if (csv_reader_open(fit->input, names, COLUMN_COUNT, &reader))
		return EXIT_FAILURE;
	do
		r = csv_reader_next_values(reader, values, &line);
	while (r > 0 && add_row(fit, values, line) == 0);
	csv_reader_close(reader);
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
		"The columns are before_ns, ticks and after_ns: the counter between two reads of\n"
		"CLOCK_REALTIME, in time order. Readings within 5 ms of each other form a burst.",
		0, 1
	};
	struct fit fit = { .device = { .driver = "fit", .rate_source = TIMESYNC_RATE_FROM_USER } };
	uint64_t bits = 64, wander_ppb = TRACKER_DEFAULT_WANDER_PPB;
	const char *name = NULL, *path = NULL, *limit;
	const struct option_spec specs[] = {
		{ "device", "NAME", "What to call the counter", option_text, &name },
		{ "hz", "HZ", "Its nominal rate", option_real, &fit.device.nominal_hz },
		{ "bits", "N", "Its width, if it wraps (default 64)", option_count, &bits },
		{ "step", "TICKS", "How much it moves at a time (default: found out)", option_count,
		  &fit.device.step_ticks },
		{ "wander-ppb", "PPB", "How much its rate may change in a second (default 2000)",
		  option_count, &wander_ppb },
		{ "output", "FILE", "The calibration file to write", option_text, &path },
		{ 0 },
	};
	char **operands = options_parse(argc, argv, &usage, specs);

	if (!name || !path || fit.device.nominal_hz == 0)
		return report_usage("--device NAME, --hz HZ and --output FILE are all needed");
	if (!device_name_is_valid(name))
		return report_usage("--device takes up to %d letters, digits, '_', '-' and '.'",
				    TIMESYNC_NAME_SIZE - 1);
	fit.device.bits = (uint32_t)MIN(bits, UINT32_MAX);
	fit.device.wander_ppb = (uint32_t)MIN(wander_ppb, UINT32_MAX);
	limit = counter_limit_broken(
		&(struct timesync_counter){ "", fit.device.nominal_hz, fit.device.step_ticks,
					    fit.device.bits, fit.device.wander_ppb });
	if (limit)
		return report_usage("--%s", limit);
	SET_TEXT(fit.device.name, "%s", name);
	return fit_log(&fit, operands[0], path);
}
