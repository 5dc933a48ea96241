#include "link.h"

#include "lib/base/util.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* The wait for a reply doubles at each miss, so that noise costs little and a slow board works. */
#define LEAST_PATIENCE_NS (50 * NS_PER_MS)
#define MOST_PATIENCE_NS (500 * NS_PER_MS)

#define BITS_PER_BYTE 10
#define MAX_PADDING 1024
#define PADDING_NS (20 * NS_PER_MS)
#define MEASURE_ROUNDS 5
/* The daemon takes a call of two seconds for a hang. */
#define MEASURE_NS (400 * NS_PER_MS)
#define KEPT_ARRIVALS 64

/* Times are CLOCK_MONOTONIC_RAW unless they say otherwise. */
struct round_trip {
	uint32_t reply_type;
	struct agent_reply *reply;
	bool answered;
	size_t sent_bytes;
	int64_t start_ns;
	int64_t start_realtime_ns;
	size_t arrival_count;
	struct arrival {
		uint64_t end_offset;
		int64_t ns;
		int64_t realtime_ns;
	} arrivals[KEPT_ARRIVALS];
};

static int64_t wire_ns(const struct agent_link *link, size_t bytes)
{
	return link->port.baud ? (int64_t)bytes * BITS_PER_BYTE * NS_PER_S / link->port.baud : 0;
}

/* A receiver has a byte before its stop bit is over, and the sender's clock may run fast. */
static int64_t least_wire_ns(const struct agent_link *link, size_t bytes)
{
	int64_t nominal_ns = wire_ns(link, bytes) - wire_ns(link, 1) / BITS_PER_BYTE;

	return link->paced ? nominal_ns * (100 - BAUD_TOLERANCE_PERCENT) / 100 : 0;
}

static void take_text(void *context, uint8_t byte)
{
	struct agent_link *link = context;

	if (link->listener->on_text)
		link->listener->on_text(link->listener->context, byte);
}

static void take_message(void *context, const struct link_message *message)
{
	struct agent_link *link = context;
	struct round_trip *round_trip = link->round_trip;

	if (round_trip && message->type == round_trip->reply_type &&
	    message->sequence == link->sequence && !round_trip->answered) {
		round_trip->reply->message = *message;
		round_trip->answered = link->has_answered = true;
	}
	link->on_message(link->context, message);
}

int agent_link_open(struct agent_link *link, const struct device_spec *spec,
		    struct problem *problem)
{
	int r = agent_port_open(&link->port, spec, problem);

	if (r < 0)
		return r;
	link->stream = (struct link_stream){
		.on_text = take_text,
		.on_message = take_message,
		.context = link,
	};
	link->patience_ns = LEAST_PATIENCE_NS;
	/* The port may still hold replies to an earlier run. */
	link->sequence = (uint32_t)clock_ns(CLOCK_MONOTONIC_RAW);
	return 0;
}

void agent_link_close(struct agent_link *link)
{
	agent_port_close(&link->port);
}

/* Never -ECONNRESET, which would say that the board is back. */
static int lost_port(struct problem *problem, int error)
{
	return problem_set(problem, -ENOTCONN, "lost the board's port: %s",
			   error ? strerror(error) : "the other end closed it");
}

int agent_link_receive(struct agent_link *link, struct problem *problem)
{
	struct round_trip *round_trip = link->round_trip;
	uint8_t bytes[4096];
	ssize_t length = read(link->port.fd, bytes, sizeof(bytes));

	if (length < 0 && (errno == EAGAIN || errno == EINTR))
		return 0;
	if (length <= 0)
		return lost_port(problem, length ? errno : 0);
	if (round_trip) {
		struct arrival *arrival =
			&round_trip->arrivals[round_trip->arrival_count++ % KEPT_ARRIVALS];

		arrival->ns = clock_ns(CLOCK_MONOTONIC_RAW);
		arrival->realtime_ns = clock_ns(CLOCK_REALTIME);
		arrival->end_offset = link->stream.offset + (size_t)length;
	}
	link_stream_feed(&link->stream, bytes, (size_t)length);
	return 0;
}

