/* The library's fixed texts. */
#include <errno.h>
#include <string.h>

#include "timesync.h"
#include "lib/base/util.h"

static const struct {
	int code;
	const char *text;
} explanations[] = {
	{ 0, "success" },
	{ ENODEV, "no such device; `timesync status` lists them" },
	{ EAGAIN, "the device had not been sampled yet; settle, or try again shortly" },
	{ ESTALE, "the value lies too far past the last good resync; see `timesync status`" },
	{ ERANGE,
	  "the value lies outside the device's history; check that it is from this device" },
	{ ENODATA, "that part of the history is gone or was proved false" },
	{ ENOTUNIQ,
	  "the value fits more than one place; name an epoch, or a time that it lies near" },
	{ EIDRM, "the counter has restarted; get the device again, or name an epoch or a time" },
	{ EDOM, "the stamp is a fraction of a tick, or lies past its own wrap; check its form" },
	{ EILSEQ,
	  "the stamps step back, and no wrap or reset explains it; check their form and order" },
	{ ENOLINK, "the stamp's wrap and the counter's do not line up; check its wrap and bits" },
	{ ECONNREFUSED, "the daemon is not running; start accel-timesyncd" },
	{ ETIMEDOUT, "no answer came in time; see `timesync status`" },
	{ EBUSY, "this user is over one of the daemon's limits; try again shortly" },
	{ EDQUOT, "this user feeds too many counters; reuse a name, or give one up" },
	{ EPROTO, "the daemon's reply made no sense" },
	{ EIO, "the device cannot be read; `timesync status` says why" },
	{ ENOSPC, "there is no room to write, or the store is failing; see `timesync status`" },
	{ ENOEXEC, "not a calibration file or a store" },
	{ EBADMSG, "the data is damaged or cut short; copy or export it again" },
	{ EPROTONOSUPPORT, "the data is from a newer version of timesync; upgrade this one" },
	{ ENAMETOOLONG, "a label or a path is too long" },
	{ ENOTSUP, "not possible with this file or device" },
};

const char *timesync_strerror(int error)
{
	const char *text;
	char scratch[32];

	for (size_t i = 0; i < ARRAY_SIZE(explanations); i++)
		if (explanations[i].code == -error)
			return explanations[i].text;
	text = strerror_r(-error, scratch, sizeof(scratch));
	return text != scratch ? text : "unknown error";
}

const char *timesync_state_name(uint32_t state)
{
	static const char *const names[] = {
		[TIMESYNC_STATE_ABSENT] = "absent",	    [TIMESYNC_STATE_STARTING] = "starting",
		[TIMESYNC_STATE_WARMING_UP] = "warming-up", [TIMESYNC_STATE_TRACKING] = "tracking",
		[TIMESYNC_STATE_SUSPECT] = "suspect",	    [TIMESYNC_STATE_FAILING] = "failing",
		[TIMESYNC_STATE_RELEASED] = "released",
	};

	return state < ARRAY_SIZE(names) ? names[state] : "unknown";
}

const char *timesync_version(void)
{
	return TIMESYNC_VERSION;
}
