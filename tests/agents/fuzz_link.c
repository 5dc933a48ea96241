/* Feeds any bytes to both ends of the link: the host's parser, and the agent itself. */
#include "timesync_agent.h"
#include "agents/host/link_stream.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static size_t ascii_count;

static void require(bool condition)
{
	if (!condition)
		abort();
}

static void take_text(void *context, uint8_t byte)
{
	ascii_count += byte < 0x80;
}

static void take_message(void *context, const struct link_message *message)
{
	require(message->count <= LINK_MAX_NUMBERS);
	require(memchr(message->name, '\0', sizeof(message->name)));
}

static void feed_host(const uint8_t *bytes, size_t length)
{
	struct link_stream stream = { .on_text = take_text, .on_message = take_message };

	/* Whatever surrounds it, ASCII reaches the log. */
	ascii_count = 0;
	link_stream_feed(&stream, bytes, length);
	for (size_t i = 0; i < length; i++)
		ascii_count -= bytes[i] < 0x80;
	require(ascii_count == 0);
}

static uint64_t read_counter(void)
{
	return UINT64_MAX;
}

static enum timesync_link_result select_events(const uint32_t *codes, unsigned int count)
{
	require(count <= TIMESYNC_LINK_MAX_EVENTS);
	return TIMESYNC_EVENTS_OK;
}

static uint32_t read_event(unsigned int index)
{
	require(index < TIMESYNC_LINK_MAX_EVENTS);
	return UINT32_MAX;
}

static void feed_both(const uint8_t *bytes, size_t length)
{
	feed_host(bytes, length);
	for (size_t i = 0; i < length; i++)
		timesync_agent_receive(bytes[i]);
}

/* A fuzzer seldom finds a right checksum, so the input also goes in as the content of frames. */
static void feed_as_frames(const uint8_t *data, size_t size)
{
	const size_t most_fields = TIMESYNC_LINK_MAX_CONTENT - 8;

	while (size >= 2) {
		struct timesync_link_writer writer;
		size_t length = data[1] % most_fields;

		if (length > size - 2)
			length = size - 2;
		timesync_link_begin(&writer, data[0], data[1]);
		for (size_t i = 0; i < length; i++)
			timesync_link_put_byte(&writer, data[2 + i]);
		timesync_link_end(&writer);
		feed_both(writer.frame, writer.length);
		data += 2 + length;
		size -= 2 + length;
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct timesync_agent_events events = { .select = select_events,
						       .read = read_event };
	static const struct timesync_agent_timer timer = { read_counter, .bits = 64,
							   .events = &events };

	timesync_agent_start(&timer, feed_host);
	feed_both(data, size);
	feed_as_frames(data, size);
	return 0;
}
