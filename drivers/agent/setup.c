#include "setup.h"

#include "lib/base/util.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

/* A burst may hold the line for this long, which the board's log has to share. */
#define BURST_NS (40 * NS_PER_MS)
#define LEAST_BURST_READINGS 3
#define MOST_BURST_READINGS 16
#define RATE_BASELINE_NS (200 * NS_PER_MS)

static int check_hello(const struct link_message *hello, struct problem *problem)
{
	if (hello->numbers[HELLO_VERSION] != TIMESYNC_LINK_VERSION)
		return problem_set(problem, -EPROTONOSUPPORT,
				   "the board speaks link version %" PRIu64 " and this daemon %d: "
				   "build the firmware with the agent of this release",
				   hello->numbers[HELLO_VERSION], TIMESYNC_LINK_VERSION);
	if (hello->count <= HELLO_CHIP || !hello->boot_identity || !hello->numbers[HELLO_BITS] ||
	    hello->numbers[HELLO_BITS] > 64 || !hello->numbers[HELLO_DIVIDER])
		return problem_set(problem, -EPROTO,
				   "the board describes an impossible timer: check the struct "
				   "timesync_agent_timer in its firmware");
	return 0;
}

static const struct event_cpu *find_cpu(const struct link_message *hello)
{
	return event_cpu_by_chip((uint32_t)hello->numbers[HELLO_FAMILY],
				 (uint32_t)hello->numbers[HELLO_CHIP]);
}

static void describe_chip(const struct link_message *hello, struct counter_traits *traits)
{
	static const char *const families[] = {
		[TIMESYNC_FAMILY_OTHER] = "board",
		[TIMESYNC_FAMILY_CORTEX_M] = "cortex-m",
		[TIMESYNC_FAMILY_ARMV7] = "armv7",
		[TIMESYNC_FAMILY_POWER] = "power",
	};
	const struct event_cpu *cpu = find_cpu(hello);
	uint64_t family = hello->numbers[HELLO_FAMILY];
	const char *name = cpu ? cpu->name : families[family < ARRAY_SIZE(families) ? family : 0];

	if (hello->numbers[HELLO_CHIP])
		SET_TEXT(traits->model, "%s (0x%08" PRIx64 ")", name, hello->numbers[HELLO_CHIP]);
	else
		SET_TEXT(traits->model, "%s", name);
}

/* For a board that does not know its rate. A rough one will do, as it only starts the fit. */
static int estimate_rate(struct agent_link *link, struct counter_traits *traits,
			 struct problem *problem)
{
	const struct agent_request request = { .type = TIMESYNC_LINK_READ };
	int64_t start_ns, elapsed_ns;
	struct agent_reply first, last;
	int r = agent_link_insist(link, &request, &first, problem);

	if (r < 0)
		return r;
	start_ns = clock_ns(CLOCK_MONOTONIC_RAW);
	do {
		r = agent_link_insist(link, &request, &last, problem);
		if (r < 0)
			return r;
		elapsed_ns = clock_ns(CLOCK_MONOTONIC_RAW) - start_ns;
	} while (elapsed_ns < RATE_BASELINE_NS);
	traits->nominal_hz =
		(double)(last.message.numbers[READ_TICKS] - first.message.numbers[READ_TICKS]) *
		1e9 / (double)elapsed_ns;
	traits->rate_source = TIMESYNC_RATE_FROM_DEFAULT;
	return 0;
}

/* Splits at '+', since commas separate the options of a device. A NULL @cpu stands for any. */
static bool plan_events(const struct event_cpu *cpu, const char *list, struct event_plan *events)
{
	char text[TIMESYNC_TEXT_SIZE];
	const char *words[TIMESYNC_TEXT_SIZE / 2];
	size_t count = 0;
	char *rest;

	SET_TEXT(text, "%s", list);
	for (char *word = strtok_r(text, "+ ", &rest); word; word = strtok_r(NULL, "+ ", &rest))
		words[count++] = word;
	return cpu ? event_plan(cpu, words, count, events) :
		     event_plan_for_any_cpu(words, count, events);
}

