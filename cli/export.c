/* `timesync export`: a calibration file, with which ticks convert anywhere, for good. */
#include <errno.h>

#include "commands.h"
#include "cli/data/selection.h"

static void warn_of_store_problem(struct timesync *ts)
{
	struct timesync_host_info host;
	int r = timesync_describe_host(ts, &host);

	if (r < 0 || host.store_problem[0])
		report_warning("the file may lack marks, spans and event counts: %s",
			       r < 0 ? timesync_strerror(r) : host.store_problem);
}

static int write_file(const struct selection *selection, const struct output *output)
{
	const char **names = must_resize(NULL, selection->count, sizeof(*names));
	int r;

	for (size_t i = 0; i < selection->count; i++)
		names[i] = selection->devices[i].info.name;
	r = timesync_export(selection->data_source.ts, output->fd, names, selection->count,
			    selection->range.from_ns, selection->range.to_ns);
	free(names);
	if (r == 0)
		warn_of_store_problem(selection->data_source.ts);
	if (r == -ERANGE)
		return selection_fail_empty(selection);
	if (r == -ENOSPC || r == -EDQUOT || r == -EFBIG)
		return report_error(
			"cannot write %s: %s; free some space, or export less with --device and --from",
			output->name, strerror(-r));
	return r < 0 ? data_source_fail(&selection->data_source, "export", r) : 0;
}

int export_main(int argc, char **argv)
{
	static const struct usage usage = {
		"export [OPTION]... --output FILE",
		"Settle, then write a calibration file. With it, --file converts the same ticks to\n"
		"the same nanosecond on any machine, with no daemon.",
		0, 0
	};
	struct selection selection = { .range = ALL_TIME };
	const char *path = NULL;
	const struct option_spec specs[] = {
		SELECTION_OPTIONS(&selection),
		{ "output", "FILE", "The calibration file to write", option_text, &path },
		{ 0 },
	};
	struct output output;
	int status;

	options_parse(argc, argv, &usage, specs);
	if (!path)
		return report_usage("name the file to write with --output FILE");
	status = selection_open(&selection);
	if (status == 0)
		status = output_open_file(&output, path);
	if (status == 0)
		status = output_close(&output, write_file(&selection, &output));
	selection_close(&selection);
	return status;
}
