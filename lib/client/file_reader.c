/* Answers the library's requests from a calibration file. */
#include <errno.h>
#include <stdlib.h>

#include "handle.h"
#include "span_file.h"
#include "lib/format/file_sections.h"

static int answer_knots(struct timesync *ts, struct wire_call *call)
{
	const struct file_sections *file = ts->source.context;
	const struct wire_range *range = call->request;
	const struct file_section *knots =
		file_sections_find(file, FILE_SECTION_KNOTS, range->device);
	const struct file_section *entry =
		file_sections_find(file, FILE_SECTION_DEVICE, range->device);
	struct wire_knots *reply = call->reply;
	struct wire_device device;
	uint64_t first, end;
	size_t size;
	/* Not from its timeline, which another handle has taken if this file was joined to it. */
	int r = knots && entry ? file_sections_read(file, entry, 0, &device, sizeof(device)) :
				 -ENODEV;

	if (r != 0)
		return r;
	first = device.first_position;
	end = device.end_position;
	reply->position = CLAMP(range->position, first, end);
	size = MIN(range->count, end - reply->position) * sizeof(struct knot);
	call->reply_size = sizeof(*reply) + size;
	return file_sections_read(file, knots, (reply->position - first) * sizeof(struct knot),
				  reply->knots, size);
}

static int answer_epochs(const struct file_sections *file, struct wire_call *call)
{
	const struct wire_range *range = call->request;
	const struct file_section *epochs =
		file_sections_find(file, FILE_SECTION_EPOCHS, range->device);
	uint64_t count = epochs ? epochs->header.size / sizeof(struct epoch_record) : 0;
	uint64_t low = 0, high = count;

	while (low < high) {
		uint64_t middle = (low + high) / 2;
		struct epoch_record record;
		int r = file_sections_read(file, epochs, middle * sizeof(record), &record,
					   sizeof(record));

		if (r < 0)
			return r;
		if (record.epoch < range->position)
			low = middle + 1;
		else
			high = middle;
	}
	call->reply_size = MIN(range->count, count - low) * sizeof(struct epoch_record);
	return call->reply_size ?
		       file_sections_read(file, epochs, low * sizeof(struct epoch_record),
					  call->reply, call->reply_size) :
		       0;
}

static int answer(struct timesync *ts, struct wire_call *call)
{
	const struct file_sections *file = ts->source.context;

	call->reply_size = 0;
	switch (call->type) {
	case WIRE_KNOTS:
		return answer_knots(ts, call);
	case WIRE_EPOCHS:
		return answer_epochs(file, call);
	case WIRE_HOST:
		call->reply_size = sizeof(file->header.host);
		memcpy(call->reply, &file->header.host, call->reply_size);
		return 0;
	case WIRE_EVENTS:
		return span_file_answer_events(file, call);
	case WIRE_LIST_SPANS:
		return span_file_answer_spans(file, call);
	default:
		return -ENOTSUP;
	}
}

static void close_file(void *file)
{
	file_sections_close(file);
	free(file);
}

static int add_device(struct timesync *ts, const struct file_sections *file,
		      const struct file_section *section)
{
	const char *name = section->header.device;
	const struct file_section *knots = file_sections_find(file, FILE_SECTION_KNOTS, name);
	const struct file_section *later = file_sections_find(file, FILE_SECTION_LATER, name);
	struct wire_device device;
	int r = file_sections_read(file, section, 0, &device, sizeof(device));

	if (r < 0)
		return r;
	if (!knots || device.end_position < device.first_position ||
	    device.end_position > INT64_MAX ||
	    device.end_position - device.first_position != knots->header.size / sizeof(struct knot))
		return -EBADMSG;
	r = handle_add_recorded_device(ts, &device);
	if (r < 0)
		return r;
	ts->timelines->is_one_job = file_sections_find(file, FILE_SECTION_JOB, name) != NULL;
	return later ? file_sections_read(file, later, 0, &ts->timelines->later,
					  sizeof(ts->timelines->later)) :
		       0;
}

int timesync_open_file(const char *path, struct timesync **out)
{
	static const struct backend file_backend = { .call = answer, .close = close_file };
	struct file_sections *file = malloc(sizeof(*file));
	uint32_t device_count = 0;
	struct timesync *ts;
	int r;

	if (!file)
		return -ENOMEM;
	r = file_sections_open(file, path);
	if (r == 0)
		r = handle_new(&file_backend, file, &ts);
	if (r != 0) {
		close_file(file);
		return r;
	}

	for (size_t i = 0; r == 0 && i < file->count; i++)
		if (file->all[i].header.type == FILE_SECTION_DEVICE)
			r = device_count++ < file->header.device_count ?
				    add_device(ts, file, &file->all[i]) :
				    -EBADMSG;
	if (r == 0)
		*out = ts;
	else
		timesync_close(ts);
	return r;
}
