/* PTP hardware clocks, as a count of nanoseconds. The kernel takes the bracket, next to the read.
 */
#include "drivers/common/discovery.h"
#include "drivers/common/system.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/ptp_clock.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Linux 5.0 added it. */
#ifndef PTP_SYS_OFFSET_EXTENDED
struct ptp_sys_offset_extended {
	uint32_t n_samples, reserved[3];
	struct ptp_clock_time ts[PTP_MAX_SAMPLES][3];
};
#define PTP_SYS_OFFSET_EXTENDED _IOWR(PTP_CLK_MAGIC, 9, struct ptp_sys_offset_extended)
#endif

/* A cross timestamp comes without a bracket, but is latched on a clock edge: 40 ns at 25 MHz. */
#define CROSS_TIMESTAMP_DOUBT_NS 50
/* Amazon's ENA serves 125 reads a second to the whole host, whose own clock may depend on them. */
#define RATIONED_CLOCK_PREFIX "ena-ptp"

struct ptp {
	int fd;
	size_t first_method;
	char sysfs_device[TIMESYNC_TEXT_SIZE];
};

static int64_t ptp_ns(const struct ptp_clock_time *time)
{
	return (int64_t)((uint64_t)time->sec * NS_PER_S + time->nsec);
}

static struct timesync_reading from_triple(const struct ptp_clock_time triple[3])
{
	return (struct timesync_reading){
		.before_ns = ptp_ns(&triple[0]),
		.ticks = (uint64_t)ptp_ns(&triple[1]),
		.after_ns = ptp_ns(&triple[2]),
	};
}

static int read_precise(int fd, struct timesync_reading *out)
{
	struct ptp_sys_offset_precise pair = { 0 };
	int r = node_ioctl(fd, PTP_SYS_OFFSET_PRECISE, &pair);

	out->before_ns = ptp_ns(&pair.sys_realtime) - CROSS_TIMESTAMP_DOUBT_NS;
	out->ticks = (uint64_t)ptp_ns(&pair.device);
	out->after_ns = ptp_ns(&pair.sys_realtime) + CROSS_TIMESTAMP_DOUBT_NS;
	return r;
}

static int read_extended(int fd, struct timesync_reading *out)
{
	struct ptp_sys_offset_extended samples = { .n_samples = 1 };
	int r = node_ioctl(fd, PTP_SYS_OFFSET_EXTENDED, &samples);

	*out = from_triple(samples.ts[0]);
	return r;
}

static int read_basic(int fd, struct timesync_reading *out)
{
	struct ptp_sys_offset samples = { .n_samples = 1 };
	int r = node_ioctl(fd, PTP_SYS_OFFSET, &samples);

	*out = from_triple(samples.ts);
	return r;
}

/* The tightest first. */
static const struct {
	const char *name;
	int (*read)(int fd, struct timesync_reading *out);
} methods[] = {
	{ "PTP_SYS_OFFSET_PRECISE", read_precise },
	{ "PTP_SYS_OFFSET_EXTENDED", read_extended },
	{ "PTP_SYS_OFFSET", read_basic },
};

static void identify(const char *clock, struct counter_address *address)
{
	char parent[48], bus[16], name[40];

	read_link_name(parent, sizeof(parent), "%s/device", clock);
	read_link_name(bus, sizeof(bus), "%s/device/subsystem", clock);
	read_text(name, sizeof(name), "%s/clock_name", clock);
	if (strcmp(bus, "pci") == 0)
		SET_TEXT(address->pci_address, "%s", parent);
	SET_TEXT(address->identity, "%s%s%s", parent, parent[0] ? "/" : "", name);
	SET_TEXT(address->path, "%s/dev/%s", device_root(), basename(clock));
}

static int ptp_discover(const struct device_spec *spec, struct counter_address *found,
			size_t *count, struct problem *problem)
{
	struct discovery discovery = { .found = found };
	glob_t clocks = find_paths("/sys/class/ptp/ptp*");

	for (size_t i = 0; i < clocks.gl_pathc; i++) {
		struct counter_address address = { 0 };

		identify(clocks.gl_pathv[i], &address);
		discovery_add_node(&discovery, &address, R_OK);
	}
	globfree(&clocks);
	return discovery_finish(&discovery, "the kernel has no PTP clock", count, problem);
}

static bool is_unsupported(int fd, size_t method)
{
	struct timesync_reading reading;
	int r = methods[method].read(fd, &reading);

	/* ENODEV: the card latches a counter that is not the kernel's clock source. */
	return r == -EOPNOTSUPP || r == -ENOTTY || r == -ENODEV;
}

static int ptp_open(const struct device_spec *spec, const struct counter_address *address,
		    const struct counter_listener *listener, struct counter_traits *traits,
		    struct counter **out, struct problem *problem)
{
	struct counter_address now;
	struct ptp ptp = { 0 };
	int r = discovery_locate(spec, address, &now, problem);

	if (r < 0)
		return r;
	SET_TEXT(ptp.sysfs_device, "%s/sys/class/ptp/%s/device", device_root(), basename(now.path));
	r = check_awake(ptp.sysfs_device, problem);
	if (r < 0)
		return r;
	ptp.fd = node_open(now.path, O_RDONLY, problem);
	if (ptp.fd < 0)
		return ptp.fd;
	while (ptp.first_method + 1 < ARRAY_SIZE(methods) &&
	       is_unsupported(ptp.fd, ptp.first_method))
		ptp.first_method++;
	traits->nominal_hz = 1e9;
	read_text(traits->model, sizeof(traits->model), "%s/sys/class/ptp/%s/clock_name",
		  device_root(), basename(now.path));
	if (strncmp(traits->model, RATIONED_CLOCK_PREFIX, strlen(RATIONED_CLOCK_PREFIX)) == 0)
		traits->burst_readings = 1;
	SET_TEXT(traits->detail, "%s, read by %s", now.path, methods[ptp.first_method].name);
	r = counter_from_state(&ptp, sizeof(ptp), out, problem);
	if (r < 0)
		close(ptp.fd);
	return r;
}

/* A cross timestamp can time out or be an old one, so the wider methods stay in reserve. */
static int ptp_read(struct counter *counter, struct timesync_reading *out, struct problem *problem)
{
	const struct ptp *ptp = (struct ptp *)counter;
	int r = check_awake(ptp->sysfs_device, problem);

	if (r < 0)
		return r;
	for (size_t i = ptp->first_method; i < ARRAY_SIZE(methods); i++) {
		const int64_t before_ns = clock_ns(CLOCK_REALTIME);

		r = methods[i].read(ptp->fd, out);
		out->before_ns = MAX(out->before_ns, before_ns);
		if (r == 0 && out->before_ns <= out->after_ns &&
		    out->after_ns <= clock_ns(CLOCK_REALTIME))
			return 0;
	}
	if (r < 0)
		return problem_set(problem, r == -EBUSY || r == -ETIMEDOUT ? -EAGAIN : r,
				   "cannot read the clock: %s", strerror(-r));
	return problem_set(problem, -EAGAIN, "the kernel's bracket lies outside the call");
}

static void ptp_close(struct counter *counter)
{
	close(((struct ptp *)counter)->fd);
	free(counter);
}

const struct counter_driver ptp_driver = {
	.name = "ptp",
	.summary = "PTP hardware clocks",
	.discover = ptp_discover,
	.open = ptp_open,
	.read = ptp_read,
	.close = ptp_close,
};
