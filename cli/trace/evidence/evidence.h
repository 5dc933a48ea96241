/*
 * What a trace proves about its devices' clocks. One pass notes the calls, the work and the ends of
 * flows; they are then joined, in whichever order the file had them. Times are as the trace writes
 * them, in ns and without its base.
 */
#pragma once

#include "tracks.h"
#include "cli/trace/io/join.h"
#include "cli/trace/io/source.h"

#define UNKNOWN_EARLY INT64_MIN
#define UNKNOWN_LATE INT64_MAX
#define FLOW_ID_SHOWN_BYTES 40

/* A kernel, a copy, or just the end of a flow. */
struct work {
	int64_t start_ns, end_ns; /* on the device's clock */
	int64_t caused_ns; /* on the host's; it cannot have started sooner */
	int64_t submitted_ns; /* by then its launch had returned */
	uint32_t track;
};

/* The last work that a wait covers, which cannot have ended after the wait returned. */
struct deadline {
	int64_t work_start_ns, work_end_ns;
	int64_t returned_ns;
	uint32_t track;
	int32_t slack_ns; /* what rounding in the trace may have taken from the wait */
};

struct device {
	struct process *process;
	uint32_t index;
	LIST(struct work) works; /* by start */
	LIST(struct deadline) deadlines; /* by the end of their work */
	bool is_coarse; /* its host writes whole microseconds */
};

struct flow_category {
	uint32_t number, meaning;
	uint64_t flows, backward_flows;
	int64_t worst_ns; /* how long before its start a flow ends; the rest describe that flow */
	char worst_id[FLOW_ID_SHOWN_BYTES];
	uint64_t worst_line;
};

struct flow_counts {
	uint64_t unmatched; /* with one end only */
	uint64_t untimed; /* that end at a ts of 0 */
	uint64_t lengthless,
		clamped; /* of no length between processes; of a producer that clamps */
	uint64_t beyond_repair; /* backward, but not between a device and its host */
};

/* One rank's part in a collective. */
struct collective {
	int64_t start_ns, end_ns;
	uint64_t group; /* a hash of its name, or else of the stream */
	uint64_t signature; /* a hash of what is the same on every rank: the kind, and the size */
	int64_t sequence; /* -1 if the trace gives none */
	uint32_t track;
	bool has_group_name, needs_all, is_host_timed, counts_from_profile;
};

/* Where an event's times stand in the file. */
struct time_place {
	int64_t ns, dur_ns;
	uint64_t ts_offset, dur_offset; /* 0 if the text cannot be replaced */
	uint64_t flow_id; /* from evidence_id(), if it is a flow's event */
	uint32_t track;
	uint8_t ts_length, dur_length; /* the second is 0 if there is no dur to change */
	bool is_flow, is_host_timed;
};

enum places_kept { PLACES_NONE, PLACES_NOT_OF_HOST, PLACES_ALL };

/* Start it as all zero, but for the first two. */
struct evidence {
	enum places_kept places_kept;
	bool wants_collectives;

	struct trace_summary summary;
	struct meanings meanings;
	struct tracks tracks;
	LIST(struct device *) devices;
	struct trace_table categories; /* of struct flow_category, by name */
	struct flow_counts flows;
	uint64_t untimed_works, bad_times; /* with a ts of 0; with one that was reported as bad */
	/* Of records that lie on a device's track with the host's times, as their flows do. Sorted.
	 */
	LIST(uint64_t) host_timed_ids;
	struct spool places; /* of struct time_place, in file order */
	LIST(struct collective) collectives; /* in no order */
	int64_t first_ns, last_ns; /* with @wants_collectives: of all events that have a time */
};

/* Release @evidence even if this fails. */
int evidence_read(struct evidence *evidence, struct trace_source *source);
/* Frees what grows with the trace's length, and keeps what tells the events' clocks. */
void evidence_shrink(struct evidence *evidence);
void evidence_release(struct evidence *evidence);

/* An ID as a number: its value, or for other text a hash with EVIDENCE_HASHED_ID set. */
#define EVIDENCE_HASHED_ID (UINT64_C(1) << 63)
uint64_t evidence_id(const struct byte_buffer *text);

/* The device whose clock the end of a flow is on, or NULL for the host. */
struct device *evidence_flow_device(const struct evidence *evidence, const struct track *track,
				    uint64_t id);

static inline struct track *evidence_track(const struct evidence *evidence, uint32_t index)
{
	return evidence->tracks.tracks.items[index];
}

/* The same for any event. */
static inline struct device *evidence_place_device(const struct evidence *evidence,
						   const struct time_place *place)
{
	const struct track *track = evidence_track(evidence, place->track);

	if (place->is_flow)
		return evidence_flow_device(evidence, track, place->flow_id);
	return track_device(track, place->is_host_timed ? HOST_TIMED : 0);
}
