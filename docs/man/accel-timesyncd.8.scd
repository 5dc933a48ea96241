accel-timesyncd(8)

# NAME

accel-timesyncd - track device counters against the host's clocks

# SYNOPSIS

*accel-timesyncd* [*--config* _FILE_] [*--runtime-dir* _DIR_] [*--store* _FILE_] [*--period* _SECONDS_] [*--device* _DRIVER_[:_KEY_=_VALUE_,...]]...

# DESCRIPTION

The daemon reads each device's counter between two reads of CLOCK_REALTIME, fits
its rate, and keeps the history in SQLite. Programs use it through
*libtimesync*(3) and *timesync*(1) to turn counter values into host time with an
error bound, and to get correlation IDs.

It sets no clock, needs no privilege and has no network listener. It stays in
the foreground, and refuses to start if another uses its runtime directory or
its store.

# OPTIONS

An option overrides the configuration file, also after a reload.

*--config* _FILE_
	Read *timesync.conf*(5) from _FILE_. The default file may be absent; a named
	one may not. _/dev/null_ gives the defaults.

*--runtime-dir* _DIR_
	Keep the socket and the pages in _DIR_. The default is
	*$TIMESYNC_RUNTIME_DIR*, else _/run/timesync_ for root, else a directory of
	the user's own, which clients find by themselves.

*--store* _FILE_
	Keep history in this SQLite file. The default is _timesync.db_ in
	*$STATE_DIRECTORY*, else in _/var/lib/timesync_ for root, else in
	_$XDG_STATE_HOME/timesync_, else in _~/.local/state/timesync_.

*--period* _SECONDS_
	The time between resyncs when all is calm: 0.01 to 3600, by default 1.

*--device* _DRIVER_[:_KEY_=_VALUE_,...]
	Track this driver's devices, in place of those that the file names. May be
	repeated. With none here or in the file, the daemon takes all that it finds.

*--check-config*
	Check the settings, print those that would be in force, and exit. It opens
	no device and does not disturb a running daemon.

*--help*
	List the options, the drivers and their keys.

*--version*
	Print the version.

# SIGNALS

*SIGHUP*
	Read the configuration again. If it has an error, log that and keep the old
	settings.

*SIGTERM*, *SIGINT*
	Resync each device, commit the store and exit. The pages stay, and clients
	go on converting.

# EXIT STATUS

0 after a clean stop, 2 for an error in the settings, 1 for any other failure.

# FILES

_/etc/timesync/timesync.conf_
	The settings. A build for another prefix has them under that prefix;
	*--help* gives the path.

_/run/timesync/_
	The socket and the pages, open to every user.

_/var/lib/timesync/timesync.db_
	The store. Root and the group *timesync* may open it with *sqlite3*(1).

_accel-timesyncd.service_, _accel-timesyncd.socket_
	The systemd units. A message about a device has the journal field
	*TIMESYNC_DEVICE*.

# SEE ALSO

*timesync*(1), *libtimesync*(3), *timesync.conf*(5)
