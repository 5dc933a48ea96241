#include "job_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "cli/io/output.h"
#include "cli/io/report.h"
#include "lib/client/control.h"
#include "lib/client/export.h"

/* A device that has had no resync for longer is no longer being read. */
#define MAX_RESYNC_PAUSE_NS (5 * NS_PER_S)

/* Copies the value of the placeholder at @at, and moves @at to its last character. */
static int expand_placeholder(const char **at, char value[PATH_MAX])
{
	const char *text = *at, *end = strchr(text, '}');
	struct utsname host;

	*at += 1;
	if (text[1] == '%') {
		snprintf(value, PATH_MAX, "%%");
	} else if (text[1] == 'h' && uname(&host) == 0) {
		snprintf(value, PATH_MAX, "%s", host.nodename);
	} else if (text[1] == 'p') {
		snprintf(value, PATH_MAX, "%d", getpid());
	} else if (text[1] == 'q' && text[2] == '{' && end) {
		snprintf(value, PATH_MAX, "%.*s", (int)(end - text - 3), text + 3);
		if (!getenv(value))
			return report_usage("--output needs $%s, which is not set", value);
		snprintf(value, PATH_MAX, "%s", getenv(value));
		*at = end;
	} else {
		return report_usage(
			"--output knows %%h (the host), %%p (the process), %%q{NAME} (a variable) and %%%%, but not '%.2s'",
			text);
	}
	return 0;
}

static int expand(const char *pattern, char path[PATH_MAX])
{
	size_t used = 0;

	for (const char *at = pattern; *at; at++) {
		char value[PATH_MAX] = { *at };

		if (*at == '%' && expand_placeholder(&at, value))
			return EXIT_USAGE;
		used += (size_t)snprintf(path + used, PATH_MAX - used, "%s", value);
		if (used >= PATH_MAX)
			return report_usage("--output is longer than a path can be");
	}
	return 0;
}

int job_file_init(struct job_file *file, const char *pattern)
{
	int status = expand(pattern, file->path);

	file->replaceable = status ? -1 : open(file->path, O_PATH | O_CLOEXEC);
	return status;
}

int job_file_check(const struct job_file *file)
{
	struct output output;

	if (output_open_file(&output, file->path))
		return EXIT_FAILURE;
	output_close(&output, EXIT_FAILURE);
	return 0;
}

void job_file_begin(struct job_file *file)
{
	file->start_realtime_ns = clock_ns(CLOCK_REALTIME);
	file->start_boottime_ns = clock_ns(CLOCK_BOOTTIME);
}

/* A step back of the wall clock puts the job's later part before its start. */
static int64_t earliest_ns(const struct job_file *file)
{
	int64_t now_ns = clock_ns(CLOCK_REALTIME);
	int64_t elapsed_ns = clock_ns(CLOCK_BOOTTIME) - file->start_boottime_ns;

	return MIN(file->start_realtime_ns, now_ns - elapsed_ns);
}

/* Jobs that were given one name must not overwrite each other. */
static void avoid_another_jobs_file(struct job_file *file)
{
	/* Unlike stat(), open() makes NFS look again. */
	int fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	struct stat present, replaceable;
	char suffix[PATH_MAX], taken[PATH_MAX];
	bool is_anothers = fd >= 0 && fstat(fd, &present) == 0 &&
			   (fstat(file->replaceable, &replaceable) < 0 ||
			    present.st_ino != replaceable.st_ino);

	close(fd);
	if (!is_anothers || expand(".%h.%p", suffix))
		return;
	SET_TEXT(taken, "%s", file->path);
	SET_TEXT(file->path, "%s%s", taken, suffix);
	report_warning(
		"another job has written %s, so this one writes %s; give each its own name, with %%h, %%p or %%q{NAME}",
		taken, file->path);
}

static int export_devices(struct job_file *file, struct data_source *data_source,
			  const char *const *names, size_t count)
{
	struct output output;
	int written, status, r;

	avoid_another_jobs_file(file);
	if (output_open_file(&output, file->path))
		return EXIT_FAILURE;
	r = count ? export_job_stretch(data_source->ts, output.fd, names, count, earliest_ns(file),
				       INT64_MAX) :
		    -ERANGE;
	if (r == -ERANGE)
		report_error("cannot write %s: no device was sampled during the job", file->path);
	else if (r < 0)
		report_error("cannot write %s: %s", file->path,
			     r == -ENOSPC || r == -EDQUOT || r == -EFBIG ?
				     strerror(-r) :
				     data_source_strerror(data_source, r));
	written = fcntl(output.fd, F_DUPFD_CLOEXEC, 0);
	status = output_close(&output, r < 0 ? EXIT_FAILURE : 0);
	close(status ? written : file->replaceable);
	if (status == 0)
		file->replaceable = written;
	return status;
}

