/* Paths at which the daemon writes. */
#pragma once

#include <limits.h>
#include <sys/types.h>

/*
 * As realpath(), but the end of the path need not exist. -EPERM if it leads through a link that
 * another user owns, who could aim it at any of this user's files. @out is then that link.
 */
int path_resolve(const char *path, char out[PATH_MAX]);
/* Creates every missing directory of a path; all but the last are open to everyone. */
int make_directories(const char *path, mode_t mode);
