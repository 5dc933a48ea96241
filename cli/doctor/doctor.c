/* `timesync doctor`: what each driver finds or why not, and why each bound is as wide as it is. */
#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "bound.h"
#include "cli/commands.h"
#include "cli/io/format.h"
#include "cli/io/json.h"
#include "drivers/common/driver.h"
#include "lib/base/text.h"

struct doctor {
	struct data_source data_source;
	struct output output;
	struct json json;
	bool as_json, probe;
};

struct probe {
	struct counter_traits traits;
	struct problem problem; /* empty if it gave a reading */
	int64_t bracket_ns; /* the narrowest */
};

static const struct {
	const char *key;
	const char *label;
	const char *advice;
} parts[BOUND_PARTS] = {
	[BOUND_READS] = { "reads_ns", "reads",
			  "the counter is read somewhere within a bracket, so only a quicker read "
			  "helps: a larger burst=, an idle core, or a faster link" },
	[BOUND_STEP] = { "step_ns", "step",
			 "the counter shows each value for this long; only a faster one helps" },
	[BOUND_WANDER] = { "wander_ns", "wander",
			   "the rate may change between resyncs: half the period= leaves a quarter "
			   "of this, and a steady oscillator allows a lower wander_ppb=" },
	[BOUND_HOST_CLOCK] = { "host_clock_ns", "host clock",
			       "CLOCK_REALTIME is being slewed or was stepped: wait for NTP to calm "
			       "down, or convert to CLOCK_MONOTONIC_RAW" },
	[BOUND_SPEED] = { "speed_ns", "speed",
			  "a counter this slow may stop between resyncs: give its true "
			  "rate as hz=, or keep its clock running at one speed" },
};

/* A line that is left out if it would have no text. */
static void print_note(struct doctor *doctor, int indent, const char *label, const char *text)
{
	if (text[0])
		output_printf(&doctor->output, "%*s%s%s\n", indent, "", label, TEXT_SAFE(text));
}

static struct probe probe_counter(const struct device_spec *spec,
				  const struct counter_address *address)
{
	static const struct counter_listener listener;
	struct probe probe = { .bracket_ns = INT64_MAX };
	struct counter *counter;

	if (spec->driver->open(spec, address, &listener, &probe.traits, &counter, &probe.problem))
		return probe;
	driver_complete_traits(spec, &probe.traits);
	for (unsigned int i = 0; i < probe.traits.burst_readings; i++) {
		struct timesync_reading reading;
		int r = spec->driver->read(counter, &reading, &probe.problem);

		if (r == 0)
			probe.bracket_ns =
				MIN(probe.bracket_ns, reading.after_ns - reading.before_ns);
		else if (r != -EAGAIN)
			break;
	}
	spec->driver->close(counter);
	if (probe.bracket_ns != INT64_MAX)
		probe.problem.text[0] = '\0';
	return probe;
}

static void probe_to_json(struct json *json, const struct probe *probe)
{
	json_open_object(json, "probe");
	json_optional_text(json, "problem", probe->problem.text);
	if (!probe->problem.text[0]) {
		json_text(json, "model", probe->traits.model);
		json_optional_text(json, "uuid", probe->traits.uuid);
		json_optional_text(json, "detail", probe->traits.detail);
		json_optional_text(json, "warning", probe->traits.warning);
		json_real(json, "nominal_hz", probe->traits.nominal_hz, 3);
		json_uint(json, "bits", probe->traits.bits);
		json_int(json, "bracket_ns", probe->bracket_ns);
	}
	json_close_object(json);
}

static void print_probe(struct doctor *doctor, const struct probe *probe)
{
	print_note(doctor, 6, "PROBLEM: ", probe->problem.text);
	if (probe->problem.text[0])
		return;
	output_printf(&doctor->output, "      %s, %s, %u bits, narrowest bracket %s\n",
		      TEXT_SAFE(probe->traits.model), RATE(probe->traits.nominal_hz),
		      probe->traits.bits, DURATION(probe->bracket_ns));
	print_note(doctor, 6, "", probe->traits.uuid);
	print_note(doctor, 6, "", probe->traits.detail);
	print_note(doctor, 6, "warning: ", probe->traits.warning);
}

