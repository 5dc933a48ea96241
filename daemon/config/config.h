/* The daemon's settings: defaults, then the configuration file, then the command line. */
#pragma once

#include <limits.h>

#include "drivers/common/driver.h"

#define CONFIG_MAX_DEVICES 768

struct config {
	char runtime_dir[PATH_MAX];
	char store_path[PATH_MAX];
	int64_t period_ns; /* between resyncs when all is calm */
	int64_t min_period_ns; /* at the start and after a disturbance */
	int64_t history_max_age_ns;
	uint64_t history_max_bytes;
	struct device_spec *devices; /* every automatic driver if the user named none */
	size_t device_count;
};

/*
 * Called at start and again for each reload, and changes nothing outside @out.
 *
 * Return: 0 to run; 1 if it has answered --help, --version or --check-config and the daemon should
 * exit with success; or a negative errno, with file, line and cause in @problem.
 */
int config_load(int argc, char **argv, struct config *out, struct problem *problem);
void config_free(struct config *config);

struct device_name {
	char text[TIMESYNC_NAME_SIZE];
};

/* The name that a spec fixes by itself, or an empty one if that depends on what is found. No two
 * specs fix the same name. */
struct device_name config_device_name(const struct config *config, size_t index);
/* The index of the spec that fixes this name, or the number of specs. */
size_t config_find_device(const struct config *config, const char *name);
