#include "selection.h"

#include <errno.h>

#include "cli/io/report.h"
#include "lib/client/control.h"

static int add_device(struct selection *selection, const char *name)
{
	struct selected_device added;
	int status =
		data_source_get_device(&selection->data_source, name, &added.device, &added.info);

	if (status)
		return status;
	for (size_t i = 0; i < selection->count; i++) {
		if (!strcmp(selection->devices[i].info.name, added.info.name))
			return 0;
	}
	selection->devices = must_resize(selection->devices, selection->count + 1, sizeof(added));
	selection->devices[selection->count++] = added;
	return 0;
}

static int add_all_devices(struct selection *selection)
{
	struct timesync_device_info *devices;
	size_t count;
	int status = data_source_list_devices(&selection->data_source, &devices, &count);

	for (size_t i = 0; i < count && status == 0; i++)
		status = add_device(selection, devices[i].name);
	free(devices);
	return status;
}

static bool needs_settling(const struct selection *selection,
			   const struct selected_device *selected)
{
	struct timesync_dev_time_info newest;

	if (!device_may_settle(&selected->info) ||
	    (!selection->names.count && device_is_anothers(&selected->info)))
		return false;
	return timesync_get_dev_time_info(selected->device, &newest) < 0 ||
	       newest.start_realtime_ns <= selection->range.to_ns;
}

static void settle_all(const struct selection *selection)
{
	const char **names = must_resize(NULL, selection->count, sizeof(*names));
	int *results = must_resize(NULL, selection->count, sizeof(*results));
	size_t count = 0;

	for (size_t i = 0; i < selection->count; i++) {
		if (needs_settling(selection, &selection->devices[i])) {
			results[count] = -ENOMEM;
			names[count++] = selection->devices[i].info.name;
		}
	}
	if (count)
		timesync_settle_devices(selection->data_source.ts, names, count, results);
	for (size_t i = 0; i < count; i++) {
		if (results[i] < 0)
			data_source_warn_unsettled(&selection->data_source, names[i], results[i]);
		/* With no daemon, the same goes for every device. */
		if (results[i] == -ECONNREFUSED)
			break;
	}
	free(results);
	free(names);
}

int selection_open(struct selection *selection)
{
	int status = range_check(&selection->range);

	if (status == 0)
		status = data_source_open(&selection->data_source);
	if (status == 0 && selection->names.count == 0)
		status = add_all_devices(selection);
	for (size_t i = 0; i < selection->names.count && status == 0; i++)
		status = add_device(selection, selection->names.items[i]);
	if (status == 0)
		settle_all(selection);
	return status;
}

void selection_close(struct selection *selection)
{
	free(selection->devices);
	data_source_close(&selection->data_source);
}

int selection_fail_empty(const struct selection *selection)
{
	if (selection->range.from_ns == INT64_MIN && selection->range.to_ns == INT64_MAX)
		return report_error("there is no history yet; 'timesync status' says why");
	return report_error(
		"there is no history in that range; 'timesync history' shows what there is");
}
