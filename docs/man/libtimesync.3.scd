libtimesync(3)

# NAME

libtimesync - turn a device's counter values into host time, with a bound

# SYNOPSIS

*#include <timesync.h>*

Compile and link with *pkg-config --cflags --libs timesync*.

# DESCRIPTION

_timesync.h_ is the reference. It gives each call's arguments, units and errors,
and the rules for threads and *fork*(2).

Connect to the host's daemon with *timesync_connect*(), or open a calibration
file with *timesync_open_file*(). Get a device by name, and convert its ticks.

Ticks between two resyncs are _settled_: their time is final, and the same in
every process, store and file. Later ticks are _provisional_, with a bound that
grows with age. *timesync_settle*() waits for the next resync.

An *int* result is 0 or a negative errno, which *timesync_strerror*() explains.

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
