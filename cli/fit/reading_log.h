/* A log's readings in memory, in bursts. */
#pragma once

#include "timesync.h"

struct log_burst {
	size_t first; /* index of its first reading */
	uint64_t line;
	uint8_t count;
	bool restarted;
	/* The rest belongs to log_fit(). */
	bool is_unsteady, begins_epoch;
	bool is_on_line; /* among the first of one that follows unsteady bursts */
	bool is_alone; /* it marks an edge of bursts that have no history */
	size_t lost_bursts; /* at the first of those: how many they are, */
	double lost_tick_ns; /* and the shortest tick that they show */
	uint8_t false_since_pass; /* 0 if it has not proved false */
	uint8_t knots; /* that it brought in the present pass, */
	bool knot_is_on_line, knot_may_sleep; /* and these five of the last of them */
	uint32_t epoch;
	int64_t knot_ns;
	double knot_tick_ns;
	uint32_t held_bursts; /* how many bursts before it those knots reach back */
	uint64_t off_ns; /* how false the segment up to it may be, if no line took that */
};

/* Set the first three to begin, and the rest to zero. */
struct reading_log {
	uint64_t mask;
	uint64_t lap_ticks; /* as in struct tracker_config */
	double nominal_hz;
	struct timesync_reading *readings;
	struct log_burst *bursts;
	size_t reading_count, reading_room;
	size_t burst_count, burst_room;
};

/* Takes the rows in the log's order; before_ns is at most after_ns. Fails only with -ENOMEM. */
int reading_log_add(struct reading_log *log, const struct timesync_reading *reading, uint64_t line,
		    bool restarted);
/* Call after the last row. */
void reading_log_finish(struct reading_log *log);
void reading_log_free(struct reading_log *log);
