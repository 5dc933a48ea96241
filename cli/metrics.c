/* `timesync metrics`: the Prometheus text format. A figure that is not known is left out. */
#include <math.h>

#include "commands.h"
#include "cli/data/knots.h"
#include "cli/data/snapshot.h"
#include "lib/base/text.h"

struct metric {
	const char *name;
	const char *help;
	double value; /* NAN if unknown */
};

#define DEVICE_METRIC_COUNT 11

struct device_metrics {
	struct metric rows[DEVICE_METRIC_COUNT];
};

static double seconds_if(bool known, int64_t ns)
{
	return known ? (double)ns / 1e9 : NAN;
}

static struct device_metrics measure(const struct device_snapshot *device)
{
	const struct timesync_device_info *info = &device->info;
	const struct timesync_dev_time_info *knot = &device->knot;
	bool known = device->has_knot;

	return (struct device_metrics){ {
		{ "device_bound_seconds", "Bound of the last resync.",
		  seconds_if(known, knot_bound_ns(knot)) },
		{ "device_live_bound_seconds", "Bound of a value stamped just now.",
		  seconds_if(device->live_bound_ns >= 0, device->live_bound_ns) },
		{ "device_sample_age_seconds", "Time since the last good resync.",
		  seconds_if(known, device->age_ns) },
		{ "device_bracket_seconds", "Narrowest read bracket of the last resync.",
		  seconds_if(known, knot->bracket_ns) },
		{ "device_frequency_hertz", "Measured rate.", known ? knot->frequency_hz : NAN },
		{ "device_drift_ppm", "Measured rate less nominal rate, in parts per million.",
		  known ? knot_drift_ppm(knot, info) : NAN },
		{ "device_resyncs_total", "Resyncs.", (double)info->resyncs },
		{ "device_rejected_readings_total", "Readings that the estimator rejected.",
		  (double)info->rejected_readings },
		{ "device_failed_reads_total", "Reads that failed.", (double)info->failed_reads },
		{ "device_lost_spans_total", "Spans that firmware sent and the store never got.",
		  (double)info->lost_spans },
		{ "device_epochs_total", "Epochs; a reset or a reboot starts one.", info->epoch },
	} };
}

static void print_heading(struct output *output, const char *name, const char *help)
{
	const char *suffix = strrchr(name, '_');

	output_printf(output, "# HELP timesync_%s %s\n# TYPE timesync_%s %s\n", name, help, name,
		      suffix && !strcmp(suffix, "_total") ? "counter" : "gauge");
}

static void print_label(struct output *output, const char *before, const char *text)
{
	const char *safe = TEXT_SAFE(text);

	output_printf(output, "%s=\"", before);
	for (; *safe; safe++) {
		if (*safe == '\\' || *safe == '"')
			output_text(output, "\\");
		output_write(output, safe, 1);
	}
	output_text(output, "\"");
}

/* Leaves the braces open for more labels. */
static void start_sample(struct output *output, const char *name,
			 const struct device_snapshot *device)
{
	output_printf(output, "timesync_%s", name);
	print_label(output, "{device", device->info.name);
}

static void print_host(struct output *output, const struct snapshot *snapshot)
{
	const struct timesync_host_info *host = &snapshot->host;
	const struct metric metrics[] = {
		{ "up", "Whether the daemon answers.", !snapshot->problem },
		{ "start_time_seconds", "Unix time at which the daemon started.",
		  (double)host->started_ns / 1e9 },
		{ "clients", "Connected clients.", host->client_count },
		{ "host_clock_steps_total", "Steps of CLOCK_REALTIME.", (double)host->clock_steps },
		{ "host_utc_error_known", "Whether the kernel knows the host clock's error.",
		  host->utc_error_ns >= 0 },
		{ "host_utc_error_seconds", "How far the host clock may be from UTC.",
		  seconds_if(host->utc_error_ns >= 0, host->utc_error_ns) },
		{ "store_healthy", "Whether the store has no problem.", !host->store_problem[0] },
		{ "store_size_bytes", "Size of the store.", (double)host->store_bytes },
		{ "store_write_errors_total", "Writes to the store that failed.",
		  (double)host->store_write_errors },
	};

	for (size_t i = 0; i < (snapshot->problem ? 1 : ARRAY_SIZE(metrics)); i++) {
		if (isnan(metrics[i].value))
			continue;
		print_heading(output, metrics[i].name, metrics[i].help);
		output_printf(output, "timesync_%s %.15g\n", metrics[i].name, metrics[i].value);
	}
}

static void print_identities(struct output *output, const struct snapshot *snapshot)
{
	print_heading(output, "device_info", "What the device is.");
	for (size_t i = 0; i < snapshot->device_count; i++) {
		const struct timesync_device_info *info = &snapshot->devices[i].info;

		start_sample(output, "device_info", &snapshot->devices[i]);
		print_label(output, ",driver", info->driver);
		print_label(output, ",identity", info->identity);
		print_label(output, ",pci_address", info->pci_address);
		print_label(output, ",model", info->model);
		output_text(output, "} 1\n");
	}
}

static void print_states(struct output *output, const struct snapshot *snapshot)
{
	print_heading(output, "device_state", "1 for the state that the device is in, else 0.");
	for (size_t i = 0; i < snapshot->device_count; i++) {
		for (uint32_t state = 0; state <= TIMESYNC_STATE_RELEASED; state++) {
			start_sample(output, "device_state", &snapshot->devices[i]);
			print_label(output, ",state", timesync_state_name(state));
			output_printf(output, "} %d\n", state == snapshot->devices[i].info.state);
		}
	}
}

static void print_devices(struct output *output, const struct snapshot *snapshot)
{
	print_identities(output, snapshot);
	print_states(output, snapshot);
	/* The format wants all samples of a metric together. */
	for (size_t row = 0; row < DEVICE_METRIC_COUNT; row++) {
		for (size_t i = 0; i < snapshot->device_count; i++) {
			struct metric metric = measure(&snapshot->devices[i]).rows[row];

			if (i == 0)
				print_heading(output, metric.name, metric.help);
			if (isnan(metric.value))
				continue;
			start_sample(output, metric.name, &snapshot->devices[i]);
			output_printf(output, "} %.15g\n", metric.value);
		}
	}
}

int metrics_main(int argc, char **argv)
{
	static const struct usage usage = {
		"metrics [OPTION]...",
		"Print the state of the daemon and its devices as Prometheus text. With no daemon it\n"
		"prints 'timesync_up 0' and still succeeds, so that old figures are replaced.",
		0, 0
	};
	struct data_source data_source = { 0 };
	const char *path = NULL;
	const struct option_spec specs[] = { DAEMON_OPTION(&data_source),
					     OUTPUT_OPTION(&path),
					     { 0 } };
	struct snapshot snapshot;
	struct output output;

	options_parse(argc, argv, &usage, specs);
	if (output_open(&output, path))
		return EXIT_FAILURE;
	snapshot_take(&snapshot, &data_source);
	print_host(&output, &snapshot);
	if (snapshot.problem)
		report_warning("%s", snapshot.problem);
	else
		print_devices(&output, &snapshot);
	snapshot_free(&snapshot);
	return output_close(&output, 0);
}
