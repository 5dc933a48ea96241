/* A board that runs the firmware agent, on a serial port or a Unix socket. */
#include "setup.h"
#include "spans.h"
#include "lib/base/util.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

/* For a bare crystal beside parts that warm up. It widens a bound by microseconds, where the link
 * gives it hundreds. */
#define BOARD_WANDER_PPB 20000

struct agent {
	const struct device_spec *spec;
	struct agent_link link;
	struct agent_spans spans;
	struct counter_traits traits; /* of the boot that was set up last, if any */
	uint32_t offered_identity; /* for the next board that has none */
	uint32_t given_identity; /* the last that a board took, so no earlier run has seen that boot
				  */
	uint32_t greeted_identity; /* from the last hello */
	uint32_t announced_identity; /* what open() told the daemon; 0 during open() */
	bool sure; /* nothing since the last hello suggests a reboot */
	bool heard_stranger;
};

static void take_message(void *context, const struct link_message *message)
{
	struct agent *agent = context;
	uint32_t identity = message->boot_identity;

	if (!identity || identity != agent->greeted_identity) {
		agent->sure = false;
		agent->heard_stranger = true;
	}
	if (message->type == TIMESYNC_LINK_BOOTED && agent->link.listener->on_boot)
		agent->link.listener->on_boot(agent->link.listener->context);
	if (message->type == TIMESYNC_LINK_BOOTED)
		agent_spans_keep_boot(&agent->spans, 0, false);
	else if (message->type == TIMESYNC_LINK_SPAN && identity &&
		 identity == agent->announced_identity && !agent->spans.held_count)
		agent_spans_deliver(&agent->spans, message);
	else if (message->type == TIMESYNC_LINK_SPAN)
		agent_spans_hold(&agent->spans, message);
}

static uint32_t new_identity(void)
{
	/* The time will do if the host has only just booted, and has no entropy yet. */
	uint32_t identity = (uint32_t)clock_ns(CLOCK_REALTIME);

	(void)!getrandom(&identity, sizeof(identity), GRND_NONBLOCK);
	return identity ?: 1;
}

/* Finds out which boot this is, and sets a new one up. */
static int greet(struct agent *agent, struct problem *problem)
{
	const struct agent_request request = { TIMESYNC_LINK_HELLO, &agent->offered_identity, 1,
					       0 };
	struct counter_traits traits;
	struct span_events events;
	struct agent_reply hello;
	uint32_t identity;
	int r = agent_link_insist(&agent->link, &request, &hello, problem);

	if (r < 0)
		return r;
	identity = hello.message.boot_identity;
	if (identity == agent->offered_identity)
		agent->given_identity = identity;
	agent_spans_keep_boot(&agent->spans, identity, identity == agent->given_identity);
	agent->offered_identity = new_identity();
	agent->greeted_identity = identity;
	agent->sure = true;
	if (identity && identity == agent->traits.boot_identity)
		return 0;

	r = agent_set_up(&agent->link, agent->spec, &hello.message, &traits, &events, problem);
	if (r < 0) {
		agent->sure = false;
		return r;
	}
	agent->traits = traits;
	agent->traits.restarted = identity == agent->given_identity;
	agent_spans_begin_boot(&agent->spans, &hello.message, &events);
	return 0;
}

/* Succeeds if the board is still in the boot that the daemon knows. */
static int check_boot(struct agent *agent, struct problem *problem)
{
	int r = agent->sure ? 0 : greet(agent, problem);

	if (r < 0)
		return r;
	if (agent->traits.boot_identity != agent->announced_identity)
		return problem_set(problem, -ECONNRESET, "the board has %s",
				   agent->announced_identity ? "rebooted" : "begun to answer");
	if (agent->sure)
		agent_spans_release(&agent->spans);
	return 0;
}

static void agent_close(struct counter *counter)
{
	static const uint32_t acknowledge_all[] = { 0, true };
	const struct agent_request request = { TIMESYNC_LINK_READ, acknowledge_all, 2, 0 };
	struct agent *agent = (struct agent *)counter;
	struct agent_reply reply;
	struct problem unused;

	/* The next daemon counts as lost whatever has not been acknowledged. */
	if (agent->spans.acknowledged != agent->spans.accounted &&
	    agent_link_ask(&agent->link, &request, &reply, &unused) == 0 && agent->sure)
		agent_spans_check(&agent->spans, &reply.message);
	agent_spans_report_gaps(&agent->spans);
	agent_spans_keep_boot(&agent->spans, 0, false);
	agent_link_close(&agent->link);
	free(agent);
}

/* The port stays open across a reboot, which is just when a board prints the most. */
static void agent_reopen(struct counter *counter, struct counter_traits *traits)
{
	struct agent *agent = (struct agent *)counter;

	agent->announced_identity = (uint32_t)agent->traits.boot_identity;
	*traits = agent->traits;
	traits->wander_ppb = BOARD_WANDER_PPB;
}

