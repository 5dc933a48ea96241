/*
 * Ascend's kernel driver takes a process outside the first mount namespace for a container, unless
 * it is fully privileged. The HAL's first call then reserves every NPU that it can open, until the
 * process ends. That is right in a container, which sees only the NPUs that it was given. From a
 * sandbox on the host it would lock all containers out. Whatever cannot be found out counts against
 * the call.
 */
#include "ascend_sandbox.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>

#include "drivers/common/system.h"

/* CAP_CHOWN to CAP_AUDIT_READ. */
#define NEEDED_CAPABILITIES ((UINT64_C(1) << 38) - 1)
#define FIRST_USER_NAMESPACE 0xeffffffd
/* The first mount namespace has a fixed inode, or one of the first two that are handed out. */
#define LAST_INODE_OF_FIRST_MOUNT_NAMESPACE 0xf0000001

/* UINT64_MAX if unknown. */
static uint64_t namespace_inode(const char *kind)
{
	char name[32];
	const char *bracket;

	read_link_name(name, sizeof(name), "%s/proc/self/ns/%s", device_root(), kind);
	bracket = strchr(name, '[');
	return bracket ? strtoull(bracket + 1, NULL, 10) : UINT64_MAX;
}

/* Copies the start of the last line of /proc/@name that has @text. It is empty if there is none. */
static void find_last_line(char *found, size_t size, const char *name, const char *text)
{
	char path[PATH_MAX], *line = NULL;
	size_t capacity = 0;
	FILE *file;

	found[0] = '\0';
	SET_TEXT(path, "%s/proc/%s", device_root(), name);
	file = fopen(path, "re");
	if (!file)
		return;
	while (getline(&line, &capacity, file) > 0)
		if (strstr(line, text))
			(void)snprintf(found, size, "%s", line);
	free(line);
	(void)fclose(file);
}

static bool has_needed_capabilities(void)
{
	static const char key[] = "CapEff:";
	char line[64];

	find_last_line(line, sizeof(line), "self/status", key);
	return line[0] && (~strtoull(line + strlen(key), NULL, 16) & NEEDED_CAPABILITIES) == 0;
}

static bool memory_cgroup_is_read_only(void)
{
	char path[PATH_MAX];
	struct statvfs mount;

	SET_TEXT(path, "%s/sys/fs/cgroup/memory", device_root());
	return statvfs(path, &mount) == 0 && (mount.f_flag & ST_RDONLY);
}

/* The kernel driver's own three conditions. */
static bool is_fully_privileged(void)
{
	return has_needed_capabilities() && namespace_inode("user") == FIRST_USER_NAMESPACE &&
	       !memory_cgroup_is_read_only();
}

/* Only root may look at process 1's namespaces, but anyone at its mounts. Each line there begins
 * with an ID that no mount of another namespace has. */
static bool shares_mounts_with_init(void)
{
	char ours[32], its[32];

	find_last_line(ours, sizeof(ours), "self/mountinfo", "");
	find_last_line(its, sizeof(its), "1/mountinfo", "");
	return ours[0] && strtoul(ours, NULL, 10) == strtoul(its, NULL, 10);
}

/* A container has a process 1 of its own, and a /dev that is not the kernel's list of all nodes. */
static bool is_in_container(void)
{
	char mount[512];

	find_last_line(mount, sizeof(mount), "self/mountinfo", " /dev ");
	return shares_mounts_with_init() && !strstr(mount, " - devtmpfs ");
}

bool ascend_would_reserve_devices(void)
{
	return namespace_inode("mnt") > LAST_INODE_OF_FIRST_MOUNT_NAMESPACE &&
	       !is_fully_privileged() && !is_in_container();
}
