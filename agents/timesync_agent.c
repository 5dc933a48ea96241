/* SPDX-License-Identifier: MIT */
/* The agent's core, which is the same for every port. */
#include "timesync_agent.h"

#include "timesync_interrupts.h"

#define NS_PER_SECOND 1000000000u
/* Enough for a counter that moves at every 64th cycle, and for an emulator's coarse clock. */
#define TIMER_PATIENCE_READS 4096

static struct {
	uint64_t ticks;
	uint64_t mask;
	const struct timesync_agent_timer *timer;
	timesync_agent_write_fn *write;
	/* The host hands it out, so a board needs no entropy: 0 shows that it has just booted. */
	uint32_t boot_identity;
	uint32_t spans_sent; /* counted after the write, so none of them is still to come */
	uint32_t spans_acknowledged; /* as stored or counted as lost; kept for the next daemon */
	uint16_t span_sequence;
	uint8_t start_count;
	bool in_frame;
	struct timesync_link_decoder decoder;
	uint8_t request[TIMESYNC_LINK_MAX_REQUEST];
} agent;

/*
 * The one 64-bit extension. It adds the distance that the counter has gone, so it needs no word of
 * a wrap, and an extra call does no harm. Read @count and store the result with interrupts masked.
 */
static inline uint64_t extend(uint64_t total, uint64_t count, uint64_t mask)
{
	return total + ((count - total) & mask);
}

uint64_t timesync_agent_ticks(void)
{
	unsigned long state = timesync_mask_interrupts();
	uint64_t count = agent.timer ? agent.timer->read() : 0;
	uint64_t ticks = extend(agent.ticks, count, agent.mask);

	agent.ticks = ticks;
	timesync_restore_interrupts(state);
	return ticks;
}

/* Brings the event totals up to date, copies them, and returns how many there are. */
static unsigned int sample_events(uint64_t *totals)
{
	struct timesync_agent_events *events = agent.timer ? agent.timer->events : NULL;
	unsigned int i;

	for (i = 0; events && i < events->count; i++) {
		unsigned long state = timesync_mask_interrupts();
		uint32_t count = events->read(i);

		totals[i] = events->totals[i] = extend(events->totals[i], count, UINT32_MAX);
		timesync_restore_interrupts(state);
	}
	return i;
}

/* It says which events the totals belong to. */
static uint8_t event_selection(void)
{
	return agent.timer && agent.timer->events ? agent.timer->events->selection : 0;
}

void timesync_agent_poll(void)
{
	uint64_t unused[TIMESYNC_LINK_MAX_EVENTS];

	timesync_agent_ticks();
	sample_events(unused);
}

static enum timesync_link_result select_events(struct timesync_link_fields *request)
{
	struct timesync_agent_events *events = agent.timer->events;
	enum timesync_link_result result;
	uint32_t codes[TIMESYNC_LINK_MAX_EVENTS];
	unsigned int count = 0;
	unsigned int unchanged = 0;
	unsigned long state;

	if (!events)
		return TIMESYNC_EVENTS_UNSUPPORTED;
	for (; request->next != request->end; count++) {
		if (count == TIMESYNC_LINK_MAX_EVENTS)
			return TIMESYNC_EVENTS_TOO_MANY;
		codes[count] = (uint32_t)timesync_link_take_number(request);
		unchanged += codes[count] == events->codes[count];
	}
	/* A host that reconnects finds its counts still running. */
	if (count == events->count && unchanged == count)
		return TIMESYNC_EVENTS_OK;

	state = timesync_mask_interrupts();
	result = events->select(codes, count);
	if (result == TIMESYNC_EVENTS_OK) {
		events->count = (uint8_t)count;
		events->selection++;
		while (count--) {
			events->codes[count] = codes[count];
			events->totals[count] = 0;
		}
	}
	timesync_restore_interrupts(state);
	return result;
}

static void begin_frame(struct timesync_link_writer *writer, unsigned int type,
			unsigned int sequence)
{
	timesync_link_begin(writer, type, sequence);
	timesync_link_put_number(writer, agent.boot_identity);
}

