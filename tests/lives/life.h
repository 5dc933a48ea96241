/* One life of a host: a schedule of events, the stamps made during it, and the questions asked. */
#pragma once

#include "daemon.h"
#include "world.h"

#define LIFE_MAX_STAMPS 256
#define LIFE_MAX_KNOTS 8192
#define LIFE_MAX_HANDLES 16
#define LIFE_MAX_EPOCHS 512
#define SCHEDULE_SIZE 2048

enum form {
	FORM_EXACT_NEAR,
	FORM_ROUGH_NEAR,
	FORM_BARE,
	FORM_EPOCH, /* the one that an exact near time gave */
	FORM_EPOCH_AND_NEAR,
	FORM_NEAR_NOW, /* only for a stamp that has just been made */
	FORM_COUNT,
};

enum interface { VIA_HANDLE, VIA_SOCKET, VIA_STORE, VIA_FILE, VIA_EXCERPT, VIA_COUNT };

struct stamp {
	int64_t made_ns; /* true time */
	uint64_t ticks;
	size_t run;
	int clock; /* that it is asked on */
	int64_t true_ns; /* on that clock */
	int64_t wall_ns;
	int64_t slept_ns; /* in its boot */
	int64_t rough_ns;
	bool is_in_pause; /* its value is the one that the counter stood at */
	int64_t paused_at_ns; /* true time, if it is */
	bool is_calm; /* made while watched and away from any event, and its knots are still kept */
	uint32_t epoch; /* once an exact near time has given a settled answer */
	int64_t settled_ns[FORM_COUNT]; /* 0 until that question has had a settled answer */
	int64_t settled_end_ns[FORM_COUNT]; /* the true time of that source's newest knot */
};

struct knot_truth {
	int64_t made_ns; /* true time */
	int64_t realtime_ns;
	int64_t uptime_ns;
	int64_t slept_ns;
	int64_t early_ns, late_ns;
	uint64_t ticks;
	uint64_t position;
	uint32_t boot;
	uint32_t epoch;
	size_t run;
	bool hides_restart; /* it and the knot before look like one run's */
};

/* What a daemon, store or file has, or has had until it aged out. */
struct knowledge {
	size_t count;
	const struct knot_truth *knots[LIFE_MAX_KNOTS];
	const struct knot_truth *first_kept; /* NULL if none is */
	int64_t end_ns; /* of its newest knot, or INT64_MIN */
	bool predicts;
};

/* One answer, and what its source could know. */
struct answer {
	const struct stamp *stamp;
	enum form form;
	enum interface interface;
	struct timesync_time time;
	const struct knowledge *source;
};

static inline bool answer_is_right(const struct answer *answer)
{
	return answer->stamp->true_ns >= answer->time.earliest_ns &&
	       answer->stamp->true_ns <= answer->time.latest_ns;
}

struct tally {
	uint64_t lives, questions, answers, wrong;
	struct {
		const char *text;
		uint64_t count;
	} excuses[16];
	uint64_t calm_questions, calm_refusals; /* of those with a near time */
};

struct span {
	int64_t from_ns, to_ns;
};

struct life {
	const char *schedule;
	struct tally *tally;
	uint64_t random;
	char store_folder[PATH_MAX];
	char file_path[PATH_MAX];
	sqlite3 *locker; /* holds the store's lock, or is NULL */
	int64_t event_ns; /* true time of the last event */
	int64_t deaf_until_ns; /* true time; the daemon may drop pushes until then */
	bool has_unstored_knots; /* perhaps: the daemon was killed, or its store locked */
	int64_t lost_pages_ns;
	int64_t lost_ns; /* knots from before then may be lost */
	bool has_lost_pages;
	int64_t untold_step_ns; /* true time of the last step while no daemon ran */
	size_t step_back_count;
	struct span repeats[16]; /* what the wall clock showed again after each */
	size_t pause_count;
	struct span pauses[16]; /* true times */
	bool has_complained;
	bool is_in_seconds; /* its stamps are asked about as counts over their nominal rate */
	int64_t longest_period_ns;

	size_t stamp_count;
	struct stamp stamps[LIFE_MAX_STAMPS];
	size_t knot_count;
	struct knot_truth knots[LIFE_MAX_KNOTS];
	bool is_restart_hidden[WORLD_MAX_RUNS]; /* that run shares an epoch with another */

	struct timesync *client; /* it lives until a reboot */
	size_t handle_count;
	struct {
		struct timesync_device *device;
		uint32_t epoch;
	} handles[LIFE_MAX_HANDLES];
	size_t epoch_runs[LIFE_MAX_EPOCHS]; /* one more than the run that each epoch was seen to
					       mean */
};

/* Ten periods. A pusher's are measured, and its delay may add to them. */
static inline int64_t life_forecast_ns(const struct life *life)
{
	return 10 * (MAX(life->longest_period_ns, NS_PER_S) +
		     (the_daemon.is_pushed ? MOST_PUSH_DELAY_NS : 0));
}

/* Lives a schedule in an empty @folder, and leaves it empty. Each wrong answer is printed. */
void life_live(const char *schedule, const char *folder, struct tally *tally);
/* Makes a stamp now; NULL if there are too many. */
struct stamp *life_make_stamp(struct life *life);

/* Asks about every stamp so far, in every form, through every interface. */
void questions_ask(struct life *life);

struct timesync_query query_for(const struct stamp *stamp, enum form form);
void life_complain(struct life *life, const struct answer *answer, const char *what);

/* Holds the other calls, and the library's caches, against single conversions. */
void agreement_check(struct life *life, struct timesync_device *device, enum interface interface);

/* For two knots that follow each other in one epoch, just after the second. */
void excuse_note_neighbours(struct life *life, const struct knot_truth *earlier,
			    struct knot_truth *later);
/* Why nobody could have done better than this wrong answer, or NULL. */
const char *excuse_for(const struct life *life, const struct answer *answer);
/* The same for an answer that differs from a settled one. */
const char *excuse_for_change(const struct life *life, const struct answer *answer);
/* Whether the answer may be misplaced for want of knots, and so binds no source that has them. */
bool excuse_may_lapse(const struct life *life, const struct answer *answer);

void schedule_generate(uint64_t seed, char schedule[SCHEDULE_SIZE]);
