libtimesync(3)

# NAME

libtimesync - turn a device's counter values into host time, with a bound

# SYNOPSIS

*#include <timesync.h>*

Compile and link with *pkg-config --cflags --libs timesync*.

# DESCRIPTION

An *int* result is 0 or a negative errno. Outputs are unchanged on failure,
except in batches. _timesync.h_ describes each structure and each call's own
errors.

Ticks between two resyncs are _settled_: their time is final, and the same in
every process, store and file. Later ticks are _provisional_, with a bound that
grows with age. An _epoch_ is a stretch in which a counter ran without a break.

Threads may share every handle, and handles stay valid in the child of
*fork*(2). The library starts no thread, installs no signal handler and never
prints. No call is safe in a signal handler. Converting recent ticks takes no
lock and makes no system call. A call that asks the daemon waits at most
*TIMESYNC_TIMEOUT_MS* for each answer.

## Opening

int *timesync_connect*(const char \*runtime_dir, struct timesync \*\*out);
	Use this host's daemon. NULL means *$TIMESYNC_RUNTIME_DIR*, else the default
	place.

int *timesync_open_file*(const char \*path, struct timesync \*\*out);
	Use a calibration file, with no daemon.

void *timesync_close*(struct timesync \*ts);
	Free _ts_ and its device handles.

const char \**timesync_strerror*(int error);
	What a result means, and what to do about it.

const char \**timesync_version*(void);
	The library's version.

int *timesync_describe_host*(struct timesync \*ts, struct timesync_host_info \*out);
	Ask the daemon about host and store, or describe a file's origin.

## Devices

int *timesync_list_devices*(struct timesync \*ts, struct timesync_device_info \*out, size_t capacity, size_t \*count);
	Describe up to _capacity_ devices; _count_ gets the number that there are.

int *timesync_get_device*(struct timesync \*ts, const char \*name, struct timesync_device \*\*out);
	Get the handle of a device's present epoch, by name, UUID or PCI address. It
	belongs to _ts_.

int *timesync_describe_device*(struct timesync_device \*device, struct timesync_device_info \*out);
	Its identity, rate, width and state.

const char \**timesync_state_name*(uint32_t state);
	A state as a word, such as "tracking".

int *timesync_release_device*(struct timesync_device \*device);++
int *timesync_resume_device*(struct timesync_device \*device);
	Make the daemon close a device, and open it again. For root and the daemon's
	own user.

## Converting

A _query_ picks the host clock, an epoch, or a time that the ticks lie near,
which a narrow counter needs. NULL asks for CLOCK_REALTIME in the handle's epoch.

int *timesync_to_realtime*(struct timesync_device \*device, uint64_t ticks, int64_t \*ns);
	Nanoseconds since the Unix epoch.

int *timesync_to_realtime_batch*(struct timesync_device \*device, const uint64_t \*ticks, int64_t \*ns, size_t count);
	Many, in any order. A bad element becomes INT64_MIN, the others are
	converted, and the first error is returned.

int *timesync_convert*(struct timesync_device \*device, uint64_t ticks, const struct timesync_query \*query, struct timesync_time \*out);
	One time, with its bound, its epoch and whether it is settled.

int *timesync_convert_batch*(struct timesync_device \*device, const uint64_t \*ticks, const struct timesync_query \*query, int64_t \*ns, int64_t \*earliest_ns, int64_t \*latest_ns, size_t count);
	The batch with a query, and with bounds unless both of their arrays are NULL.

int *timesync_convert_next*(struct timesync_device \*device, struct timesync_cursor \*cursor, uint64_t ticks, const struct timesync_query \*query, struct timesync_time \*out);
	The next value of a stream, which never goes back in time. A cursor starts
	as all zero and belongs to one thread.

int *timesync_open_stamps*(struct timesync_device \*device, const struct timesync_stamp_form \*form, const struct timesync_query \*query, struct timesync_stamps \*\*out);++
int *timesync_convert_stamp*(struct timesync_stamps \*stamps, const struct timesync_decimal \*stamp, struct timesync_time \*out);++
int *timesync_convert_stamps*(struct timesync_stamps \*stamps, const struct timesync_decimal \*values, int64_t \*ns, int64_t \*earliest_ns, int64_t \*latest_ns, size_t count);++
void *timesync_close_stamps*(struct timesync_stamps \*stamps);
	Values that were made from the counter: in a unit of time, from another zero,
	or wrapped. One that cannot be gives -EDOM, -EILSEQ or -ENOLINK.

int *timesync_describe_epoch*(struct timesync_device \*device, uint32_t epoch, struct timesync_epoch_info \*out);
	An epoch's nominal rate, width, step, and range of ticks and times.

int *timesync_list_candidates*(struct timesync_device \*device, uint64_t ticks, const struct timesync_query \*query, struct timesync_candidate \*out, size_t capacity, size_t \*count);
	The places that a value fits, for when it is refused with -ENOTUNIQ.

int *timesync_settle*(struct timesync_device \*device);++
int *timesync_settle_devices*(struct timesync \*ts, const char \*const \*names, size_t name_count, int \*results);
	Wait for a resync, so that every value shown so far is settled.

int *timesync_to_ticks*(struct timesync_device \*device, int64_t ns, const struct timesync_query \*query, uint64_t \*ticks);
	The value that the counter showed at a time.

