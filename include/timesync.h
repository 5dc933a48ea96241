/* SPDX-License-Identifier: MIT */
/*
 * libtimesync: turn a device's counter values into host time, with a bound.
 *
 * Errors. Each int result is 0 or a negative errno, and outputs are unchanged on failure unless
 * a call says otherwise. timesync_strerror() explains each code. A conversion can fail with:
 *
 *   -EAGAIN    the device has not been sampled yet
 *   -ESTALE    the ticks lie too far past the last good resync
 *   -ERANGE    no part of the timeline covers the ticks
 *   -ENODATA   that stretch of history is lost, or was proved false
 *   -ENOTUNIQ  the ticks fit more than one place: name an epoch, or a time that they lie near
 *   -EIDRM     the counter restarted after this handle was got: get the device again
 *
 * A call that asks the daemon can also fail with -ECONNREFUSED (it is not running), -ETIMEDOUT,
 * -EBUSY (over a per-user limit) or -EPROTO. It waits for at most TIMESYNC_TIMEOUT_MS for each
 * answer. It waits three seconds for a daemon that is restarting, but only once for each outage.
 *
 * Threads may share every handle, and handles stay valid in the child of fork(). The library starts
 * no thread, installs no signal handler and never prints. No call is safe in a signal handler.
 */
#ifndef TIMESYNC_H
#define TIMESYNC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Calling through the GOT saves a jump, which is a large share of a conversion. */
#if defined(__has_attribute)
#if __has_attribute(noplt)
#define TIMESYNC_HOT __attribute__((noplt))
#endif
#endif
#ifndef TIMESYNC_HOT
#define TIMESYNC_HOT
#endif

/* Of this header. timesync_version() gives that of the library. */
#define TIMESYNC_VERSION_MAJOR 0
#define TIMESYNC_VERSION_MINOR 2
#define TIMESYNC_VERSION_PATCH 0
#define TIMESYNC_VERSION_AT_LEAST(major, minor) \
	(TIMESYNC_VERSION_MAJOR > (major) ||    \
	 (TIMESYNC_VERSION_MAJOR == (major) && TIMESYNC_VERSION_MINOR >= (minor)))

#define TIMESYNC_TIMEOUT_MS 5000
/* Sizes of text fields, with the final NUL. */
#define TIMESYNC_NAME_SIZE 48
#define TIMESYNC_TEXT_SIZE 256

struct timesync;
struct timesync_device;

/* ---- Opening ---- */

/**
 * timesync_connect() - use the daemon of this host
 * @runtime_dir: NULL for $TIMESYNC_RUNTIME_DIR, else /run/timesync, else the user's own daemon
 *
 * Uses the daemon's pages, which outlive it, and waits for it only if it has yet to make them.
 *
 * Return: -ECONNREFUSED if no daemon has run there since the host booted,
 * -EPROTONOSUPPORT if the pages are from a newer version.
 */
int timesync_connect(const char *runtime_dir, struct timesync **out);

/**
 * timesync_open_file() - use a calibration file, from `timesync export` or `timesync fit`
 *
 * Its devices search the whole file, as with TIMESYNC_ANY_EPOCH. Calls that need a daemon give
 * -ENOTSUP, except timesync_settle(), which has nothing to do.
 *
 * Return: -ENOEXEC if it is no calibration file, -EBADMSG if it is damaged, -EPROTONOSUPPORT if it
 * is from a newer version, or an error of open(2).
 */
int timesync_open_file(const char *path, struct timesync **out);

/* Frees @ts and its device handles, which no thread may still be using. NULL is ignored. */
void timesync_close(struct timesync *ts);

/* What a result of this library means, and what to do about it. The text is static. */
const char *timesync_strerror(int error);

/* The library's version, as "MAJOR.MINOR.PATCH". */
const char *timesync_version(void);

/* ---- The host ---- */

struct timesync_host_info {
	char host_name[72];
	char boot_id[40];
	int64_t started_ns; /* CLOCK_REALTIME at which the daemon started or the file was written */
	int64_t utc_error_ns; /* how far CLOCK_REALTIME may be from UTC; -1 if unknown */
	uint64_t clock_steps; /* since the daemon started, as is store_write_errors */
	uint64_t store_bytes;
	uint64_t store_write_errors;
	int32_t daemon_pid; /* 0 for a file */
	uint32_t client_count;
	char store_problem[TIMESYNC_TEXT_SIZE]; /* empty while all is well */
	uint64_t searching; /* 1 while a driver is looking for devices, so that more may appear */
	uint64_t reserved[7];
};

