/* The library against a daemon whose replies are damaged, read through a real socket. */
#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "fuzz.h"
#include "lib/format/span_stream.h"
#include "lib/client/connection.h"

/* A daemon that says "there is more" for ever is not the library's fault. */
#define MOST_CALLS 64

struct false_daemon {
	struct input *input;
	struct timesync *link; /* carries the calls; it cannot connect again, so it never waits */
	size_t calls;
};

struct reply {
	struct wire_header header;
	uint64_t position;
	struct knot knots[SAMPLE_KNOTS];
};

static uint32_t fill_sound_reply(const struct wire_call *call, struct reply *reply)
{
	const struct wire_range *range = call->request;
	uint32_t count = 0;

	if (call->type == WIRE_LIST_SPANS)
		return sizeof(struct wire_spans) + 128;
	if (call->type != WIRE_KNOTS)
		return (uint32_t)MIN(call->reply_capacity, sizeof(reply->knots));
	reply->position = range->position;
	for (; count < range->count && range->position + count < SAMPLE_KNOTS; count++)
		reply->knots[count] = sample_knot(range->position + count);
	return (uint32_t)(sizeof(reply->position) + count * sizeof(struct knot));
}

static int answer(struct timesync *ts, struct wire_call *call)
{
	struct false_daemon *daemon = ts->source.context;
	struct reply reply = { .header = { .version = WIRE_VERSION,
					   .type = (uint16_t)call->type } };
	size_t size;
	int ends[2], r;

	if (++daemon->calls > MOST_CALLS)
		return -ECONNREFUSED;
	size = reply.header.size = fill_sound_reply(call, &reply);
	input_damage(daemon->input, &reply.position, size);
	if (input_number(daemon->input, 1) % 4 == 1) {
		size = input_number(daemon->input, 2) % (sizeof(reply) - sizeof(reply.header));
		reply.header.size = (uint32_t)size;
		input_damage(daemon->input, &reply.header, sizeof(reply.header));
	}
	size += sizeof(reply.header);

	REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
	REQUIRE(write(ends[0], &reply, size) == (ssize_t)size && shutdown(ends[0], SHUT_WR) == 0);
	daemon->link->idle_connections[daemon->link->idle_connection_count++] = ends[1];
	r = connection_call(daemon->link, call);
	REQUIRE(r < 0 || (r == 0 && call->reply_size <= call->reply_capacity));
	connection_close_idle(daemon->link);
	close(ends[0]);
	return r;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct backend false_backend = { .call = answer };
	struct input input = { data, size };
	struct false_daemon daemon = { .input = &input };
	struct timesync *ts;

	REQUIRE(handle_new(&false_backend, NULL, &daemon.link) == 0);
	REQUIRE(asprintf(&daemon.link->runtime_dir, "%200s", "too long for a socket") > 0);
	REQUIRE(connect_to_sample_page(&(struct input){ 0 }, &ts) == 0);
	ts->source.backend = &false_backend;
	ts->source.context = &daemon;
	use_library(ts, &input);
	timesync_close(ts);
	timesync_close(daemon.link);
	return 0;
}
