/* What the command line and the configuration file share. */
#pragma once

#include "config.h"

/* Sets one key of the [daemon] section. Return: a bit of that key's own, or a negative errno. */
int config_set(struct config *config, const char *key, const char *value, struct problem *problem);
int config_add_device(struct config *config, const struct device_spec *spec,
		      struct problem *problem);
/* Refuses the newest device if an earlier one has its name. */
int config_check_newest_device(const struct config *config, struct problem *problem);

/* Applies a file on top of @config. An error of open(2) is returned as it is. */
int config_read_file(struct config *config, const char *path, struct problem *problem);