/* Asks the daemon, so it also tells whether one is running; or describes a file's origin. */
int timesync_describe_host(struct timesync *ts, struct timesync_host_info *out);

/* ---- Devices ---- */

enum timesync_state {
	TIMESYNC_STATE_ABSENT, /* not there, or no longer configured; its history still converts */
	TIMESYNC_STATE_STARTING, /* no two bursts have agreed yet */
	TIMESYNC_STATE_WARMING_UP, /* usable, with a wider bound than it will have */
	TIMESYNC_STATE_TRACKING,
	TIMESYNC_STATE_SUSPECT, /* the last burst broke with the past */
	TIMESYNC_STATE_FAILING, /* reads fail or hang */
	TIMESYNC_STATE_RELEASED, /* closed on request */
};

enum timesync_rate_source {
	TIMESYNC_RATE_FROM_DEVICE,
	TIMESYNC_RATE_FROM_CHIP_TABLE,
	TIMESYNC_RATE_FROM_DEFAULT,
	TIMESYNC_RATE_FROM_USER,
};

struct timesync_device_info {
	char name[TIMESYNC_NAME_SIZE];
	char driver[16];
	char identity[96]; /* a UUID where the device has one */
	char pci_address[16]; /* "0000:3b:00.0", or empty */
	char model[64];
	char problem[TIMESYNC_TEXT_SIZE]; /* why it is not tracking, or a standing warning */
	double nominal_hz;
	uint64_t step_ticks; /* the counter moves by this much at a time */
	uint64_t resyncs; /* since the daemon started, as are the next two */
	uint64_t rejected_readings;
	uint64_t failed_reads;
	int64_t period_ns; /* the present time between resyncs */
	uint32_t bits;
	uint32_t state; /* enum timesync_state */
	uint32_t rate_source; /* enum timesync_rate_source */
	uint32_t wander_ppb; /* bounds hold if the rate changes by no more in any one second */
	uint32_t epoch; /* the newest, counted from 1; 0 before the first */
	uint32_t owner_uid; /* of a pushed device */
	uint64_t wrap_ticks; /* of a fitted log whose counter wrapped at this value, or 0 */
	uint32_t
		missing_clocks; /* of a fitted log: bit 1 << CLOCK_* for each that gives -ENOTSUP */
	uint32_t reserved[3];
	uint64_t lost_spans; /* of its firmware, since the daemon started */
};

/* "tracking", "warming-up" and so on. The text is static. */
const char *timesync_state_name(uint32_t state);

/* Describes the first @capacity devices by name, and sets @count to the number that there are. */
int timesync_list_devices(struct timesync *ts, struct timesync_device_info *out, size_t capacity,
			  size_t *count);

/**
 * timesync_get_device() - get the handle for a device's present epoch
 * @name: its name, UUID or PCI address
 *
 * There is one handle for each device and epoch. It belongs to @ts and lives until close.
 *
 * Return: -ENODEV if there is no such device, -ENOTUNIQ if two counters share the UUID or address.
 */
int timesync_get_device(struct timesync *ts, const char *name, struct timesync_device **out);

int timesync_describe_device(struct timesync_device *device, struct timesync_device_info *out);

/* Make the daemon close a device, for a reset or a driver upgrade, and open it again.
 * -EPERM unless the caller is root or the daemon's own user. */
int timesync_release_device(struct timesync_device *device);
int timesync_resume_device(struct timesync_device *device);

/* ---- Converting ---- */

/* near_ns holds a CLOCK_REALTIME time that the ticks lie near. It picks the epoch and the wrap. */
#define TIMESYNC_NEAR 0x1u
/* The same with the present time, which the call reads from the clock. */
#define TIMESYNC_NEAR_NOW 0x2u
/* Search every epoch and wrap of every boot; -ENOTUNIQ if more than one fits. */
#define TIMESYNC_ANY_EPOCH 0x4u
/* Give what a live client was told at that moment, using no later reading. */
#define TIMESYNC_PREDICTED 0x8u