/* INT64_MAX if the device has no knot. */
static int64_t oldest_knot_ns(struct timesync_device *device)
{
	struct timesync_dev_time_info oldest = { .start_realtime_ns = INT64_MAX };
	uint64_t position = 0;
	size_t count;

	timesync_read_history(device, &position, &oldest, 1, &count);
	return oldest.start_realtime_ns;
}

static bool was_read_until(struct timesync_device *device, int64_t ns)
{
	struct timesync_dev_time_info newest;

	return timesync_get_dev_time_info(device, &newest) == 0 &&
	       newest.start_realtime_ns > ns - MAX_RESYNC_PAUSE_NS;
}

static void warn_of_missing_ends(const struct job_file *file, struct timesync_device *device,
				 const struct timesync_device_info *info)
{
	int64_t oldest_ns = oldest_knot_ns(device);

	if (!was_read_until(device, file->start_realtime_ns))
		return;
	if (oldest_ns > file->start_realtime_ns)
		report_warning("the history of %s starts %.1f s into the job", info->name,
			       (double)(oldest_ns - file->start_realtime_ns) / NS_PER_S);
	if (!device_may_settle(info))
		report_warning("%s was %s when the job ended, so its last stamps have no time",
			       info->name, timesync_state_name(info->state));
}

static bool needs_settling(const struct job_file *file, struct timesync *ts,
			   const struct timesync_device_info *info, bool is_final)
{
	struct timesync_device *device;

	if (timesync_get_device(ts, info->name, &device) < 0)
		return false;
	/* A pusher that began within the job has ended with it, and would be waited for in vain. */
	if (device_is_pushed(info))
		return oldest_knot_ns(device) <= file->start_realtime_ns &&
		       was_read_until(device, clock_ns(CLOCK_REALTIME));
	if (is_final)
		warn_of_missing_ends(file, device, info);
	return device_may_settle(info);
}

static void settle(const struct job_file *file, const struct data_source *data_source,
		   const struct timesync_device_info *devices, size_t device_count, bool is_final)
{
	const char **names = must_resize(NULL, device_count, sizeof(*names));
	int *results = must_resize(NULL, device_count, sizeof(*results));
	size_t count = 0;

	for (size_t i = 0; i < device_count; i++) {
		if (needs_settling(file, data_source->ts, &devices[i], is_final)) {
			results[count] = -ENOMEM;
			names[count++] = devices[i].name;
		}
	}
	if (count)
		timesync_settle_devices(data_source->ts, names, count, results);
	for (size_t i = 0; i < count && is_final; i++)
		if (results[i] < 0)
			data_source_warn_unsettled(data_source, names[i], results[i]);
	free(results);
	free(names);
}

/* The job may have pushed counters of its own, so the user's are always taken. */
static bool is_jobs(const struct readiness *readiness, struct timesync *ts,
		    const struct timesync_device_info *info)
{
	if (device_is_anothers(info))
		return readiness->devices.count > 0 && readiness_selects(readiness, ts, info);
	return device_is_pushed(info) || readiness_selects(readiness, ts, info);
}

int job_file_write(struct job_file *file, struct data_source *data_source,
		   const struct readiness *readiness, bool is_final)
{
	struct timesync_device_info *devices;
	size_t device_count, count = 0;
	const char **names;
	int status;

	if (data_source_list_devices(data_source, &devices, &device_count))
		return EXIT_FAILURE;
	names = must_resize(NULL, device_count, sizeof(*names));
	for (size_t i = 0; i < device_count; i++) {
		if (is_jobs(readiness, data_source->ts, &devices[i])) {
			devices[count] = devices[i];
			names[count] = devices[count].name;
			count++;
		}
	}
	settle(file, data_source, devices, count, is_final);
	status = export_devices(file, data_source, names, count);
	free(names);
	free(devices);
	return status;
}