static void show_counter(struct doctor *doctor, const struct device_spec *spec,
			 const struct counter_address *address)
{
	/* Opening may wake a device, or get in the way of the reset that it was released for. */
	const bool probed = doctor->probe || spec->driver->singular;
	const struct probe probe = probed ? probe_counter(spec, address) : (struct probe){ 0 };
	struct json *json = &doctor->json;

	if (doctor->as_json) {
		json_open_object(json, NULL);
		json_text(json, "identity", address->identity);
		json_optional_text(json, "pci_address", address->pci_address);
		json_optional_text(json, "node", address->path);
		if (probed)
			probe_to_json(json, &probe);
		json_close_object(json);
		return;
	}
	output_printf(&doctor->output, "    %s%s%s\n", TEXT_SAFE(address->identity),
		      address->path[0] ? " at " : "", TEXT_SAFE(address->path));
	if (probed)
		print_probe(doctor, &probe);
}

static void print_driver(struct doctor *doctor, const struct counter_driver *driver, size_t count,
			 const char *problem)
{
	output_printf(&doctor->output, "  %-7s ", driver->name);
	if (count == 0 && !problem[0]) {
		output_printf(&doctor->output, "only with --device %s: %s\n", driver->name,
			      driver->summary);
	} else if (count == 0) {
		print_note(doctor, 0, "none: ", problem);
	} else {
		output_printf(&doctor->output, "%zu found", count);
		if (!driver->automatic)
			output_printf(&doctor->output, ", taken only with --device %s",
				      driver->name);
		output_text(&doctor->output, "\n");
		print_note(doctor, 4, "left out: ", problem);
	}
}

static void show_driver(struct doctor *doctor, const struct counter_driver *driver)
{
	const struct device_spec spec = { .driver = driver };
	struct counter_address found[DRIVER_MAX_COUNTERS] = { 0 };
	size_t count = driver->singular && driver->automatic;
	struct problem problem = { 0 };

	if (driver->singular)
		SET_TEXT(found[0].identity, "%s", driver->name);
	else if (driver->discover(&spec, found, &count, &problem) < 0)
		count = 0;

	if (doctor->as_json) {
		json_open_object(&doctor->json, NULL);
		json_text(&doctor->json, "name", driver->name);
		json_text(&doctor->json, "summary", driver->summary);
		json_bool(&doctor->json, "automatic", driver->automatic);
		json_optional_text(&doctor->json, "problem", problem.text);
		json_open_array(&doctor->json, "found");
	} else {
		print_driver(doctor, driver, count, problem.text);
	}
	for (size_t i = 0; i < count; i++)
		show_counter(doctor, &spec, &found[i]);
	if (doctor->as_json) {
		json_close_array(&doctor->json);
		json_close_object(&doctor->json);
	}
}

static void device_to_json(struct json *json, const struct timesync_device_info *info,
			   const struct bound_anatomy *bound)
{
	json_open_object(json, NULL);
	json_text(json, "name", info->name);
	json_text(json, "state", timesync_state_name(info->state));
	json_optional_text(json, "problem", info->problem);
	if (bound) {
		json_open_object(json, "bound");
		json_int(json, "settled_ns", bound->settled_ns);
		for (enum bound_part part = 0; part < BOUND_PARTS; part++)
			json_int(json, parts[part].key, bound->parts_ns[part]);
		json_text(json, "widest", parts[bound->widest].key);
		json_text(json, "advice", parts[bound->widest].advice);
		json_int(json, "bracket_ns", bound->bracket_ns);
		if (bound->provisional_ns >= 0)
			json_int(json, "provisional_ns", bound->provisional_ns);
		else
			json_null(json, "provisional_ns");
		json_close_object(json);
	} else {
		json_null(json, "bound");
	}
	json_close_object(json);
}

