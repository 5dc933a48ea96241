timesync.conf(5)

# NAME

timesync.conf - settings of accel-timesyncd

# SYNOPSIS

_/etc/timesync/timesync.conf_

# DESCRIPTION

An INI file of _KEY_ = _VALUE_ lines under [_section_] headings. A # or ; at the
start of a line or after a blank begins a comment. Keys, headings and units may
be in any case, and a value may be in quotes. An unknown or repeated key is an
error.

The file may hold 1 MiB and 768 device sections, and a line 4095 bytes before
its comment.

*accel-timesyncd --check-config* checks it, and *systemctl reload
accel-timesyncd* applies it.

# THE [daemon] SECTION

A time is a number and one of *ns*, *us*, *ms*, *s*, *m* or *min*, *h* and *d*.
A size is in bytes, or ends in *K*, *M*, *G*, *T* or *KiB* to *TiB* (powers of 1024), or in *kB* to *TB*
(powers of 1000).

*period* = 1s
	The time between resyncs of a device when all is calm, from 10ms to 1h. A
	bare number is seconds.

*min_period* = 100ms
	The time between resyncs at the start and after a disturbance. It is cut to
	*period* if it is longer.

*history_max_age* = 7d
	Older history is dropped. From 1s to 36500d; the unit is required.

*history_max_size* = 1GiB
	The oldest history is dropped to keep the store within this. At least 1MiB.

*store* = _PATH_
	The SQLite file, by absolute path; *accel-timesyncd*(8) gives the default. A
	change takes a restart. Outside _/var/lib/timesync_, the service also needs
	*ReadWritePaths=* for its directory.

*runtime_dir* = _PATH_
	The directory of socket and pages, by absolute path. A change takes a
	restart. The systemd service overrides it with _/run/timesync_.

# [device DRIVER] SECTIONS

With no such section, the daemon takes every device that it finds. With any, it
takes only those. A section may be empty, and a driver may have several.

*accel-timesyncd --help* lists the drivers and their own keys. Every driver also
takes these:

*name*
	What to call the device: up to 47 letters, digits, "\_", "-" and ".".

*index*
	Take only this one of the devices that the driver finds, counted from 0.

*hz*
	The nominal rate. It scales stamps in units of time, so a change begins a new epoch.

*bits*
	The counter's width, from 8 to 64.

*step*
	How many ticks the counter moves at a time.

*wander_ppb*
	How much the rate may change in one second. Bounds hold while it changes by
	no more.

*period*
	This device's time between resyncs.

*burst*
	The readings in each resync, from 1 to 64.

# EXAMPLE

```
[daemon]
history_max_age = 30d

[device host]

[device nvidia]
period = 0.5
```

# SEE ALSO

*accel-timesyncd*(8), *timesync*(1)
