/* `timesync fit`: the daemon's estimator, run over logged readings. */
#include <errno.h>
#include <inttypes.h>

#include "cli/commands.h"
#include "cli/io/format.h"
#include "log_fit.h"
#include "log_span.h"
#include "table.h"

#define LONGEST_FINE_STEP_NS 1000 /* any path's delay varies by more */

struct fit {
	struct timesync_device_info device;
	struct table_options options;
	struct input *input;
	struct output output;
	struct reading_log log;
	struct log_fit_report report;
	uint64_t reversed_rows, notices;
};

static void warn_at(struct fit *fit, uint64_t line, const char *notice)
{
	if (fit->notices++ < LOG_FIT_NOTICES)
		report_warning("%s, line %" PRIu64 ": %s", input_name(fit->input), line, notice);
}

static int add_row(struct fit *fit, const struct table_row *row)
{
	if (row->reading.after_ns < row->reading.before_ns) {
		fit->reversed_rows++;
		warn_at(fit, row->line,
			"after_ns is earlier than before_ns, so the row is left out");
	} else if (reading_log_add(&fit->log, &row->reading, row->line, row->has_restarted) < 0) {
		return report_error("%s, line %" PRIu64 ": out of memory; fit the log in parts",
				    input_name(fit->input), row->line);
	}
	return 0;
}

/* The estimator would take delays for wander, sleep or a step. Times that keep to a fine counter
 * have none, as with cross timestamps. */
static bool may_be_arrivals(const struct fit *fit, enum table_brackets brackets)
{
	const double step_ns = (double)MAX(fit->device.step_ticks, 1) * 1e9 / fit->log.nominal_hz;

	if (brackets == TABLE_BRACKETS_MISSING &&
	    (step_ns > LONGEST_FINE_STEP_NS || fit->log.burst_count < 3))
		return true;
	return brackets != TABLE_BRACKETS_GIVEN && log_bends_often(&fit->log, &fit->device);
}

static int read_log(struct fit *fit)
{
	enum table_brackets brackets;
	struct table_row row;
	struct table *table;
	int r;

	fit->log = (struct reading_log){ .mask = counter_mask(fit->device.bits),
					 .lap_ticks = fit->device.wrap_ticks,
					 .nominal_hz = fit->device.nominal_hz };
	if (table_open(fit->input, &fit->options, &table))
		return EXIT_FAILURE;
	do
		r = table_next(table, &row);
	while (r > 0 && add_row(fit, &row) == 0);
	brackets = table_brackets(table);
	table_close(table);
	reading_log_finish(&fit->log);
	if (r == 0 && fit->reversed_rows > fit->log.reading_count)
		return report_error(
			"cannot fit %s: most brackets end before they begin; check the order of the columns",
			input_name(fit->input));
	if (r == 0 && may_be_arrivals(fit, brackets))
		return report_error(
			"cannot fit %s: the brackets cannot be true, as " TABLE_NO_WIDTH,
			input_name(fit->input));
	return r ? EXIT_FAILURE : 0;
}

static int write_file(struct fit *fit)
{
	const struct timesync_host_info host = { .started_ns = clock_ns(CLOCK_REALTIME),
						 .utc_error_ns = -1 };
	struct log_fit_report *report = &fit->report;
	struct file_writer *writer = NULL;
	int r = file_writer_new(fit->output.fd, &host, &writer);

	if (r == 0)
		r = log_fit(&fit->log, &fit->device, writer, report);
	report->device.rejected_readings += fit->reversed_rows;
	if (r == 0)
		r = file_writer_end_device(writer, &report->device, 0, !report->predicts);
	if (r == 0)
		r = file_writer_finish(writer);
	file_writer_free(writer);
	if (r == -EDOM)
		return report_error("cannot fit %s: %s", input_name(fit->input), report->refusal);
	if (r < 0)
		return report_error("cannot write %s: %s", fit->output.name, strerror(-r));
	for (size_t i = 0; i < MIN(report->notice_count, LOG_FIT_NOTICES); i++)
		warn_at(fit, report->notices[i].line, report->notices[i].text);
	fit->notices += report->notice_count - MIN(report->notice_count, LOG_FIT_NOTICES);
	return 0;
}

static const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

static void print_summary(const struct fit *fit)
{
	const struct timesync_device_info *device = &fit->report.device;
	double hz = 1e9 / slope_to_double(fit->report.last.raw_slope);

	if (fit->notices > LOG_FIT_NOTICES)
		report_warning("%" PRIu64 " more warnings are not shown",
			       fit->notices - LOG_FIT_NOTICES);
	if (fit->report.end_problem)
		report_warning("the log's end is not covered: %s", fit->report.end_problem);
	printf("%s: %" PRIu64 " knots in %" PRIu32 " epoch%s, ending at %s (%+.2f ppm); %" PRIu64
	       " of %" PRIu64 " readings rejected\n",
	       device->name, fit->report.knots, device->epoch, plural(device->epoch), RATE(hz),
	       (hz / device->nominal_hz - 1) * 1e6, device->rejected_readings,
	       fit->log.reading_count + fit->reversed_rows);
}

static int fit_log(struct fit *fit, const char *log_path, const char *output_path)
{
	int status = input_open(log_path, &fit->input);

	if (log_path)
		output_protect(log_path);
	if (status == 0)
		status = output_open_file(&fit->output, output_path);
	if (status == 0)
		status = output_close(&fit->output, read_log(fit) || write_file(fit));
	input_close(fit->input);
	if (status == 0)
		print_summary(fit);
	reading_log_free(&fit->log);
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
		.wander_ppb = counter->wander_ppb,
	};
	SET_TEXT(fit.device.name, "%s", counter->name);
	return fit_log(&fit, operands[0], path);
}
