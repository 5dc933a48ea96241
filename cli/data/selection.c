#include "selection.h"

#include <errno.h>

#include "cli/io/report.h"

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

	if (selected->info.state == TIMESYNC_STATE_ABSENT ||
	    selected->info.state == TIMESYNC_STATE_RELEASED)
		return false;
	return timesync_get_dev_time_info(selected->device, &newest) < 0 ||
	       newest.start_realtime_ns <= selection->range.to_ns;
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
	for (size_t i = 0; i < selection->count && status == 0; i++) {
		const struct selected_device *selected = &selection->devices[i];

		/* With no daemon, the other devices would only wait for the same answer. */
		if (needs_settling(selection, selected) &&
		    data_source_settle(&selection->data_source, selected->device,
				       selected->info.name) == -ECONNREFUSED)
			break;
	}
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