int agent_check_spec(const struct device_spec *spec, struct problem *problem)
{
	struct event_plan plan;

	if (!spec_text(spec, "path", NULL))
		return problem_set(problem, -EINVAL,
				   "name the board's port, as in agent:path=/dev/ttyUSB0");
	if (!plan_events(NULL, spec_text(spec, "events", ""), &plan))
		return problem_set(problem, -EINVAL, "%s; see `timesync events`", plan.refusal);
	return 0;
}

static const char *explain_refusal(uint64_t result)
{
	switch (result) {
	case TIMESYNC_EVENTS_UNSUPPORTED:
		return "this firmware offers no event counters";
	case TIMESYNC_EVENTS_TOO_MANY:
		return "this core has too few counters";
	case TIMESYNC_EVENTS_NO_SUCH_EVENT:
		return "this core lacks one of the events";
	default:
		return "the events do not fit together";
	}
}

static int select_events(struct agent_link *link, const char *list, const struct event_cpu *cpu,
			 struct counter_traits *traits, struct span_events *out,
			 struct problem *problem)
{
	struct event_plan *events = &out->plan;
	struct agent_request request = { TIMESYNC_LINK_SELECT_EVENTS, .numbers = events->codes };
	const char *refusal = explain_refusal(TIMESYNC_EVENTS_UNSUPPORTED);
	struct agent_reply reply;

	if (cpu && !plan_events(cpu, list, events)) {
		refusal = events->refusal;
	} else if (cpu) {
		int r;

		request.count = events->count;
		r = agent_link_insist(link, &request, &reply, problem);
		if (r < 0)
			return r;
		out->selection = reply.message.numbers[SELECT_SELECTION];
		if (reply.message.numbers[SELECT_RESULT] == TIMESYNC_EVENTS_OK)
			return 0;
		refusal = explain_refusal(reply.message.numbers[SELECT_RESULT]);
	}
	SET_TEXT(traits->warning, "no events are counted: %s; see `timesync events`", refusal);
	events->count = 0;
	return 0;
}

int agent_set_up(struct agent_link *link, const struct device_spec *spec,
		 const struct link_message *hello, struct counter_traits *traits,
		 struct span_events *events, struct problem *problem)
{
	const char *list = spec_text(spec, "events", NULL);
	int64_t round_trip_ns;
	int r = check_hello(hello, problem);

	if (r < 0)
		return r;
	r = agent_link_measure(link, &round_trip_ns, problem);
	if (r < 0)
		return r;

	*traits = (struct counter_traits){
		.nominal_hz =
			(double)hello->numbers[HELLO_HZ] / (double)hello->numbers[HELLO_DIVIDER],
		.rate_source = TIMESYNC_RATE_FROM_DEVICE,
		.burst_readings = (unsigned int)CLAMP(BURST_NS / MAX(round_trip_ns, 1),
						      LEAST_BURST_READINGS, MOST_BURST_READINGS),
		.boot_identity = hello->boot_identity,
		.hardware_bits = (unsigned int)hello->numbers[HELLO_BITS],
	};
	describe_chip(hello, traits);
	SET_TEXT(traits->detail, "%" PRIu64 "-bit counter, round trip %" PRId64 " us, %s",
		 hello->numbers[HELLO_BITS], round_trip_ns / NS_PER_US,
		 link->paced ? "time on the wire taken out" : "no time on the wire seen");

	*events = (struct span_events){ 0 };
	if (hello->numbers[HELLO_COUNTS_CYCLES])
		events->cycles_per_tick = hello->numbers[HELLO_DIVIDER];
	if (!hello->numbers[HELLO_HZ] && !spec_text(spec, "hz", NULL))
		r = estimate_rate(link, traits, problem);
	if (r == 0 && list)
		r = select_events(link, list, find_cpu(hello), traits, events, problem);
	return r;
}