/* A request that the port has no room for is as good as lost on the wire. */
static int send_request(struct agent_link *link, const struct agent_request *request,
			struct problem *problem)
{
	struct round_trip *round_trip = link->round_trip;
	uint8_t bytes[MAX_PADDING + TIMESYNC_LINK_MAX_FRAME];
	struct timesync_link_writer writer;
	ssize_t sent;

	link->sequence = (link->sequence + 1) % TIMESYNC_LINK_SEQUENCES;
	timesync_link_begin(&writer, request->type, link->sequence);
	for (size_t i = 0; i < request->count; i++)
		timesync_link_put_number(&writer, request->numbers[i]);
	timesync_link_end(&writer);
	memset(bytes, TIMESYNC_LINK_START, request->padding);
	memcpy(bytes + request->padding, writer.frame, writer.length);
	round_trip->sent_bytes = request->padding + writer.length;

	round_trip->start_realtime_ns = clock_ns(CLOCK_REALTIME);
	round_trip->start_ns = clock_ns(CLOCK_MONOTONIC_RAW);
	if (link->port.is_socket)
		sent = send(link->port.fd, bytes, round_trip->sent_bytes, MSG_NOSIGNAL);
	else
		sent = write(link->port.fd, bytes, round_trip->sent_bytes);
	return sent < 0 && errno != EAGAIN && errno != EINTR ? lost_port(problem, errno) : 0;
}

static int await_reply(struct agent_link *link, struct problem *problem)
{
	struct round_trip *round_trip = link->round_trip;
	int64_t deadline_ns = round_trip->start_ns + link->patience_ns +
			      wire_ns(link, round_trip->sent_bytes + TIMESYNC_LINK_MAX_FRAME);

	for (;;) {
		int64_t left_ns = deadline_ns - clock_ns(CLOCK_MONOTONIC_RAW);
		struct timespec left = timespec_from_ns(MAX(left_ns, 0));
		int r = 0;

		if (ppoll(&(struct pollfd){ link->port.fd, POLLIN, 0 }, 1, &left, NULL) > 0)
			r = agent_link_receive(link, problem);
		if (r < 0 || round_trip->answered)
			return r;
		if (left_ns <= 0)
			return -EAGAIN;
	}
}

/*
 * The agent read its counter after the whole request had crossed the wire, and before any byte from
 * the start of its reply on was sent. Each arrival of such bytes gives a bound; the tightest wins.
 * False if the bounds cross, which shows that the link is faster than its baud rate.
 */
static bool set_bracket(const struct agent_link *link, const struct round_trip *round_trip)
{
	struct agent_reply *reply = round_trip->reply;
	const struct arrival *last =
		&round_trip->arrivals[(round_trip->arrival_count - 1) % KEPT_ARRIVALS];
	/* The host's clock may be slewed by several percent. */
	double slew = (double)(last->realtime_ns - round_trip->start_realtime_ns) /
		      (double)MAX(last->ns - round_trip->start_ns, 1);

	reply->round_trip_ns = last->ns - round_trip->start_ns;
	reply->before_ns = round_trip->start_realtime_ns +
			   (int64_t)((double)least_wire_ns(link, round_trip->sent_bytes) * slew);
	reply->after_ns = last->realtime_ns;
	for (size_t i = 0; i < MIN(round_trip->arrival_count, KEPT_ARRIVALS); i++) {
		const struct arrival *arrival = &round_trip->arrivals[i];
		int64_t on_wire_ns;

		if (arrival->end_offset <= reply->message.offset)
			continue;
		on_wire_ns = least_wire_ns(link, arrival->end_offset - reply->message.offset);
		reply->after_ns = MIN(reply->after_ns,
				      arrival->realtime_ns - (int64_t)((double)on_wire_ns * slew));
	}
	/* A step back of the clock crosses them too, and says nothing about the link. */
	return reply->before_ns <= reply->after_ns || slew <= 0;
}