/* All zero, like a NULL query, asks for CLOCK_REALTIME in the handle's own epoch. */
struct timesync_query {
	int32_t clock; /* CLOCK_REALTIME, CLOCK_MONOTONIC, CLOCK_MONOTONIC_RAW or CLOCK_BOOTTIME */
	uint32_t flags;
	uint32_t epoch;
	uint32_t reserved; /* must be 0 */
	int64_t near_ns;
};

struct timesync_time {
	int64_t ns; /* when the counter reached the value */
	int64_t earliest_ns; /* these two enclose every moment at which it showed the value */
	int64_t latest_ns;
	uint32_t epoch;
	bool settled; /* final: the same in every process, store and file, for good */
	bool warming_up;
};

/**
 * timesync_to_realtime() - find the wall-clock time at which a counter had a given value
 * @ticks: exactly as the device reported it
 * @ns: gets nanoseconds since the Unix epoch
 *
 * For recent ticks (the last 8,000 resyncs) conversions take no lock and make no system call. For
 * older ones they fetch knots from the daemon, and keep them. A counter that wraps within ten years
 * needs a query with TIMESYNC_NEAR or TIMESYNC_NEAR_NOW.
 */
TIMESYNC_HOT int timesync_to_realtime(struct timesync_device *device, uint64_t ticks, int64_t *ns);

/* Any order; @ns may be the same array as @ticks. A bad element becomes INT64_MIN, the others are
 * converted, and the first error is returned. */
int timesync_to_realtime_batch(struct timesync_device *device, const uint64_t *ticks, int64_t *ns,
			       size_t count);

/* One conversion with its bound. -EINVAL for an unknown clock or flag. */
TIMESYNC_HOT int timesync_convert(struct timesync_device *device, uint64_t ticks,
				  const struct timesync_query *query, struct timesync_time *out);

/* The batch with a query, and with bounds unless @earliest_ns and @latest_ns are both NULL. */
int timesync_convert_batch(struct timesync_device *device, const uint64_t *ticks,
			   const struct timesync_query *query, int64_t *ns, int64_t *earliest_ns,
			   int64_t *latest_ns, size_t count);

/**
 * timesync_settle() - make every value that the counter has shown so far settled
 *
 * Waits for a resync, which callers share. For a pushed device that is its next push.
 *
 * Return: -EIO if the device cannot be read, or -EIDRM if it restarted; the new epoch is then
 * settled as far as it goes.
 */
int timesync_settle(struct timesync_device *device);

/**
 * timesync_settle_devices() - settle several devices side by side
 * @names: if @name_count is 0, all that are being read, except those that other users push
 * @results: NULL, or gets the result for each name. A restart of the counter is no error here.
 *
 * Return: 0, or the error of a device that was not settled.
 */
int timesync_settle_devices(struct timesync *ts, const char *const *names, size_t name_count,
			    int *results);

/* The value that the counter showed at @ns on the query's clock. -ENOTUNIQ if a step back made
 * CLOCK_REALTIME pass that time twice. */
int timesync_to_ticks(struct timesync_device *device, int64_t ns,
		      const struct timesync_query *query, uint64_t *ticks);

/* The time from one value to another, with its bound. Steps of the host clock do not count, and the
 * end may lie across one wrap. The query places the start. -EINVAL if the end precedes the start.
 */
int timesync_duration(struct timesync_device *device, uint64_t start_ticks, uint64_t end_ticks,
		      const struct timesync_query *query, struct timesync_time *out);

/* These two for arrays, as timesync_convert_batch(). Ticks that fail become UINT64_MAX. */
int timesync_to_ticks_batch(struct timesync_device *device, const int64_t *ns,
			    const struct timesync_query *query, uint64_t *ticks, size_t count);
int timesync_duration_batch(struct timesync_device *device, const uint64_t *start_ticks,
			    const uint64_t *end_ticks, const struct timesync_query *query,
			    int64_t *ns, int64_t *earliest_ns, int64_t *latest_ns, size_t count);

/* Set it to all zero to begin a stream. It belongs to one thread, device and clock at a time. */
struct timesync_cursor {
	uint64_t opaque[32];
};

/**
 * timesync_convert_next() - convert the next value of a stream
 *
 * As timesync_convert(), but later ticks never give an earlier time than the cursor gave before,
 * even when a resync has corrected a provisional answer in between. With TIMESYNC_NEAR, a near_ns
 * that has not changed since the last call places only the first value, and each further one
 * follows on from the one before it, across any number of wraps.
 */