static void send_frame(struct timesync_link_writer *writer)
{
	timesync_link_end(writer);
	if (agent.write)
		agent.write(writer->frame, writer->length);
}

static uint32_t timer_divider(void)
{
	return agent.timer->divider ? agent.timer->divider : 1;
}

static void put_numbers(struct timesync_link_writer *writer, const uint64_t *numbers, size_t count)
{
	while (count--)
		timesync_link_put_number(writer, *numbers++);
}

static void describe_timer(struct timesync_link_writer *reply)
{
	const struct timesync_agent_timer *timer = agent.timer;
	const uint32_t fields[] = { TIMESYNC_LINK_VERSION,
				    timer->bits,
				    timer->hz,
				    timer_divider(),
				    timer->family,
				    timer->chip,
				    timer->read == timer->read_cycles,
				    agent.spans_acknowledged };

	for (size_t i = 0; i < sizeof(fields) / sizeof(fields[0]); i++)
		timesync_link_put_number(reply, fields[i]);
}

static void report_spans(struct timesync_link_fields *request, struct timesync_link_writer *reply)
{
	uint32_t sent = agent.spans_sent;
	uint32_t acknowledged = (uint32_t)timesync_link_take_number(request);

	/* Before a HELLO, the host speaks of the boot before this one. */
	if (!request->malformed && agent.boot_identity)
		agent.spans_acknowledged = timesync_link_take_number(request) ? sent : acknowledged;
	timesync_link_put_number(reply, sent);
}

static void answer(uint64_t arrival_ticks)
{
	struct timesync_link_fields request;
	struct timesync_link_writer reply;
	uint64_t totals[TIMESYNC_LINK_MAX_EVENTS];
	unsigned int type;
	unsigned int sequence;

	if (!timesync_link_open(&request, agent.request, agent.decoder.length))
		return;
	type = (unsigned int)timesync_link_take_number(&request);
	sequence = (unsigned int)timesync_link_take_number(&request);
	/* A line that echoes would otherwise have us answer our own answers. */
	if (request.malformed || type >= TIMESYNC_LINK_REPLY)
		return;
	if (type == TIMESYNC_LINK_HELLO && !agent.boot_identity)
		agent.boot_identity = (uint32_t)timesync_link_take_number(&request);

	begin_frame(&reply, TIMESYNC_LINK_REPLY + type, sequence);
	if (type == TIMESYNC_LINK_HELLO) {
		describe_timer(&reply);
	} else if (type == TIMESYNC_LINK_READ) {
		timesync_link_put_number(&reply, arrival_ticks);
		report_spans(&request, &reply);
	} else if (type == TIMESYNC_LINK_SELECT_EVENTS) {
		timesync_link_put_number(&reply, select_events(&request));
		timesync_link_put_number(&reply, event_selection());
	} else if (type == TIMESYNC_LINK_READ_EVENTS) {
		put_numbers(&reply, totals, sample_events(totals));
	}
	send_frame(&reply);
}

bool timesync_agent_receive(uint8_t byte)
{
	if (byte == TIMESYNC_LINK_START) {
		agent.in_frame = true;
		agent.decoder.bit_count = 0;
		agent.decoder.length = 0;
	} else if (byte == TIMESYNC_LINK_END) {
		if (agent.in_frame && agent.timer)
			answer(timesync_agent_ticks());
		agent.in_frame = false;
	} else if (agent.in_frame && timesync_link_is_digit(byte)) {
		agent.in_frame = timesync_link_decode(&agent.decoder, byte, agent.request,
						      sizeof(agent.request));
	} else {
		return false;
	}
	return true;
}