static int no_answer(const struct agent_link *link, struct problem *problem)
{
	const char *advice =
		"it sends nothing, so it may be halted or off; if it runs, check that it "
		"gives each byte to timesync_agent_receive()";

	if (link->has_answered)
		advice = "it did before, so it may be halted, asleep or hung";
	else if (link->stream.offset && link->port.baud)
		advice = "check that it runs at this baud rate, and that it gives each byte to "
			 "timesync_agent_receive()";
	else if (link->stream.offset)
		advice = "check that it gives each byte to timesync_agent_receive()";
	return problem_set(problem, -EAGAIN, "the board does not answer: %s", advice);
}

int agent_link_ask(struct agent_link *link, const struct agent_request *request,
		   struct agent_reply *reply, struct problem *problem)
{
	struct round_trip round_trip = { TIMESYNC_LINK_REPLY + request->type, .reply = reply };
	int r;

	link->round_trip = &round_trip;
	r = send_request(link, request, problem);
	if (r == 0)
		r = await_reply(link, problem);
	link->round_trip = NULL;

	if (r == -EAGAIN) {
		link->patience_ns = MIN(2 * link->patience_ns, MOST_PATIENCE_NS);
		return no_answer(link, problem);
	}
	if (r < 0)
		return r;
	if (!set_bracket(link, &round_trip)) {
		link->paced = false;
		set_bracket(link, &round_trip);
	}
	link->patience_ns = CLAMP(4 * reply->round_trip_ns, LEAST_PATIENCE_NS, MOST_PATIENCE_NS);
	return 0;
}

int agent_link_insist(struct agent_link *link, const struct agent_request *request,
		      struct agent_reply *reply, struct problem *problem)
{
	for (;;) {
		bool is_last_try = link->patience_ns == MOST_PATIENCE_NS;
		int r = agent_link_ask(link, request, reply, problem);

		if (r != -EAGAIN || is_last_try)
			return r;
	}
}

/*
 * A pty, and the USB port of a microcontroller, take a baud rate and ignore it. Taking the time on
 * the wire out of their brackets would leave the truth outside. So see first whether a longer
 * request takes as much longer as it should.
 */
int agent_link_measure(struct agent_link *link, int64_t *round_trip_ns, struct problem *problem)
{
	size_t padding =
		link->port.baud ? (size_t)CLAMP(PADDING_NS / wire_ns(link, 1), 1, MAX_PADDING) : 0;
	const struct agent_request plain = { .type = TIMESYNC_LINK_READ };
	const struct agent_request padded = { TIMESYNC_LINK_READ, .padding = padding };
	int64_t plain_ns = INT64_MAX, padded_ns = INT64_MAX;
	int64_t deadline_ns = clock_ns(CLOCK_MONOTONIC_RAW) + MEASURE_NS;
	int rounds = 0;

	link->paced = false;
	do {
		struct agent_reply reply = { 0 };
		int r = agent_link_insist(link, &plain, &reply, problem);

		if (r < 0)
			return r;
		plain_ns = MIN(plain_ns, reply.round_trip_ns);
		/* Padding may overrun a board that is otherwise fine. */
		if (padding && agent_link_ask(link, &padded, &reply, problem) == 0)
			padded_ns = MIN(padded_ns, reply.round_trip_ns);
	} while (++rounds < MEASURE_ROUNDS && clock_ns(CLOCK_MONOTONIC_RAW) < deadline_ns);
	*round_trip_ns = plain_ns;
	link->paced = rounds > 1 && padded_ns - plain_ns > wire_ns(link, padding) * 3 / 4 &&
		      padded_ns - plain_ns < wire_ns(link, padding) * 3 / 2;
	return 0;
}
