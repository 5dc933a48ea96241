/* `timesync events`: lists a core's performance events, or plans the given ones. */
#include "commands.h"
#include "agents/host/event_catalog.h"
#include "cli/io/json.h"
#include "cli/io/options.h"

#include <inttypes.h>

#define CPU_NAMES "cortex-m|cortex-r5|cortex-a9|power5+"

static const struct usage usage = {
	"events --cpu CPU [OPTION]... [EVENT]...",
	"List the performance events of a core, or show how the given ones fit on its\n"
	"counters. An EVENT is a name from the list, or a code such as 0x11.",
	0,
	ANY_OPERANDS,
};

static bool is_power(const struct event_cpu *cpu)
{
	return cpu->family == TIMESYNC_FAMILY_POWER;
}

static const char *counter_prefix(const struct event_cpu *cpu)
{
	if (cpu->family == TIMESYNC_FAMILY_CORTEX_M)
		return "DWT";
	return is_power(cpu) ? "PMC" : "PMN";
}

static int code_digits(const struct event_cpu *cpu)
{
	return is_power(cpu) ? 6 : 2;
}

static void json_hex(struct json *json, const char *key, uint64_t value, int digits)
{
	char text[24];

	SET_TEXT(text, "0x%0*" PRIx64, digits, value);
	json_text(json, key, text);
}

static void json_event(struct json *json, const struct event_cpu *cpu,
		       const struct event_name *event)
{
	json_open_object(json, NULL);
	json_text(json, "name", event->name);
	json_hex(json, "code", event->code, code_digits(cpu));
	if (event->description)
		json_text(json, "description", event->description);
	json_close_object(json);
}

static void json_list(struct json *json, const struct event_cpu *cpu)
{
	const struct event_name *event;

	json_open_array(json, "events");
	for (size_t i = 0; (event = event_at(cpu, i)); i++)
		json_event(json, cpu, event);
	json_close_array(json);
}

static void json_plan(struct json *json, const struct event_cpu *cpu, const struct event_plan *plan)
{
	json_open_array(json, "events");
	for (size_t i = 0; i < plan->count; i++)
		json_event(json, cpu, &(struct event_name){ plan->codes[i], plan->names[i], NULL });
	json_close_array(json);
	json_open_array(json, "counters");
	for (size_t i = 0; i < plan->count; i++)
		json_uint(json, NULL, plan->counters[i]);
	json_close_array(json);
	if (is_power(cpu)) {
		json_hex(json, "mmcr0", plan->power.mmcr0, 8);
		json_hex(json, "mmcr1", plan->power.mmcr1, 16);
		json_hex(json, "mmcra", plan->power.mmcra, 8);
	}
}

static void print_json(struct output *output, const struct event_cpu *cpu,
		       const struct event_plan *plan)
{
	struct json json;

	json_start(&json, output, true);
	json_open_object(&json, NULL);
	json_text(&json, "cpu", cpu->name);
	if (plan->count)
		json_plan(&json, cpu, plan);
	else
		json_list(&json, cpu);
	json_close_object(&json);
}

static void print_list(struct output *output, const struct event_cpu *cpu)
{
	const struct event_name *event;

	for (size_t i = 0; (event = event_at(cpu, i)); i++)
		output_printf(output, "0x%0*x  %-25s %s\n", code_digits(cpu), event->code,
			      event->name, event->description);
}

static void print_plan(struct output *output, const struct event_cpu *cpu,
		       const struct event_plan *plan)
{
	for (size_t i = 0; i < plan->count; i++)
		output_printf(output, "%s%u   0x%0*x  %s\n", counter_prefix(cpu), plan->counters[i],
			      code_digits(cpu), plan->codes[i], plan->names[i]);
	if (is_power(cpu))
		output_printf(output, "MMCR0  0x%08x\nMMCR1  0x%016" PRIx64 "\nMMCRA  0x%08x\n",
			      plan->power.mmcr0, plan->power.mmcr1, plan->power.mmcra);
}

int events_main(int argc, char **argv)
{
	const char *cpu_name = NULL;
	bool as_json = false;
	const struct option_spec specs[] = {
		{ "cpu", CPU_NAMES, "The core", option_text, &cpu_name },
		{ "json", NULL, "Print JSON", option_flag, &as_json },
		{ 0 },
	};
	char **words = options_parse(argc, argv, &usage, specs);
	const struct event_cpu *cpu = cpu_name ? event_cpu_by_name(cpu_name) : NULL;
	struct event_plan plan;
	struct output output;
	size_t count = 0;
	int status;

	if (!cpu)
		return report_usage("--cpu must be one of " CPU_NAMES);
	while (words[count])
		count++;
	if (!event_plan(cpu, (const char *const *)words, count, &plan))
		return report_error("%s; choose from `timesync events --cpu %s`", plan.refusal,
				    cpu->name);

	status = output_open(&output, NULL);
	if (status)
		return status;
	if (as_json)
		print_json(&output, cpu, &plan);
	else if (count)
		print_plan(&output, cpu, &plan);
	else
		print_list(&output, cpu);
	return output_close(&output, 0);
}