int *timesync_duration*(struct timesync_device \*device, uint64_t start_ticks, uint64_t end_ticks, const struct timesync_query \*query, struct timesync_time \*out);
	The time between two values. Steps of the host clock do not count.

int *timesync_to_ticks_batch*(struct timesync_device \*device, const int64_t \*ns, const struct timesync_query \*query, uint64_t \*ticks, size_t count);++
int *timesync_duration_batch*(struct timesync_device \*device, const uint64_t \*start_ticks, const uint64_t \*end_ticks, const struct timesync_query \*query, int64_t \*ns, int64_t \*earliest_ns, int64_t \*latest_ns, size_t count);
	The same for arrays.

int *timesync_host_ticks*(struct timesync_device \*host, uint64_t \*ticks);++
int *timesync_host_time*(struct timesync_device \*host, int64_t \*ns);
	Read the counter of the device "host", as it is or as CLOCK_REALTIME.

## History

int *timesync_get_dev_time_info*(struct timesync_device \*device, struct timesync_dev_time_info \*out);
	The newest knot: frequency, start count and start times.

int *timesync_seek_history*(struct timesync_device \*device, int64_t realtime_ns, uint64_t \*position);
	The position before which every knot is earlier than a time.

int *timesync_read_history*(struct timesync_device \*device, uint64_t \*position, struct timesync_dev_time_info \*out, size_t capacity, size_t \*count);
	Read knots from _position_ and move it past them. _count_ is 0 at the end.

int *timesync_read_events*(struct timesync_device \*device, uint64_t \*position, struct timesync_event_sample \*out, size_t capacity, size_t \*count);
	The same, for a firmware agent's event counts.

int *timesync_export*(struct timesync \*ts, int fd, const char \*const \*names, size_t name_count, int64_t from_ns, int64_t to_ns);
	Write a calibration file of the named devices, or of all.

## Correlation IDs and marks

int *timesync_next_correlation_id*(struct timesync \*ts, uint64_t \*id);
	A new ID, never 0 and never repeated on this host.

int *timesync_next_correlation_id_with_external*(struct timesync \*ts, uint64_t \*id, struct timesync_external_ids \*external);
	The same, with the top of each of the thread's external ID stacks.

int *timesync_current_correlation_id*(int32_t thread_id, uint64_t \*id);
	The ID that a thread of this process took last; 0 means the caller.

int *timesync_push_external_id*(unsigned int kind, uint64_t id);++
int *timesync_pop_external_id*(unsigned int kind, uint64_t \*id);
	Each thread has one stack for each kind.

int *timesync_find_lease*(struct timesync \*ts, uint64_t id, struct timesync_lease \*out);
	Which process took an ID, and when.

int *timesync_record_mark*(struct timesync_device \*device, uint64_t id, uint64_t ticks, const struct timesync_query \*query, const char \*label);
	Keep a counter value and a label in the store under an ID.

int *timesync_find_marks*(struct timesync \*ts, uint64_t id, struct timesync_mark \*out, size_t capacity, size_t \*count);++
int *timesync_find_marks_by_external_id*(struct timesync \*ts, unsigned int kind, uint64_t external_id, struct timesync_mark \*out, size_t capacity, size_t \*count);
	Find marks again. A user sees their own and firmware's; root sees all.

## Spans

int *timesync_record_spans*(struct timesync_device \*device, const struct timesync_span_ticks \*spans, size_t count, const struct timesync_query \*query, size_t \*recorded);
	Keep a batch of spans in the store.

int *timesync_open_spans*(struct timesync \*ts, const struct timesync_span_filter \*filter, struct timesync_span_reader \*\*out);++
int *timesync_next_span*(struct timesync_span_reader \*reader, const struct timesync_span \*\*span);++
void *timesync_close_spans*(struct timesync_span_reader \*reader);
	List spans and marks, in constant memory.

## Pushed readings

int *timesync_register_counter*(struct timesync \*ts, const struct timesync_counter \*counter, struct timesync_device \*\*out);++
int *timesync_unregister_counter*(struct timesync_device \*device);
	Have the daemon track a counter that this program reads, or give its name up.

int *timesync_push_readings*(struct timesync_device \*device, const struct timesync_reading \*readings, size_t count);
	Feed it one burst, about once a second.

# ERRORS

*-ENODEV*
	There is no such device.

*-EAGAIN*
	The device has not been sampled yet.

*-ESTALE*
	The ticks lie too far past the last good resync.

*-ERANGE*
	No part of the timeline covers the ticks.

*-ENODATA*
	That stretch of history is lost, or was proved false.

*-ENOTUNIQ*
	The ticks fit more than one place. Name an epoch or a time.

*-EIDRM*
	The counter restarted. Get the device again.

*-ECONNREFUSED*, *-ETIMEDOUT*, *-EBUSY*, *-EPROTO*
	The daemon is not running, did not answer, refused a user who is over a
	limit, or sent something that makes no sense.

# EXAMPLE

```
struct timesync *ts = NULL;
struct timesync_device *gpu;
struct timesync_time time;
int r = timesync_connect(NULL, &ts);

if (r == 0)
	r = timesync_get_device(ts, "nvidia0", &gpu);
if (r == 0)
	r = timesync_settle(gpu);
if (r == 0)
	r = timesync_convert(gpu, ticks, NULL, &time);
if (r < 0)
	fprintf(stderr, "nvidia0: %s\\n", timesync_strerror(r));
timesync_close(ts);
```

# SEE ALSO

*timesync*(1), *accel-timesyncd*(8)