/* A silent board is no failure: holding the port keeps all that it prints when it comes up. */
static int agent_open(const struct device_spec *spec, const struct counter_address *address,
		      const struct counter_listener *listener, struct counter_traits *traits,
		      struct counter **out, struct problem *problem)
{
	struct agent *agent;
	int r = agent_check_spec(spec, problem);

	if (r < 0)
		return r;
	agent = calloc(1, sizeof(*agent));
	if (!agent)
		return problem_set(problem, -ENOMEM, "out of memory");
	agent->spec = spec;
	agent->offered_identity = new_identity();
	agent->spans.listener = listener;
	agent->spans.ticks_mask = counter_mask((unsigned int)spec_integer(spec, "bits", 64));
	agent->link.on_message = take_message;
	agent->link.context = agent;
	agent->link.listener = listener;
	r = agent_link_open(&agent->link, spec, problem);
	if (r < 0) {
		free(agent);
		return r;
	}

	r = greet(agent, problem);
	if (r < 0 && r != -EAGAIN) {
		agent_close((struct counter *)agent);
		return r;
	}
	*out = (struct counter *)agent;
	agent_reopen(*out, traits);
	return 0;
}

static int agent_read(struct counter *counter, struct timesync_reading *out,
		      struct problem *problem)
{
	uint32_t safe_count;
	const struct agent_request request = { TIMESYNC_LINK_READ, &safe_count, 1, 0 };
	struct agent *agent = (struct agent *)counter;
	struct agent_reply reply;
	int r = check_boot(agent, problem);

	if (r < 0)
		return r;
	safe_count = agent_spans_safe_count(&agent->spans);
	r = agent_link_ask(&agent->link, &request, &reply, problem);
	if (r < 0)
		return r;
	if (reply.message.boot_identity != agent->announced_identity || !reply.message.count) {
		r = check_boot(agent, problem);
		return r < 0 ? r :
			       problem_set(problem, -EAGAIN, "the board's reply makes no sense");
	}
	agent->spans.acknowledged = safe_count;
	agent_spans_check(&agent->spans, &reply.message);
	*out = (struct timesync_reading){
		.before_ns = reply.before_ns,
		.ticks = reply.message.numbers[READ_TICKS] & agent->spans.ticks_mask,
		.after_ns = reply.after_ns,
	};
	return 0;
}

static int agent_descriptor(struct counter *counter)
{
	return ((struct agent *)counter)->link.port.fd;
}

static int agent_serve(struct counter *counter, struct problem *problem)
{
	struct agent *agent = (struct agent *)counter;
	int r;

	agent->heard_stranger = false;
	r = agent_link_receive(&agent->link, problem);
	if (r == 0 && agent->heard_stranger)
		r = check_boot(agent, problem);
	return r == -EAGAIN ? 0 : r;
}

static int agent_read_events(struct counter *counter, struct timesync_event_sample *out,
			     struct problem *problem)
{
	const struct agent_request request = { .type = TIMESYNC_LINK_READ_EVENTS };
	struct agent *agent = (struct agent *)counter;
	const struct event_plan *plan = &agent->spans.events.plan;
	struct agent_reply reply;
	int r;

	out->count = 0;
	if (!agent->sure || !plan->count)
		return 0;
	r = agent_link_insist(&agent->link, &request, &reply, problem);
	if (r < 0 || !agent->sure || reply.message.count != plan->count)
		return r == -EAGAIN ? 0 : r;
	for (size_t i = 0; i < plan->count; i++) {
		/* Eight bits say nothing about a whole period. */
		if (plan->is_modulo_256[i])
			continue;
		SET_TEXT(out->events[out->count].name, "%s", plan->names[i]);
		out->events[out->count++].value = reply.message.numbers[i];
	}
	return 0;
}

static const struct driver_option agent_options[] = {
	{ "path", OPTION_TEXT, 0, 0,
	  "the board's serial port, other character device or Unix socket" },
	{ "baud", OPTION_INTEGER, 2400, 4000000, "the rate of its UART, 8N1; 115200 by default" },
	{ "events", OPTION_TEXT, 0, 0, "events to count, by name or code, as in cycles+0x03" },
	{ "log", OPTION_TEXT, 0, 0, "a file for its log text, in place of RUNTIME_DIR/NAME.log" },
	{ 0 },
};

const struct counter_driver agent_driver = {
	.name = "agent",
	.summary = "a board that runs the firmware agent",
	.singular = true,
	.prints_text = true,
	.options = agent_options,
	.check = agent_check_spec,
	.open = agent_open,
	.read = agent_read,
	.close = agent_close,
	.reopen = agent_reopen,
	.descriptor = agent_descriptor,
	.serve = agent_serve,
	.read_events = agent_read_events,
};
