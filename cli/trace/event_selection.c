#include "event_selection.h"

#include "lib/base/decimal.h"

/* One pid and tid, with the stretches of ts that its spans cover. */
struct trace_track {
	struct trace_range host, ticks;
	struct trace_device *device;
};

static int get_device(struct trace_selection *selection, const struct converter *options,
		      const char *name, struct trace_device **out)
{
	struct trace_device *device = selection->devices;
	int status;

	for (; device < selection->devices + selection->device_count; device++) {
		const char *known = device->converter.device_name;

		*out = device;
		if (known == name || (known && name && !strcmp(known, name)))
			return 0;
	}
	*device = (struct trace_device){ .converter = *options };
	device->converter.device_name = name;
	if (converter_open(&device->converter))
		return EXIT_FAILURE;
	selection->device_count++;
	*out = device;
	status = converter_start_table(&device->converter);
	/* The length of a span needs the place of its start. */
	device->converter.is_plain = false;
	return status;
}

static int add_selectors(struct trace_selection *selection, const struct converter *options,
			 const struct option_list *list, bool is_pid)
{
	int status = 0;

	for (size_t i = 0; status == 0 && i < list->count; i++) {
		struct trace_selector *selector =
			&selection->selectors[selection->selector_count++];
		const char *item = list->items[i], *equals = strrchr(item, '=');
		size_t length = equals ? (size_t)(equals - item) : strlen(item);

		*selector = (struct trace_selector){ must_resize(NULL, length + 1, 1), is_pid,
						     false, NULL };
		*(char *)mempcpy(selector->text, item, length) = '\0';
		status = get_device(selection, options, equals ? equals + 1 : options->device_name,
				    &selector->device);
	}
	return status;
}

int trace_selection_open(struct trace_selection *selection, const struct converter *options,
			 const struct option_list *pids, const struct option_list *categories)
{
	size_t count = pids->count + categories->count;

	*selection = (struct trace_selection){
		.selectors = must_resize(NULL, count, sizeof(*selection->selectors)),
		.devices = must_resize(NULL, count, sizeof(*selection->devices)),
		.by_category = categories->count > 0,
		.tracks.value_size = sizeof(struct trace_track),
	};
	return add_selectors(selection, options, pids, true) ?:
		       add_selectors(selection, options, categories, false);
}

void trace_selection_close(struct trace_selection *selection)
{
	for (size_t i = 0; i < selection->selector_count; i++)
		free(selection->selectors[i].text);
	for (size_t i = 0; i < selection->device_count; i++)
		converter_close(&selection->devices[i].converter);
	free(selection->selectors);
	free(selection->devices);
	free(selection->key.bytes);
	trace_table_clear(&selection->tracks);
}

/* An event's "cat" is a list with commas. */
static bool has_category(const struct byte_buffer *list, const char *name)
{
	size_t length = strlen(name);

	for (size_t at = 0; length && at + length <= list->length;) {
		const char *item = list->bytes + at, *comma;

		if (!memcmp(item, name, length) &&
		    (at + length == list->length || item[length] == ','))
			return true;
		comma = memchr(item, ',', list->length - at);
		if (!comma)
			break;
		at = (size_t)(comma + 1 - list->bytes);
	}
	return false;
}

/* The first that fits, and so a pid before a category. */
static const struct trace_selector *find_selector(struct trace_selection *selection,
						  const struct trace_event *event)
{
	const struct trace_selector *first = NULL;

	for (size_t i = 0; i < selection->selector_count; i++) {
		struct trace_selector *selector = &selection->selectors[i];

		if (selector->is_pid ?
			    byte_buffer_is(&event->fields[TRACE_PID], selector->text) :
			    has_category(&event->fields[TRACE_CATEGORY], selector->text)) {
			selector->was_used = true;
			first = first ? first : selector;
		}
	}
	return first;
}

uint64_t trace_selection_position(const struct byte_buffer *ts)
{
	struct decimal number;
	uint64_t whole;

	if (ts->length == 0 || !decimal_read(ts->bytes, ts->bytes + ts->length, '.', &number) ||
	    number.is_negative)
		return 0;
	return decimal_scale(number, 1, &whole) ? whole : UINT64_MAX;
}

static void widen(struct trace_range *range, const struct trace_event *event, bool with_length)
{
	uint64_t first = trace_selection_position(&event->fields[TRACE_TS]);
	uint64_t last =
		first + (with_length ? trace_selection_position(&event->fields[TRACE_DUR]) : 0);

	range->first = range->seen ? MIN(range->first, first) : first;
	range->last = MAX(range->last, last);
	range->seen = true;
}

struct trace_choice trace_selection_choose(struct trace_selection *selection,
					   const struct trace_event *event)
{
	char phase = trace_event_phase(event);
	const struct trace_selector *selector;
	struct trace_choice choice = { 0 };
	struct trace_track *track;

	/* Metadata marks no moment, and profilers give it the host's time whatever its pid. */
	if (phase == 'M' || event->fields[TRACE_TS].length == 0)
		return choice;
	selector = find_selector(selection, event);
	choice.device = selector ? selector->device : NULL;
	if (!selector && !selection->by_category)
		widen(&selection->host_range, event, false);
	if (!selection->by_category || (selector && selector->is_pid))
		return choice;
	selection->key.length = 0;
	trace_key_add(&selection->key, event, TRACE_PID);
	trace_key_add(&selection->key, event, TRACE_TID);
	track = trace_table_get(&selection->tracks, selection->key.bytes, selection->key.length);
	if (phase == 's' || phase == 't' || phase == 'f' ||
	    (phase == 'E' && event->fields[TRACE_CATEGORY].length == 0)) {
		choice.track = track;
	} else {
		widen(selector ? &track->ticks : &track->host, event, true);
		if (!selector)
			widen(&selection->host_range, event, false);
		track->device = selector ? selector->device : track->device;
	}
	return choice;
}

int trace_selection_check_used(const struct trace_selection *selection, const char *input_name)
{
	for (size_t i = 0; i < selection->selector_count; i++) {
		const struct trace_selector *selector = &selection->selectors[i];

		if (!selector->was_used)
			return report_error(
				"%s has no event with the %s '%s'; check it against the trace",
				input_name, selector->is_pid ? "pid" : "category", selector->text);
	}
	return 0;
}

static uint64_t distance(const struct trace_range *range, uint64_t position)
{
	if (!range->seen)
		return UINT64_MAX;
	if (position < range->first)
		return range->first - position;
	return position > range->last ? position - range->last : 0;
}

bool trace_selection_resolve(struct trace_choice *choice, uint64_t position)
{
	const struct trace_track *track = choice->track;
	uint64_t to_host = distance(&track->host, position);
	uint64_t to_ticks = distance(&track->ticks, position);

	if (!track->host.seen && !track->ticks.seen)
		return true;
	choice->device = to_ticks < to_host ? track->device : NULL;
	return to_ticks != to_host;
}
