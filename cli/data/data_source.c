#include "data_source.h"

#include <errno.h>

#include "cli/io/output.h"
#include "cli/io/report.h"
#include "daemon/store/store_file.h"
#include "lib/client/control.h"
#include "lib/client/handle.h"
#include "lib/format/runtime_dir.h"

const char *data_source_option_file(const struct option_spec *spec, const char *text)
{
	struct data_source *data_source = spec->target;

	if (!data_source->file)
		data_source->file = text;
	return *text ? option_list(&(struct option_spec){ .target = &data_source->files }, text) :
		       "it is empty";
}

static int open_file(const char *path, struct timesync **out)
{
	int r = timesync_open_file(path, out);

	output_protect(path);
	return r == -ENOEXEC ? store_file_open(path, out) : r;
}

static int join_file(struct data_source *data_source, const char *path)
{
	struct timesync *other = NULL;
	int r = open_file(path, &other);

	if (r == 0)
		r = handle_join(data_source->ts, other, data_source->clash);
	if (r < 0) {
		timesync_close(other);
		data_source_close(data_source);
		data_source->file = path;
	}
	return r;
}

int data_source_try_open(struct data_source *data_source)
{
	int r;

	if (!data_source->file)
		return timesync_connect(data_source->runtime_dir, &data_source->ts);
	r = open_file(data_source->file, &data_source->ts);
	for (size_t i = 1; r == 0 && i < data_source->files.count; i++)
		r = join_file(data_source, data_source->files.items[i]);
	return r;
}

const char *data_source_strerror(const struct data_source *data_source, int error)
{
	static char text[PATH_MAX + 256];
	char default_dir[PATH_MAX];

	if (data_source->clash[0]) {
		SET_TEXT(text,
			 "an earlier --file also has a device named '%s'; give only one of the two",
			 data_source->clash);
		return text;
	}
	if (data_source->file && error == -ENOEXEC)
		return "it is neither a calibration file nor a store; make one with 'timesync export' or 'timesync fit'";
	if (data_source->file && error == -EACCES)
		return "permission denied; for the service's store, join its group or leave out --file";
	if (data_source->file && !data_source->ts && error != -EBADMSG && error != -EPROTONOSUPPORT)
		return strerror(-error);
	if (data_source->file || error != -ECONNREFUSED)
		return timesync_strerror(error);
	runtime_dir_for_client(default_dir);
	SET_TEXT(
		text,
		"the daemon is not running in %s; start accel-timesyncd, or say where it runs with --runtime-dir",
		data_source->runtime_dir ? data_source->runtime_dir : default_dir);
	return text;
}

int data_source_fail(const struct data_source *data_source, const char *action, int error)
{
	return report_error("cannot %s: %s", action, data_source_strerror(data_source, error));
}

int data_source_open(struct data_source *data_source)
{
	int r = data_source_try_open(data_source);

	if (r < 0 && data_source->file)
		return report_error("cannot open %s: %s", data_source->file,
				    data_source_strerror(data_source, r));
	return r < 0 ? report_error("%s", data_source_strerror(data_source, r)) : 0;
}

void data_source_close(struct data_source *data_source)
{
	timesync_close(data_source->ts);
	data_source->ts = NULL;
}

int data_source_list_devices(struct data_source *data_source, struct timesync_device_info **devices,
			     size_t *count)
{
	size_t capacity;
	int r;

	*devices = NULL;
	*count = 16;
	do {
		capacity = *count;
		*devices = must_resize(*devices, capacity, sizeof(**devices));
		r = timesync_list_devices(data_source->ts, *devices, capacity, count);
	} while (r == 0 && *count > capacity);
	if (r == 0)
		return 0;
	free(*devices);
	*devices = NULL;
	*count = 0;
	return data_source_fail(data_source, "list the devices", r);
}

static void list_names(char *out, size_t size, const struct timesync_device_info *devices,
		       size_t count)
{
	size_t used = 0;

	snprintf(out, size, "none");
	for (size_t i = 0; i < count && used < size; i++)
		used += (size_t)snprintf(out + used, size - used, "%s%s", i ? ", " : "",
					 devices[i].name);
}

/* If none was named, the only device that no other user pushes; else a message that lists those
 * there are. */
static int choose_device(struct data_source *data_source, const char *name,
			 struct timesync_device **device)
{
	const char *owner = data_source->files.count > 1 ? "the set of files" :
			    data_source->file		 ?:
							   "the daemon";
	struct timesync_device_info *devices;
	char names[1024];
	size_t count, own_count = 0, own = 0;
	int r = -ENODEV;

	if (data_source_list_devices(data_source, &devices, &count))
		return EXIT_FAILURE;
	for (size_t i = 0; i < count; i++) {
		if (!device_is_anothers(&devices[i])) {
			own_count++;
			own = i;
		}
	}
	if (!name && (own_count == 1 || count == 1))
		r = timesync_get_device(data_source->ts, devices[own].name, device);
	list_names(names, sizeof(names), devices, count);
	free(devices);
	if (r == 0)
		return 0;
	if (!name)
		return report_usage("name a device with --device; %s has: %s", owner, names);
	return report_error("there is no device '%s'; %s has: %s", name, owner, names);
}

int data_source_get_device(struct data_source *data_source, const char *name,
			   struct timesync_device **device, struct timesync_device_info *info)
{
	int r = name ? timesync_get_device(data_source->ts, name, device) : -ENODEV;

	if (r == -ENOTUNIQ)
		return report_error("more than one counter is at '%s'; give its name instead",
				    name);
	if (r == -ENODEV && (r = choose_device(data_source, name, device)))
		return r;
	if (r == 0)
		r = timesync_describe_device(*device, info);
	return r < 0 ? data_source_fail(data_source, "get the device", r) : 0;
}

int data_source_settle(const struct data_source *data_source, struct timesync_device *device,
		       const char *name)
{
	int r = timesync_settle(device);

	/* A restart leaves both epochs settled as far as they go. */
	if (r == 0 || r == -EIDRM)
		return 0;
	data_source_warn_unsettled(data_source, name, r);
	return r;
}

void data_source_warn_unsettled(const struct data_source *data_source, const char *name, int error)
{
	report_warning("cannot settle %s, so times after its last resync are not final: %s", name,
		       data_source_strerror(data_source, error));
}
