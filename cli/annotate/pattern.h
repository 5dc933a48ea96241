/* Matches a POSIX extended expression in time linear in the line, which regexec() does not. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct pattern;

/* Returns NULL, or what is wrong with the expression. */
const char *pattern_compile(const char *expression, struct pattern **out);
/* NULL is ignored. */
void pattern_free(struct pattern *pattern);

/* Finds the leftmost, longest match, and gives its first group, or all of it if the expression has
 * no group. False if there is no match, or the group is empty. */
bool pattern_find(struct pattern *pattern, const char *line, size_t length, const char **start,
		  const char **end);