int timesync_convert_next(struct timesync_device *device, struct timesync_cursor *cursor,
			  uint64_t ticks, const struct timesync_query *query,
			  struct timesync_time *out);

/* Read the counter of the device named "host", or that counter converted to CLOCK_REALTIME.
 * -ENOTSUP for any other device. */
TIMESYNC_HOT int timesync_host_ticks(struct timesync_device *host, uint64_t *ticks);
TIMESYNC_HOT int timesync_host_time(struct timesync_device *host, int64_t *ns);

/* ---- Epochs, and the places that a value fits ---- */

struct timesync_epoch_info {
	uint32_t epoch;
	uint32_t bits;
	double nominal_hz;
	uint64_t step_ticks;
	uint64_t first_ticks; /* of the first and last knots that are kept; they count on across
				 wraps */
	uint64_t last_ticks;
	int64_t first_ns; /* CLOCK_REALTIME */
	int64_t last_ns;
	uint64_t reserved[2];
};

/* @epoch is 0 for the handle's own. -ERANGE if it has yet to begin, -ENODATA if none of it is kept.
 */
int timesync_describe_epoch(struct timesync_device *device, uint32_t epoch,
			    struct timesync_epoch_info *out);

enum timesync_candidate_kind {
	TIMESYNC_CANDIDATE_WATCHED, /* the times are those of its first and last wrap that fit */
	TIMESYNC_CANDIDATE_UNWATCHED, /* the times are those of the gap */
	TIMESYNC_CANDIDATE_GONE, /* aged out, lost, proved false, or left out of the file */
};

struct timesync_candidate {
	uint32_t kind; /* enum timesync_candidate_kind */
	uint32_t epoch; /* 0 if it is none that is known */
	uint64_t count; /* how often the value comes there */
	int64_t first_ns; /* CLOCK_REALTIME; INT64_MIN and INT64_MAX where there is no limit */
	int64_t last_ns;
};

/* The places that a value fits in the query's epoch, or in all, newest first: what -ENOTUNIQ could
 * not choose between. Sets @count to the number that there are, of which @capacity are copied. */
int timesync_list_candidates(struct timesync_device *device, uint64_t ticks,
			     const struct timesync_query *query, struct timesync_candidate *out,
			     size_t capacity, size_t *count);

/* ---- Stamps: values that were made from the counter ---- */

/* A number as it was written: digits * 10^exponent. The last digit of a time widens its bound. */
struct timesync_decimal {
	uint64_t digits;
	int32_t exponent;
	bool is_negative;
};

/* A unit of time is the count divided by the nominal rate of its epoch. */
enum timesync_unit {
	TIMESYNC_UNIT_TICKS,
	TIMESYNC_UNIT_S,
	TIMESYNC_UNIT_MS,
	TIMESYNC_UNIT_US,
	TIMESYNC_UNIT_NS,
};

enum timesync_order {
	/* With a near time, stamps stay in the first one's epoch and follow its wraps, until one
	 * steps back where a later epoch fits it. From there, each must fit just one place. */
	TIMESYNC_ORDER_TABLE,
	TIMESYNC_ORDER_ANY, /* the query places each stamp */
	/* It places the first, and each further one takes the first place after the one before. So
	 * no whole wrap or epoch may pass between two of them. */
	TIMESYNC_ORDER_STREAM,
};

/* All zero is ticks as the counter shows them. The three numbers are in the stamp's own unit. */
struct timesync_stamp_form {
	uint32_t unit; /* enum timesync_unit */
	uint32_t order; /* enum timesync_order */
	uint32_t bits; /* a stamp was made from the counter's low bits */
	uint32_t reserved; /* must be 0 */
	struct timesync_decimal offset; /* it needs this added, to count from the counter's zero */
	struct timesync_decimal wrap; /* it returns to 0 here */
	struct timesync_decimal step; /* it moves this much at a time, which widens its bound */
};

/* The stamps of one input. It belongs to one thread at a time, and is used only while its device
 * lives. */
struct timesync_stamps;

/* -EINVAL for a form that cannot be, such as a step of half a tick. @query may be NULL. */
int timesync_open_stamps(struct timesync_device *device, const struct timesync_stamp_form *form,
			 const struct timesync_query *query, struct timesync_stamps **out);
