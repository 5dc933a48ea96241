timesync(1)

# NAME

timesync - turn device counter values into host time, with a bound

# SYNOPSIS

*timesync* _COMMAND_ [_OPTION_]... [_ARGUMENT_]...

*timesync* *--help* | *--version*

# DESCRIPTION

An accelerator stamps its work with its own counter. *timesync* says what time
that was and how sure it is, from the history that *accel-timesyncd*(8) keeps or
from a file.

A value between two resyncs is _settled_: it converts to the same nanosecond
everywhere, for good. Commands that convert, export or plot ask for a resync
first, and again whenever a pipe brings newer values, or ones that a restart
fits. If that fails they warn, and later values get a provisional time with a
wider bound.

Input may be gzip, and _-_ is standard input. A line may have up to 16 MiB.

# COMMON OPTIONS

Each command below names those that it takes.

*--device* _NAME_, *-d* _NAME_
	The device's name, UUID or PCI address. It may be left out if there is only
	one device.

*--file* _FILE_
	Use a calibration file or a store, and no daemon. It may be repeated.

*--runtime-dir* _DIR_
	Find the daemon in _DIR_. The default is *$TIMESYNC_RUNTIME_DIR*, else
	_/run/timesync_, else the user's own daemon.

*--output* _FILE_, *-o* _FILE_
	Write to _FILE_, which appears whole or not at all. Text is compressed if
	the name ends in _.gz_.

*--json*
	Print JSON. Times, ticks and IDs are exact integers beyond 2^53, so read them
	with a parser that keeps 64 bits.

*--from* _TIME_
	Start at _TIME_ and not at the oldest resync.

*--to* _TIME_
	End at _TIME_ and not at the newest resync.

*--help*
	Show the command's options.

The rest are the _placing options_. With neither *--near* nor *--epoch*, a
value that the counter may have had more than once, in any boot, is refused.

*--unit* *ticks*|*s*|*ms*|*us*|*ns*
	A stamp is the count, or the count divided by its epoch's nominal rate.

*--offset* _N_
	It needs _N_ added, in its own unit, to count from the counter's zero.

*--bits* _N_
	It was made from the counter's low _N_ bits.

*--wrap* _N_
	It returns to 0 at _N_.

*--step* _N_
	It moves _N_ at a time, so its bounds widen by that.

*--hex*
	It is hexadecimal even without _0x_.

*--near* _TIME_
	When the first stamp was made, to within half a wrap. Later ones follow on
	from it until they show a reset. On a pipe, _now_ moves on with the input.

*--order* *stream*|*any*
	With *stream*, stamps are in time order and miss no whole wrap or boot. With
	*any*, each is placed by itself.

*--epoch* _N_
	The epoch that the ticks are from. A reset or a reboot starts a new one.

*--predicted*
	Give what a live client was told at that moment, using no later reading.

*--clock* *realtime*|*monotonic*|*raw*|*boottime*
	The host clock to convert to. The default is *realtime*.

A _TIME_ is one of these:

[[ *now*
:[ the present
|  *-10m*
:  that long ago, in ns, us, ms, s, m, h or d
|  *2026-03-01T12:00:00.5Z*
:  ISO 8601; local time if it has no zone
|  *@1772366400.5*
:  seconds since 1970
|  *1772366400500000000*
:  nanoseconds since 1970

# COMMANDS

## status

Show the daemon, the store, the host clock's own distance from UTC and each
device, and what is wrong with any of them. BOUND is that of the last resync,
AGE the time since, and LIVE the bound of a value stamped just now; for a file,
FROM and TO say what it covers. If the
daemon does not answer, every state is _unknown_ and the exit status is 1. Takes
*--file*, *--runtime-dir* and *--json*.

*--watch*
	Keep showing it until interrupted. With *--json*, print a line each time.

*--interval* _DURATION_
	How often to look, as in _2_ (seconds) or _500ms_. The default is _1s_.

## run

*timesync run* [_OPTION_]... *--output* _FILE_ *--* _COMMAND_ [_ARG_]...

Run a job once its devices convert, with the service or a private daemon, and
write the calibration file for its stamps. The exit status is the job's, or 125.
*--device* may be repeated, and also takes the daemon's specs.

*--private*
	Start a private daemon even if there is a service.

*--timeout* _DURATION_
	How long to wait for the devices. The default is 30s.

## wait

*timesync wait* [*--device* _NAME_]...

Wait until the daemon is up and the devices convert.

*--timeout* _DURATION_
	As for *run*.

## convert

*timesync convert* [_OPTION_]... [_TICKS_]...++
*timesync convert* [_OPTION_]... *--csv* *--column* _NAME_ [_CSV_FILE_]

Print the time of each value, which is decimal, or hex after _0x_. With no
_TICKS_, read one from each line of standard input and print one line for each,
at once. A blank line stays blank. A value that has no time gives _error_ in each
column, a message with its line (for the first 100), and exit status 1. Takes
*--device*, *--file*, *--runtime-dir*, *--output* and the placing options.

*--bounds*
	Also print the earliest and the latest time, separated by spaces.

*--format* *ns*|*iso*
	Print nanoseconds (the default), or ISO 8601 in UTC.

*--json*
	Print one object on each line, with _ticks_, _time_, _ns_, _earliest_ns_,
	_latest_ns_, _epoch_, _settled_ and _warming_up_; or with _input_ and _error_.

*--csv*
	Copy a table, adding the time, the earliest and the latest to each row.

*--column* _NAME_
	The table's column of ticks. It implies *--csv*.

## annotate

*timesync annotate* [_OPTION_]... [_FILE_]

Put the time before each line of a log that starts with a stamp, and copy the
other lines. The stamps of ESP-IDF, Zephyr, NuttX, dmesg, /dev/kmsg and defmt are
known, as are ticks and seconds. A saved log may span wraps and resets.
Takes *--device*, *--file*, *--runtime-dir*, *--output* and the
placing options.

*--pattern* _REGEX_
	An extended regular expression whose first group is the stamp.

*--live*
	Lines are printed just now, so their arrival places them, as from a port.

*--follow*
	Show lines as they are added to _FILE_, or to the agent's own log.

*--bounds*
	Also print the earliest and the latest time.

*--format* *iso*|*ns*
	Print ISO 8601 (the default), or nanoseconds.

## trace check

*timesync trace check* [*--json*] _FILE_

Find the work in a profiler's trace that starts before its launch or ends after
the wait for it, and flows that run backward. The exit status is 1 if there are
any, and 3 if nothing could be checked. This and the next two need no daemon.

## trace repair

*timesync trace repair* [_OPTION_]... _FILE_

Move each faulty device's events to where their launches and waits put them.
Takes *--output*.

## trace merge

*timesync trace merge* [_OPTION_]... _FILE_...

Put the traces of ranks and hosts, or a folder of them, on one timeline, aligned
by their collectives. Takes *--output*.

*--max-shift* _DURATION_
	How far the hosts' clocks may differ. The default is 1s.

## trace retime

*timesync trace retime* [_OPTION_]... _FILE_

Convert the events whose _ts_ and _dur_ are device ticks to microseconds of host
time, and copy everything else exactly. The output is marked, so that a second
run refuses. Scratch files go in *$TMPDIR*, else in _/var/tmp_.
Takes *--device*, *--file*, *--runtime-dir*, *--output* and the
placing options, and needs at least one of these two, which may be repeated:

*--pid* _PID_[=_DEVICE_]
	The events of this pid are in ticks.

*--category* _NAME_[=_DEVICE_]
	The events of this category are in ticks, and so are their flow ends.

*--base* _TIME_
	The other events count from _TIME_, so the result does too.

*--msprof* _PROF_DIR_
	In place of those: undo msprof's conversion, and convert from the history.

*--counter* _N_=_DEVICE_
	With *--msprof*, the device that is NPU _N_, or _host_, if several fit.

## trace export

*timesync trace export* [_OPTION_]... *--output* _FILE_

Write marks, spans and event counts as a Chrome trace. It chooses them as *spans*
does.

*--id* _ID_++
*--name* _NAME_
	Only those with this correlation ID, or name.

## history

*timesync history* [_OPTION_]... [_DEVICE_]

List a device's resyncs, oldest first: time, epoch, counter, measured rate, drift
from the nominal rate, bound, narrowest read bracket, steps of the host clock and
any hardware event counts. On a terminal it shows only the newest 20 unless told
otherwise. In JSON, _counter_ is the value as read, and _ticks_ goes on counting
across wraps. Takes *--device*, *--file*, *--runtime-dir*, *--from*, *--to*,
*--json* and *--output*.

*--limit* _N_
	List only the newest _N_; with *--from*, the first _N_.

## plot

Draw the drift, the bound at each resync, the epochs and the host clock's steps
in one self-contained SVG. Where a column of pixels holds several resyncs, the
line is their mean and the band their range. *--device* may be repeated, and the
default is every device. Takes *--file*, *--runtime-dir*, *--from*, *--to* and
*--output*.

## id

*timesync id* [_OPTION_]... [_ID_]

With no _ID_, print a new correlation ID. With one, say which process took its
block of IDs and when, and list its marks and spans. Takes *--file*,
*--runtime-dir* and *--json*.

*--external* [_KIND_:]_ID_
	List the marks that belong to an external ID, of one kind (0 to 7) or any.

*--count* _N_
	Print _N_ new IDs.

## spans

List spans, one on each line. Takes *--device*, *--file*, *--runtime-dir*,
*--from*, *--to*, *--json* and *--output*.

*--id* _ID_++
*--name* _NAME_
	Only those with this correlation ID, or name.

*--marks*
	List the marks first.

## export

*timesync export* [_OPTION_]... *--output* _FILE_

Write a calibration file, with the host's name and boot ID. With it, *--file*
converts the same ticks to the same nanosecond on any machine. *--device* may be
repeated, and the default is every device. Takes *--file*, *--runtime-dir*,
*--from* and *--to*.

## fit

*timesync fit* *--device* _NAME_ *--hz* _HZ_ [_OPTION_]... *--output* _FILE_ [_READINGS_]

Run the daemon's estimator over a table of logged readings, with the columns
_before_ns_, _ticks_ and _after_ns_, and write a calibration file.
*--hz*,
*--bits*,
*--wrap*,
*--step*,
*--hex*,
*--unit* and
*--wander-ppb* describe the counter.
*--columns*,
*--within*,
*--host-unit*,
*--host-step* and
*--clock* describe any other table.

## push

*timesync push* *--device* _NAME_ *--hz* _HZ_ [_OPTION_]...

Feed the daemon the same table from standard input, as it is written. Takes
*--hz*,
*--bits*,
*--step*,
*--hex*,
*--unit*,
*--wander-ppb*,
*--columns*,
*--within*,
*--host-unit* and
*--host-step*.
*--unregister* gives the name up. It fails if the device ends up failing.

## events

*timesync events* *--cpu* _CPU_ [*--json*] [_EVENT_]...

List the performance events of a core that runs a firmware agent, or show how the
given ones fit on its counters. An _EVENT_ is a name from the list, or a code such
as _0x11_.

*--cpu* _CPU_
	The core; *--help* lists them.

## doctor

Say what each driver finds, or why not, and what makes each device's bound as wide
as it is. The drivers' part needs no daemon, and has the caller's permissions.
Takes *--runtime-dir* and *--json*.

*--probe*
	Also open and read each device, which may wake it.

## metrics

Print the state of the daemon and its devices as Prometheus text. A figure that is
not known is left out. With no daemon it prints _timesync_up 0_ and succeeds, so
that a collector's old figures are replaced. Takes *--runtime-dir* and *--output*.

## release

*timesync release* [*--runtime-dir* _DIR_] _DEVICE_...

Make the daemon close each device, for a reset, a MIG change or a driver upgrade.
Its history still converts. Only root and the daemon's own user may.

## resume

*timesync resume* [*--runtime-dir* _DIR_] _DEVICE_...

Make the daemon open each released device again.

# EXIT STATUS

0 on success, 1 if the work failed or a value gave no time, and 2 for a mistake on
the command line.

# EXAMPLES

Convert a job's stamps afterwards, on another machine:

```
timesync export --from -2h --output job.tsc
timesync convert --file job.tsc --device nvidia0 --bounds < stamps.txt
```

Keep a file for the textfile collector of Prometheus's node exporter:

```
timesync metrics --output /var/lib/prometheus/node-exporter/timesync.prom
```

# SEE ALSO

*accel-timesyncd*(8), *timesync.conf*(5), *libtimesync*(3)
