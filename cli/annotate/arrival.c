#include "arrival.h"

#include <errno.h>

#include "lib/stamp/by_arrival.h"
#include "lib/stamp/log_note.h"

/* A line that seems older than this may be from a counter that has restarted since the last resync.
 */
#define FRESH_NS (100 * NS_PER_MS)
#define BULK_BYTES 4096

bool arrival_find_device(struct line_reader lines, char name[TIMESYNC_NAME_SIZE])
{
	struct log_note note;
	struct text_line line;

	while (line_reader_next_at_hand(&lines, &line)) {
		if (log_note_parse(line.text, line.length, &note))
			return memcpy(name, note.device, TIMESYNC_NAME_SIZE);
	}
	return false;
}

static void set_span(struct arrival *arrival, int64_t from_ns, int64_t to_ns)
{
	/* A file that has no wall clock cannot use it. */
	if (arrival->converter->info.missing_clocks & 1u << CLOCK_REALTIME)
		return;
	arrival->span = (struct stamp_arrival){ from_ns, to_ns };
	stamps_begin_arrival(&arrival->converter->stamps);
}

/* No line at hand has arrived later than now, whatever its note allows. */
static void use_note(struct arrival *arrival, int64_t from_ns)
{
	int64_t now_ns = clock_ns(CLOCK_REALTIME);
	bool is_open = !arrival->converter->data_source.file && now_ns > from_ns;

	set_span(arrival, from_ns,
		 is_open ? MIN(now_ns, arrival->noted_to_ns) : arrival->noted_to_ns);
}

void arrival_note_read(struct arrival *arrival, size_t length)
{
	int64_t now_ns = clock_ns(CLOCK_REALTIME);

	if (arrival->has_notes)
		use_note(arrival, arrival->span.from_ns);
	if (!arrival->is_live)
		return;
	arrival->read_ns = clock_ns(arrival->converter->query.clock);
	if (length < BULK_BYTES)
		arrival->next_settle_monotonic_ns = 0;
	if (!arrival->has_notes)
		set_span(arrival, now_ns, now_ns);
}

bool arrival_take_note(struct arrival *arrival, const struct text_line *line)
{
	struct log_note note;

	if (!log_note_parse(line->text, line->length, &note))
		return false;
	arrival->has_notes = true;
	arrival->hardware_bits = note.bits ?: arrival->hardware_bits;
	arrival->booted_ns = note.is_boot ? note.from_ns : arrival->booted_ns;
	arrival->noted_to_ns = note.from_ns + note.length_ns;
	use_note(arrival, note.from_ns);
	return true;
}

/* In a counter's first second even a fresh time proves nothing: a board may boot twice running. */
static bool may_have_restarted(const struct arrival *arrival, const struct timesync_time *time)
{
	const struct stamp_place *place = &arrival->converter->stamps.last;

	return !arrival->converter->stamps.is_sure ||
	       time->ns < MAX(arrival->last.ns, arrival->read_ns - FRESH_NS) ||
	       time->earliest_ns > arrival->read_ns || (double)place->ticks < place->nominal_hz;
}

/* Once for each read, and less often for bulk, which would crawl. */
static bool settle_again(struct arrival *arrival)
{
	if (clock_ns(CLOCK_MONOTONIC_COARSE) < arrival->next_settle_monotonic_ns)
		return false;
	converter_settle(arrival->converter);
	arrival->next_settle_monotonic_ns = clock_ns(CLOCK_MONOTONIC_COARSE) + FRESH_NS;
	return true;
}

/* It does not wait for a final time, but a resync must not turn the order of two lines round. */
static int convert_live(struct arrival *arrival, struct decimal stamp, struct timesync_time *out)
{
	struct timesync_stamps *stamps = &arrival->converter->stamps, before = *stamps;
	int r = stamps_convert_arrived(stamps, stamp, &arrival->span, out);

	if ((r < 0 || may_have_restarted(arrival, out)) && settle_again(arrival)) {
		*stamps = before;
		r = stamps_convert_arrived(stamps, stamp, &arrival->span, out);
	}
	if (r < 0)
		return r;
	if (stamps->is_sure && out->epoch == arrival->last.epoch &&
	    stamps->last.ticks >= arrival->last_ticks &&
	    out->latest_ns >= arrival->last.earliest_ns) {
		out->ns = MAX(out->ns, arrival->last.ns);
		out->latest_ns = MAX(out->latest_ns, out->ns);
	}
	arrival->last_ticks = stamps->last.ticks;
	return 0;
}

/* A boot may end before the daemon has read it. Its lines were still printed before they arrived.
 */
static bool bound_by_arrival(const struct arrival *arrival, struct decimal stamp,
			     struct timesync_time *out)
{
	const struct converter *converter = arrival->converter;
	const struct stamp_form *form = &converter->stamps.source.form;
	double quanta_per_ns = form->unit_exponent ? 1000 : converter->info.nominal_hz / 1e9;
	int128_t quanta;

	if (converter->query.clock != CLOCK_REALTIME || converter->epoch ||
	    stamp_quanta(form, stamp, &quanta) ||
	    (double)(quanta + form->offset) > quanta_per_ns * STAMP_MAX_DELAY_NS)
		return false;
	*out = (struct timesync_time){ .ns = arrival->span.from_ns,
				       .earliest_ns = arrival->span.from_ns - STAMP_MAX_DELAY_NS,
				       .latest_ns = arrival->span.to_ns };
	return true;
}

int arrival_convert(struct arrival *arrival, struct decimal stamp, struct timesync_time *out)
{
	int r;

	if (!arrival->span.to_ns)
		return converter_convert(arrival->converter, stamp, NULL, out);
	arrival->converter->stamps.source.hardware_bits = arrival->hardware_bits;
	if (arrival->booted_ns)
		stamps_note_boot(&arrival->converter->stamps, arrival->booted_ns);
	arrival->booted_ns = 0;
	r = arrival->is_live ? convert_live(arrival, stamp, out) :
			       converter_convert(arrival->converter, stamp, &arrival->span, out);
	if (r == 0)
		arrival->last = *out;
	return (r == -ERANGE || r == -ENOTUNIQ) && arrival->has_notes &&
			       bound_by_arrival(arrival, stamp, out) ?
		       0 :
		       r;
}