void timesync_close_stamps(struct timesync_stamps *stamps);

/**
 * timesync_convert_stamp() - convert the next stamp
 *
 * Return: a conversion's errors; -EDOM for a fraction of a tick or a stamp past its own wrap,
 * -EILSEQ once a stream has stepped back in a way that no wrap or reset explains, -ENOLINK if stamp
 * and counter both wrap, and neither wrap is a multiple of the other.
 */
int timesync_convert_stamp(struct timesync_stamps *stamps, const struct timesync_decimal *stamp,
			   struct timesync_time *out);

/* The same for many, with results as timesync_convert_batch() gives them. */
int timesync_convert_stamps(struct timesync_stamps *stamps, const struct timesync_decimal *values,
			    int64_t *ns, int64_t *earliest_ns, int64_t *latest_ns, size_t count);

/* ---- DevTimeInfo and its history ---- */

#define TIMESYNC_KNOT_WARMING_UP 0x1u
#define TIMESYNC_KNOT_VOID 0x2u /* later proved false */
#define TIMESYNC_KNOT_AFTER_LOSS 0x4u /* the knots just before it are lost */

/* What one resync left. */
struct timesync_dev_time_info {
	uint64_t position; /* counts the device's knots */
	double frequency_hz; /* measured against CLOCK_MONOTONIC_RAW */
	uint64_t start_ticks; /* goes on counting across wraps */
	int64_t start_realtime_ns;
	int64_t start_raw_ns;
	int64_t start_monotonic_ns;
	int64_t start_boottime_ns;
	int64_t earliest_ns; /* these two bound start_realtime_ns */
	int64_t latest_ns;
	int64_t host_step_ns; /* how far CLOCK_REALTIME was stepped since the knot before */
	uint32_t bracket_ns; /* the burst's narrowest */
	uint32_t epoch;
	uint32_t flags; /* TIMESYNC_KNOT_* */
	uint32_t reserved;
};

/* The device's newest knot, of whichever epoch. -EAGAIN if it has none. */
int timesync_get_dev_time_info(struct timesync_device *device, struct timesync_dev_time_info *out);

/* The position before which every knot is earlier than @realtime_ns. */
int timesync_seek_history(struct timesync_device *device, int64_t realtime_ns, uint64_t *position);

/* Reads the knots of all epochs in order from @position (0 for the oldest that is kept), and moves
 * @position past them. @count is 0 at the end. */
int timesync_read_history(struct timesync_device *device, uint64_t *position,
			  struct timesync_dev_time_info *out, size_t capacity, size_t *count);

#define TIMESYNC_MAX_EVENTS 8

/* The hardware event counters of a firmware agent, as sampled with one knot. */
struct timesync_event_sample {
	uint64_t position;
	uint64_t count;
	struct {
		char name[TIMESYNC_NAME_SIZE];
		uint64_t value;
	} events[TIMESYNC_MAX_EVENTS];
};

/* As timesync_read_history(), for the knots that have event counts. */
int timesync_read_events(struct timesync_device *device, uint64_t *position,
			 struct timesync_event_sample *out, size_t capacity, size_t *count);

/**
 * timesync_export() - write a calibration file
 * @fd: an empty regular file, open for writing
 * @names: the devices to include; all of them if @name_count is 0
 * @from_ns: with @to_ns, the CLOCK_REALTIME range to cover; INT64_MIN and INT64_MAX for all
 *
 * The file also gets the event counts, and the marks and spans that the caller may see. It does not
 * settle. Return: -ERANGE if no device has history in that range.
 */
int timesync_export(struct timesync *ts, int fd, const char *const *names, size_t name_count,
		    int64_t from_ns, int64_t to_ns);

/* ---- Correlation IDs ---- */

#define TIMESYNC_EXTERNAL_KINDS 8
#define TIMESYNC_EXTERNAL_DEPTH 1024

struct timesync_external_ids {
	uint64_t kinds; /* bit k says that ids[k] is set */
	uint64_t ids[TIMESYNC_EXTERNAL_KINDS];
};

/* A new ID, never 0 and never repeated on this host. It becomes the thread's current ID. IDs come
 * from leased blocks, so only the first call and a rare later one ask the daemon. */
