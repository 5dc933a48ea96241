/* Notes a rank's collectives, with what identifies each of them on the other ranks. */
#include "scan.h"

#include "lib/base/decimal.h"

static uint64_t hash_field(uint64_t seed, const struct byte_buffer *field)
{
	return trace_hash(seed, field->bytes, field->length);
}

/* Sizes are left out where they may differ between ranks. One of nothing waits for nobody. */
static uint64_t sign(struct scan *scan, const char *kind, size_t length, bool *needs_all)
{
	const struct byte_buffer *fields = scan->event->fields;
	uint32_t meaning = meaning_of(&scan->evidence->meanings, OF_LABEL, kind, length);
	uint64_t signature = trace_hash(0, kind, length);

	if (meaning & NEEDS_ALL_IF_EVEN && byte_buffer_is(&fields[TRACE_SPLITS], "[]"))
		meaning |= NEEDS_ALL;
	*needs_all = meaning & NEEDS_ALL && !byte_buffer_is(&fields[TRACE_SIZE], "0");
	return *needs_all ? hash_field(signature, &fields[TRACE_SIZE]) : signature;
}

/* As in "hcom_allReduce__612_5_1". Returns the length of the kind. */
static size_t take_numbers_from_name(const struct byte_buffer *name, struct collective *collective)
{
	const char *end = name->bytes + name->length;
	const char *kind_end = memmem(name->bytes, name->length, "__", 2), *at;
	uint64_t group, sequence;

	if (!kind_end)
		return name->length;
	at = digits_read(kind_end + 2, end, 10, &group);
	if (at && at < end && digits_read(at + 1, end, 10, &sequence) && sequence <= INT64_MAX) {
		collective->group = group;
		collective->has_group_name = true;
		collective->sequence = (int64_t)sequence;
		collective->counts_from_profile = true;
	}
	return (size_t)(kind_end - name->bytes);
}

static void take_numbers_from_args(const struct byte_buffer *fields, struct collective *collective)
{
	uint64_t sequence = evidence_id(&fields[TRACE_SEQUENCE]);

	if (fields[TRACE_GROUP_NAME].length == 0 && fields[TRACE_GROUP_RANKS].length == 0)
		return;
	collective->group =
		hash_field(hash_field(0, &fields[TRACE_GROUP_NAME]), &fields[TRACE_GROUP_RANKS]);
	collective->has_group_name = true;
	if (sequence < EVIDENCE_HASHED_ID)
		collective->sequence = (int64_t)sequence;
}

ptrdiff_t collectives_note(struct scan *scan)
{
	const struct byte_buffer *fields = scan->event->fields, *kind = &fields[TRACE_NAME];
	/* A host's threads take turns at one group's collectives, where a device has a stream. */
	bool on_host = scan->meaning & HOST_TIMED;
	struct collective collective = { .start_ns = scan->start_ns,
					 .end_ns = scan->end_ns,
					 .group = on_host ? UINT64_MAX : scan->track->index,
					 .sequence = -1,
					 .track = scan->track->index,
					 .is_host_timed = on_host };
	size_t length = kind->length;

	if (scan->start_ns == 0 || scan->meaning & DEVICE_TIMED)
		return -1;
	if (scan->meaning & NUMBERED)
		length = take_numbers_from_name(kind, &collective);
	else
		take_numbers_from_args(fields, &collective);
	if (fields[TRACE_COLLECTIVE].length) {
		kind = &fields[TRACE_COLLECTIVE];
		length = kind->length;
	}
	/* A kernel's own name may mislead, so it waits for the span round its launch. */
	if (!(scan->meaning & WORK) || fields[TRACE_COLLECTIVE].length)
		collective.signature = sign(scan, kind->bytes, length, &collective.needs_all);
	if (scan->meaning & NAMES_COLLECTIVE) {
		*LIST_ADD(&scan->collective_notes) =
			(struct collective_note){ .start_ns = scan->start_ns,
						  .end_ns = scan->end_ns,
						  .track = scan->track->index,
						  .needs_all = collective.needs_all,
						  .value = collective.signature };
		return -1;
	}
	*LIST_ADD(&scan->evidence->collectives) = collective;
	return collective.signature ? -1 : (ptrdiff_t)scan->evidence->collectives.count - 1;
}

static int compare_notes(const void *a, const void *b)
{
	const struct collective_note *one = a, *other = b;

	if (one->track != other->track)
		return COMPARE(one->track, other->track);
	return one->start_ns != other->start_ns ? COMPARE(one->start_ns, other->start_ns) :
						  one->is_launch - other->is_launch;
}

void collectives_resolve(struct scan *scan)
{
	const struct collective_note *label = NULL;

	LIST_SORT(&scan->collective_notes, compare_notes);
	LIST_EACH(note, &scan->collective_notes) {
		if (!note->is_launch) {
			label = note;
		} else if (label && label->track == note->track &&
			   note->start_ns <= label->end_ns) {
			scan->evidence->collectives.items[note->value].signature = label->value;
			scan->evidence->collectives.items[note->value].needs_all = label->needs_all;
		}
	}
}