void timesync_agent_start(const struct timesync_agent_timer *timer, timesync_agent_write_fn *write)
{
	struct timesync_link_writer writer;
	uint64_t mask = 0;
	unsigned long state;

	for (unsigned int bit = 0; bit < timer->bits; bit++)
		mask = mask << 1 | 1;

	state = timesync_mask_interrupts();
	agent.timer = timer;
	agent.write = write;
	agent.mask = mask;
	agent.ticks = timer->read() & mask;
	agent.boot_identity = 0;
	agent.spans_sent = agent.spans_acknowledged = agent.span_sequence = 0;
	agent.start_count++;
	if (timer->events)
		timer->events->count = 0;
	timesync_restore_interrupts(state);

	begin_frame(&writer, TIMESYNC_LINK_BOOTED, 0);
	send_frame(&writer);
}

void timesync_agent_span_begin_on(struct timesync_agent_span *span, const char *track,
				  const char *name, uint64_t id)
{
	span->id = id;
	span->name = name;
	span->track = track ? track : "";
	span->start_count = agent.start_count;
	span->selection = event_selection();
	sample_events(span->counts);
	span->begin_ticks = timesync_agent_ticks();
}

/* Cuts a long text between two UTF-8 characters. */
static void put_text(struct timesync_link_writer *writer, const char *text, size_t most)
{
	size_t length = 0;

	while (length < most && text[length])
		length++;
	while (length && ((uint8_t)text[length] & 0xc0) == 0x80)
		length--;
	while (length--)
		timesync_link_put_byte(writer, (uint8_t)*text++);
	timesync_link_put_byte(writer, 0);
}

void timesync_agent_span_end(const struct timesync_agent_span *span)
{
	uint64_t length_ticks = timesync_agent_ticks() - span->begin_ticks;
	uint64_t totals[TIMESYNC_LINK_MAX_EVENTS];
	unsigned int count = sample_events(totals);
	struct timesync_link_writer writer;
	unsigned long state = timesync_mask_interrupts();
	unsigned int sequence = agent.span_sequence++;

	timesync_restore_interrupts(state);
	begin_frame(&writer, TIMESYNC_LINK_SPAN, sequence);
	timesync_link_put_number(&writer, span->id);
	timesync_link_put_number(&writer, span->begin_ticks);
	timesync_link_put_number(&writer, length_ticks);
	put_text(&writer, span->name, TIMESYNC_LINK_MAX_NAME);
	put_text(&writer, span->track, TIMESYNC_LINK_MAX_TRACK);
	if (count && span->selection == event_selection()) {
		timesync_link_put_number(&writer, span->selection);
		for (unsigned int i = 0; i < count; i++)
			timesync_link_put_number(&writer, totals[i] - span->counts[i]);
	}
	/* One that began before the last start has ticks of another epoch, and counts as lost. */
	if (span->start_count == agent.start_count)
		send_frame(&writer);

	state = timesync_mask_interrupts();
	agent.spans_sent++;
	timesync_restore_interrupts(state);
}

/* The product has up to 110 bits. Dividing by hand also keeps the compiler's 64-bit division, which
 * is a third of our size, out of the image. */
uint64_t timesync_agent_ticks_to_ns(uint64_t ticks)
{
	uint64_t low = (ticks & UINT32_MAX) * NS_PER_SECOND;
	uint64_t middle = (ticks >> 32) * NS_PER_SECOND + (low >> 32);
	uint64_t high;

	if (!agent.timer)
		return UINT64_MAX;
	low = (low & UINT32_MAX) * timer_divider();
	high = (middle >> 32) * timer_divider();
	middle = (middle & UINT32_MAX) * timer_divider() + (low >> 32);
	high += middle >> 32;
	low = middle << 32 | (low & UINT32_MAX);
	if (high >= agent.timer->hz)
		return UINT64_MAX;

	/* The quotient moves into @low as the dividend moves out. */
	for (int bit = 0; bit < 64; bit++) {
		high = high << 1 | low >> 63;
		low <<= 1;
		if (high >= agent.timer->hz) {
			high -= agent.timer->hz;
			low |= 1;
		}
	}
	return low;
}

bool timesync_agent_timer_runs(const struct timesync_agent_timer *timer)
{
	uint32_t first = (uint32_t)timer->read();

	for (int i = 0; i < TIMER_PATIENCE_READS; i++)
		if ((uint32_t)timer->read() != first)
			return true;
	return false;
}