TIMESYNC_HOT int timesync_next_correlation_id(struct timesync *ts, uint64_t *id);

/* The same, and @external gets the top of each of the calling thread's stacks. */
int timesync_next_correlation_id_with_external(struct timesync *ts, uint64_t *id,
					       struct timesync_external_ids *external);

/* The ID that a thread of this process took last. @thread_id is from gettid(), or 0 for the caller.
 * -ESRCH if that thread has taken none or has ended. */
int timesync_current_correlation_id(int32_t thread_id, uint64_t *id);

/* Each thread has one stack for each kind. -EINVAL for a kind of TIMESYNC_EXTERNAL_KINDS or more,
 * -EOVERFLOW past TIMESYNC_EXTERNAL_DEPTH, -ENOENT for a pop from an empty stack. @id may be NULL.
 */
int timesync_push_external_id(unsigned int kind, uint64_t id);
int timesync_pop_external_id(unsigned int kind, uint64_t *id);

/* The block of IDs that a process leased. */
struct timesync_lease {
	uint64_t first_id;
	uint64_t count;
	int64_t leased_ns; /* CLOCK_REALTIME; its IDs were taken at this time or later */
	int32_t pid;
	uint32_t uid;
	char command[16];
};

/* Who took an ID, and when. -ENOENT if the store has no such lease. Only its owner and root see
 * who: others get a pid of 0, a uid of UINT32_MAX and no command. */
int timesync_find_lease(struct timesync *ts, uint64_t id, struct timesync_lease *out);

/* ---- Marks ---- */

enum timesync_mark_kind {
	TIMESYNC_MARK_POINT,
	TIMESYNC_MARK_BEGIN, /* of a span */
	TIMESYNC_MARK_END,
	TIMESYNC_MARK_SPAN, /* only from timesync_next_span() */
};

struct timesync_mark {
	uint64_t id;
	struct timesync_external_ids external;
	uint64_t ticks;
	struct timesync_time time; /* CLOCK_REALTIME; ns is INT64_MIN if the ticks do not convert */
	uint32_t kind; /* enum timesync_mark_kind */
	int32_t pid; /* 0 for firmware */
	char device[TIMESYNC_NAME_SIZE];
	char label[TIMESYNC_TEXT_SIZE];
};

/**
 * timesync_record_mark() - keep a counter value in the store under a correlation ID
 * @query: places @ticks, as in timesync_convert()
 *
 * The mark also gets the tops of the calling thread's external ID stacks. Returns once the store
 * has committed it.
 *
 * Return: a conversion's errors; -EINVAL for an ID of 0, -ENAMETOOLONG for a label that does not
 * fit TIMESYNC_TEXT_SIZE, -ENOSPC if the store cannot be written.
 */
int timesync_record_mark(struct timesync_device *device, uint64_t id, uint64_t ticks,
			 const struct timesync_query *query, const char *label);

/* The marks under an ID, oldest first, then the begin and end of each span. Sets @count to the
 * number that there are, of which the first @capacity are copied. A user sees their own marks and
 * firmware's; root sees all. */
int timesync_find_marks(struct timesync *ts, uint64_t id, struct timesync_mark *out,
			size_t capacity, size_t *count);

/* The same, for the marks that belong to an external ID. */
int timesync_find_marks_by_external_id(struct timesync *ts, unsigned int kind, uint64_t external_id,
				       struct timesync_mark *out, size_t capacity, size_t *count);

/* ---- Spans ---- */

/* A stretch of work, in the ticks of one device. */
struct timesync_span_ticks {
	uint64_t id; /* a correlation ID, or 0 */
	uint64_t begin_ticks;
	uint64_t end_ticks; /* may lie across one wrap */
	const char *name;
	const char *track; /* a task, core or stream; NULL for the calling thread */
};

/**
 * timesync_record_spans() - keep spans in the store
 * @query: places each begin, as in timesync_convert()
 * @recorded: gets the number of spans, from the first, that the store has committed; also on
 *            failure. May be NULL.
 *
 * Each few hundred spans cost one round trip to the daemon, so pass many at a time.
 *
 * Return: a conversion's errors; -EINVAL for an end before its begin, -ENAMETOOLONG for a name or
 * track that does not fit TIMESYNC_TEXT_SIZE or TIMESYNC_NAME_SIZE, -ENOSPC if the store cannot be
 * written.
 */
