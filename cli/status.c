/* `timesync status`: the daemon, the host's clock, the store and each device, at a glance. */
#include <inttypes.h>

#include "commands.h"
#include "cli/data/knots.h"
#include "cli/data/snapshot.h"
#include "cli/io/format.h"
#include "lib/base/text.h"

#define CLEAR_SCREEN "\033[H\033[J"

/* In the order of enum timesync_rate_source. */
static const char *const rate_sources[] = { "device", "chip-table", "default", "user" };

struct screen {
	struct data_source data_source;
	struct snapshot snapshot;
	struct output output;
	bool as_json, watch;
};

/* A page goes on saying "tracking" after its daemon has died. */
static const char *state_name(const struct screen *screen, const struct device_snapshot *device)
{
	return screen->snapshot.problem ? "unknown" : timesync_state_name(device->info.state);
}

static void json_optional_ns(struct json *json, const char *key, int64_t ns)
{
	if (ns < 0)
		json_null(json, key);
	else
		json_int(json, key, ns);
}

static void print_json_host(struct json *json, const struct screen *screen)
{
	const struct timesync_host_info *host = &screen->snapshot.host;

	json_open_object(json, "host");
	json_bool(json, "daemon_running", !screen->snapshot.problem && !screen->data_source.file);
	json_text(json, "problem", screen->snapshot.problem);
	json_optional_ns(json, "utc_error_ns", host->utc_error_ns);
	if (!screen->snapshot.problem) {
		json_text(json, "host_name", host->host_name);
		json_text(json, "boot_id", host->boot_id);
		json_int(json, "daemon_pid", host->daemon_pid);
		json_int(json, "started_ns", host->started_ns);
		json_uint(json, "client_count", host->client_count);
		json_uint(json, "clock_steps", host->clock_steps);
		json_uint(json, "store_bytes", host->store_bytes);
		json_uint(json, "store_write_errors", host->store_write_errors);
		json_optional_text(json, "store_problem", host->store_problem);
	}
	json_close_object(json);
}

static void print_json_device(struct json *json, const struct screen *screen,
			      const struct device_snapshot *device)
{
	const struct timesync_device_info *info = &device->info;

	json_open_object(json, NULL);
	json_text(json, "name", info->name);
	json_text(json, "state", state_name(screen, device));
	json_optional_text(json, "problem", info->problem);
	json_text(json, "driver", info->driver);
	json_optional_text(json, "identity", info->identity);
	json_optional_text(json, "pci_address", info->pci_address);
	json_optional_text(json, "model", info->model);
	json_uint(json, "owner_uid", info->owner_uid);
	json_real(json, "nominal_hz", info->nominal_hz, 3);
	json_text(json, "rate_source",
		  info->rate_source < ARRAY_SIZE(rate_sources) ? rate_sources[info->rate_source] :
								 NULL);
	json_uint(json, "bits", info->bits);
	json_uint(json, "step_ticks", info->step_ticks);
	json_uint(json, "wander_ppb", info->wander_ppb);
	json_uint(json, "epoch", info->epoch);
	json_int(json, "period_ns", info->period_ns);
	json_uint(json, "resyncs", info->resyncs);
	json_uint(json, "rejected_readings", info->rejected_readings);
	json_uint(json, "failed_reads", info->failed_reads);
	json_uint(json, "lost_spans", info->lost_spans);
	json_optional_ns(json, "age_ns", device->has_knot ? device->age_ns : -1);
	json_optional_ns(json, "live_bound_ns", device->live_bound_ns);
	if (device->oldest_ns != INT64_MIN)
		json_int(json, "oldest_ns", device->oldest_ns);
	if (device->has_knot) {
		json_open_object(json, "knot");
		knot_to_json(json, &device->knot, info);
		json_close_object(json);
	} else {
		json_null(json, "knot");
	}
	json_close_object(json);
}

static void print_json(struct screen *screen)
{
	struct json json;

	json_start(&json, &screen->output, !screen->watch);
	json_open_object(&json, NULL);
	print_json_host(&json, screen);
	json_open_array(&json, "devices");
	for (size_t i = 0; i < screen->snapshot.device_count; i++)
		print_json_device(&json, screen, &screen->snapshot.devices[i]);
	json_close_array(&json);
	json_close_object(&json);
}

static void print_host(struct screen *screen)
{
	const struct timesync_host_info *host = &screen->snapshot.host;
	struct output *output = &screen->output;

	/* A file from `fit` knows no host. */
	if (host->host_name[0])
		output_printf(output, "Host:    %s, boot %s\n", TEXT_SAFE(host->host_name),
			      TEXT_SAFE(host->boot_id));
	if (!screen->data_source.file) {
		output_printf(output,
			      "Daemon:  process %" PRId32 ", up %s, clients: %" PRIu32
			      ", host clock steps: %" PRIu64 "\n",
			      host->daemon_pid,
			      DURATION(MAX(clock_ns(CLOCK_REALTIME) - host->started_ns, 0)),
			      host->client_count, host->clock_steps);
		output_printf(output, "Store:   %.1f MB, write errors: %" PRIu64 "\n",
			      (double)host->store_bytes / 1e6, host->store_write_errors);
	}
	if (host->store_problem[0])
		output_printf(output, "         PROBLEM: %s\n", TEXT_SAFE(host->store_problem));
	if (host->utc_error_ns < 0)
		output_text(output, "UTC:     the host clock's own error is unknown");
	else
		output_printf(output, "UTC:     the host clock is within %s",
			      DURATION(host->utc_error_ns));
	output_text(output, "; bounds do not include it\n\n");
}

