/* What `trace check` found, and the two ways to print it. */
#pragma once

#include "cli/io/output.h"
#include "cli/trace/clock/device_clock.h"

enum outcome { SOUND, FAULTY, UNCHECKED };

struct category_row {
	const char *name;
	const struct flow_category *category;
};

struct device_row {
	const struct device *device;
	struct verdict verdict;
};

/* A process in which something is early. */
struct shift_row {
	const struct process *process;
	bool is_harmless; /* to the waits for it, and to the flows that leave it */
};

struct findings {
	struct evidence evidence;
	enum outcome outcome;
	struct flow_category total;
	LIST(struct category_row) categories;
	LIST(struct device_row) devices;
	LIST(struct shift_row) shifts;
};

void check_report_json(struct output *output, const struct findings *findings);
void check_report_text(struct output *output, const struct findings *findings);