int timesync_record_spans(struct timesync_device *device, const struct timesync_span_ticks *spans,
			  size_t count, const struct timesync_query *query, size_t *recorded);

#define TIMESYNC_LIST_SPANS 0x1u
#define TIMESYNC_LIST_MARKS 0x2u
#define TIMESYNC_UID_FIRMWARE UINT32_MAX

/* A field that is zero or NULL lets everything pass. */
struct timesync_span_filter {
	const char *device;
	const char *name;
	uint64_t id;
	int64_t from_ns; /* with @to_ns, a CLOCK_REALTIME range that the span must touch */
	int64_t to_ns;
	uint64_t external_id; /* counts if it is under one of @external_kinds, a bit for each */
	uint32_t external_kinds;
	uint32_t flags; /* TIMESYNC_LIST_*; 0 means spans */
};

/* A span, or a mark, whose end is its begin. */
struct timesync_span {
	uint64_t id;
	uint64_t begin_ticks;
	uint64_t end_ticks;
	uint64_t length_ticks;
	struct timesync_time
		begin; /* CLOCK_REALTIME; ns is INT64_MIN if the ticks do not convert */
	struct timesync_time end;
	int64_t duration_ns; /* steps of the host clock do not count; -1 if an end has no time */
	const char *device;
	const char *name;
	const char *track;
	const char *const *event_names; /* "cycles", and the events that the board counts */
	const uint64_t *event_counts;
	uint32_t event_count;
	uint32_t kind; /* enum timesync_mark_kind */
	uint32_t uid; /* who recorded it, or TIMESYNC_UID_FIRMWARE */
	int32_t pid; /* 0 for firmware */
	struct timesync_external_ids external; /* of a mark */
};

/* It belongs to one thread at a time, and its memory does not grow. */
struct timesync_span_reader;

/* Lists marks and then spans, each in the order of recording. A user sees their own and firmware's;
 * root sees all. @filter may be NULL. -ENODEV for an unknown device. */
int timesync_open_spans(struct timesync *ts, const struct timesync_span_filter *filter,
			struct timesync_span_reader **out);
/* @span gets NULL at the end. What it points to lasts until the reader's next call. */
int timesync_next_span(struct timesync_span_reader *reader, const struct timesync_span **span);
/* NULL is ignored. */
void timesync_close_spans(struct timesync_span_reader *reader);

/* ---- Pushed readings ---- */

#define TIMESYNC_MAX_BURST 64

/* A counter value between two reads of CLOCK_REALTIME. */
struct timesync_reading {
	int64_t before_ns;
	uint64_t ticks;
	int64_t after_ns;
};

/* Zero picks the default for each field but the name. */
struct timesync_counter {
	char name[TIMESYNC_NAME_SIZE]; /* letters, digits, '_', '-' and '.' */
	double nominal_hz;
	uint64_t step_ticks;
	uint32_t bits;
	uint32_t wander_ppb;
};

/**
 * timesync_register_counter() - have the daemon track a counter that this program reads
 *
 * The name then belongs to the calling user, who may register it again to carry on, until it is
 * given up or its history has aged out.
 *
 * Return: -EPERM if the name is another user's or a driver's, -EDQUOT if the user feeds too many,
 * -EINVAL for a bad name, rate or width.
 */
int timesync_register_counter(struct timesync *ts, const struct timesync_counter *counter,
			      struct timesync_device **out);

/**
 * timesync_push_readings() - feed one burst to a registered counter, about once a second
 *
 * Any handle of the device will do, also one from before a restart of the counter. A burst settles
 * all that came before it, unless it is the first or breaks with the past: the next then does.
 *
 * Return: -EPERM if the device is not the caller's, -EINVAL unless there are 1 to
 * TIMESYNC_MAX_BURST readings in time order from the last five seconds, -EBUSY if bursts come
 * faster than the store takes them, -ENODEV if the daemon has lost the registration: repeat it.
 */
int timesync_push_readings(struct timesync_device *device, const struct timesync_reading *readings,
			   size_t count);

/* Gives up a pushed name at once. Export first: only the store keeps its history. -EPERM unless the
 * caller owns it or is root, -ENOSPC if the store cannot take its last knots. */
int timesync_unregister_counter(struct timesync_device *device);

#ifdef __cplusplus
}
#endif

#endif