/* A file has no present, so its table says what it covers in place of state and age. */
static void print_device(struct screen *screen, const struct device_snapshot *device,
			 int name_width)
{
	const struct timesync_dev_time_info *knot = &device->knot;
	struct output *output = &screen->output;

	output_printf(output, "%-*s ", name_width, TEXT_SAFE(device->info.name));
	if (!screen->data_source.file)
		output_printf(output, " %-*s", device->has_knot ? 10 : 0,
			      state_name(screen, device));
	if (!device->has_knot) {
		output_text(output, " (no history)\n");
		return;
	}
	output_printf(output, " %5" PRIu32 " %15s %+10.3f %8s", knot->epoch,
		      RATE(knot->frequency_hz), knot_drift_ppm(knot, &device->info),
		      DURATION(knot_bound_ns(knot)));
	if (device->info.missing_clocks & 1u << CLOCK_REALTIME)
		output_printf(output, "  %18.3f s  %18.3f s\n", (double)device->oldest_ns / 1e9,
			      (double)knot->start_realtime_ns / 1e9);
	else if (screen->data_source.file)
		output_printf(output, "  %.19sZ  %.19sZ\n", ISO(device->oldest_ns),
			      ISO(knot->start_realtime_ns));
	else
		output_printf(output, " %8s %8s\n",
			      device->live_bound_ns < 0 ? "-" : DURATION(device->live_bound_ns),
			      DURATION(device->age_ns));
}

static void print_devices(struct screen *screen)
{
	const struct device_snapshot *first = screen->snapshot.devices;
	const struct device_snapshot *end = first + screen->snapshot.device_count;
	int name_width = (int)strlen("DEVICE");
	const char *gap = "\n";

	for (const struct device_snapshot *device = first; device < end; device++)
		name_width = MAX(name_width, (int)strlen(device->info.name));
	output_printf(&screen->output, "%-*s %s %5s %15s %10s %8s%s\n", name_width, "DEVICE",
		      screen->data_source.file ? "" : " STATE     ", "EPOCH", "RATE", "DRIFT_PPM",
		      "BOUND",
		      screen->data_source.file ? "  FROM                  TO" :
						 "     LIVE      AGE");
	for (const struct device_snapshot *device = first; device < end; device++)
		print_device(screen, device, name_width);
	for (const struct device_snapshot *device = first; device < end; device++) {
		if (device->info.lost_spans) {
			output_printf(&screen->output,
				      "%s%s: spans lost: %" PRIu64
				      "; the daemon's log says where\n",
				      gap, TEXT_SAFE(device->info.name), device->info.lost_spans);
			gap = "";
		}
		if (!device->info.problem[0] || screen->snapshot.problem)
			continue;
		output_printf(&screen->output, "%s%s: %s\n", gap, TEXT_SAFE(device->info.name),
			      TEXT_SAFE(device->info.problem));
		gap = "";
	}
}

static void print_text(struct screen *screen)
{
	if (screen->watch)
		output_printf(&screen->output, "%sTime:    %.19sZ\n",
			      screen->output.is_terminal ? CLEAR_SCREEN : "\n",
			      ISO(clock_ns(CLOCK_REALTIME)));
	if (!screen->snapshot.problem)
		print_host(screen);
	if (screen->snapshot.device_count)
		print_devices(screen);
	else if (!screen->snapshot.problem)
		output_text(&screen->output, "There are no devices; 'timesync doctor' says why.\n");
}

static int show(struct screen *screen)
{
	int status;

	snapshot_take(&screen->snapshot, &screen->data_source);
	if (screen->as_json)
		print_json(screen);
	else
		print_text(screen);
	status = output_flush(&screen->output);
	if (screen->snapshot.problem && screen->data_source.file)
		status = report_error("cannot open %s: %s", screen->data_source.file,
				      screen->snapshot.problem);
	else if (screen->snapshot.problem)
		status = report_error("%s", screen->snapshot.problem);
	snapshot_free(&screen->snapshot);
	return status;
}

int status_main(int argc, char **argv)
{
	static const struct usage usage = {
		"status [OPTION]...",
		"Show the daemon, the store and each device, and what is wrong with any of them.\n"
		"BOUND is that of the last resync, AGE the time since, and LIVE the bound of a value\n"
		"stamped just now. The exit status is 1 if the daemon does not answer.",
		0, 0
	};
	struct screen screen = { 0 };
	int64_t interval_ns = NS_PER_S;
	const struct option_spec specs[] = {
		DATA_SOURCE_OPTIONS(&screen.data_source),
		JSON_OPTION(&screen.as_json),
		{ "watch", NULL, "Keep showing it until interrupted", option_flag, &screen.watch },
		{ "interval", "DURATION", "How often --watch looks (default: 1s)", option_duration,
		  &interval_ns },
		{ 0 },
	};
	struct timespec pause;
	int status;

	options_parse(argc, argv, &usage, specs);
	pause = timespec_from_ns(interval_ns);
	if (output_open(&screen.output, NULL))
		return EXIT_FAILURE;
	status = show(&screen);
	while (screen.watch && !screen.output.failed) {
		nanosleep(&pause, NULL);
		status = show(&screen);
	}
	return output_close(&screen.output, status);
}