static void print_device(struct doctor *doctor, const struct timesync_device_info *info,
			 const struct bound_anatomy *bound)
{
	char causes[BOUND_PARTS][96] = { [BOUND_HOST_CLOCK] = "slews and steps" };
	struct output *output = &doctor->output;

	output_printf(output, "  %s: %s", TEXT_SAFE(info->name), timesync_state_name(info->state));
	if (bound)
		output_printf(output, ", settled to +/-%s", DURATION(bound->settled_ns));
	if (bound && bound->provisional_ns >= 0)
		output_printf(output, ", provisional to +/-%s after %s",
			      DURATION(bound->provisional_ns), DURATION(info->period_ns));
	output_text(output, "\n");
	print_note(doctor, 4, "note: ", info->problem);
	if (!bound)
		return;
	SET_TEXT(causes[BOUND_READS], "narrowest bracket %s; %" PRIu64 " readings rejected",
		 DURATION(bound->bracket_ns), info->rejected_readings);
	SET_TEXT(causes[BOUND_STEP], "moves by %" PRIu64 " at a time", info->step_ticks);
	SET_TEXT(causes[BOUND_WANDER], "%" PRIu32 " ppb a second allowed, over %s",
		 info->wander_ppb, DURATION(bound->knot_gap_ns));
	SET_TEXT(causes[BOUND_SPEED], "averages %s of a nominal %s", RATE(bound->frequency_hz),
		 RATE(info->nominal_hz));
	for (enum bound_part part = 0; part < BOUND_PARTS; part++)
		if (part != BOUND_SPEED || bound->parts_ns[part])
			output_printf(output, "    %-10s %8s  %s\n", parts[part].label,
				      DURATION(bound->parts_ns[part]), causes[part]);
	output_printf(output, "    Widest: %s.\n", parts[bound->widest].advice);
}

static int show_devices(struct doctor *doctor)
{
	struct timesync_device_info *infos;
	size_t count;

	if (data_source_list_devices(&doctor->data_source, &infos, &count))
		return EXIT_FAILURE;
	for (size_t i = 0; i < count; i++) {
		struct timesync_device *device;
		struct bound_anatomy bound;
		bool known =
			timesync_get_device(doctor->data_source.ts, infos[i].name, &device) == 0 &&
			bound_dissect(device, &infos[i], &bound);

		if (doctor->as_json)
			device_to_json(&doctor->json, &infos[i], known ? &bound : NULL);
		else
			print_device(doctor, &infos[i], known ? &bound : NULL);
	}
	free(infos);
	return 0;
}

/* Why the daemon does not answer, or nothing. */
static const char *reach_daemon(struct data_source *data_source)
{
	struct timesync_host_info host;
	int r = data_source_try_open(data_source);

	if (r == 0)
		r = timesync_describe_host(data_source->ts, &host);
	return r < 0 ? data_source_strerror(data_source, r) : "";
}

static int report_as_json(struct doctor *doctor, const char *daemon_problem)
{
	struct json *json = &doctor->json;
	int status;

	json_start(json, &doctor->output, true);
	json_open_object(json, NULL);
	json_open_array(json, "drivers");
	for (size_t i = 0; counter_drivers[i]; i++)
		show_driver(doctor, counter_drivers[i]);
	json_close_array(json);
	json_optional_text(json, "daemon_problem", daemon_problem);
	json_open_array(json, "devices");
	status = daemon_problem[0] ? 0 : show_devices(doctor);
	json_close_array(json);
	json_close_object(json);
	return status;
}

static int report_as_text(struct doctor *doctor, const char *daemon_problem)
{
	output_printf(&doctor->output, "Drivers, as user %u sees them:\n", geteuid());
	for (size_t i = 0; counter_drivers[i]; i++)
		show_driver(doctor, counter_drivers[i]);
	output_text(&doctor->output, "\nThe daemon's devices:\n");
	print_note(doctor, 2, "unknown: ", daemon_problem);
	return daemon_problem[0] ? 0 : show_devices(doctor);
}

int doctor_main(int argc, char **argv)
{
	static const struct usage usage = {
		"doctor [OPTION]...",
		"Say what each driver finds, or why not, and what makes each device's bound as wide\n"
		"as it is. The drivers' part needs no daemon, and has your permissions, not the\n"
		"daemon's. The exit status is 0 whatever it finds.",
		0, 0
	};
	struct doctor doctor = { 0 };
	const struct option_spec specs[] = {
		DAEMON_OPTION(&doctor.data_source),
		JSON_OPTION(&doctor.as_json),
		{ "probe", NULL, "Also open and read each device, which may wake it", option_flag,
		  &doctor.probe },
		{ 0 },
	};
	int status;

	options_parse(argc, argv, &usage, specs);
	if (output_open(&doctor.output, NULL))
		return EXIT_FAILURE;
	status = (doctor.as_json ? report_as_json :
				   report_as_text)(&doctor, reach_daemon(&doctor.data_source));
	data_source_close(&doctor.data_source);
	return output_close(&doctor.output, status);
}
