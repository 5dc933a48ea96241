#include "mmio_mapping.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "drivers/common/system.h"

/* Where a file's registers are. */
struct region {
	uint64_t file_offset; /* what mmap() takes for its first page */
	uint64_t lead; /* the bytes of that page that belong to something else */
	uint64_t size;
	bool maps_from_start;
};

static uint64_t page_size(void)
{
	return (uint64_t)sysconf(_SC_PAGESIZE);
}

static uint64_t read_uio_number(const char *node, uint64_t region, const char *name)
{
	char text[32];

	read_text(text, sizeof(text), "%s/maps/map%" PRIu64 "/%s", node, region, name);
	return strtoull(text, NULL, 0);
}

/* UIO takes the region's number in place of an offset. */
static void locate_in_node(dev_t number, uint64_t index, struct region *region,
			   struct mmio_mapping *mapping)
{
	char node[TIMESYNC_TEXT_SIZE], subsystem[16];
	uint64_t lead, size;

	SET_TEXT(node, "%s/sys/dev/char/%u:%u", device_root(), major(number), minor(number));
	SET_TEXT(mapping->sysfs_device, "%s/device", node);
	read_link_name(subsystem, sizeof(subsystem), "%s/subsystem", node);
	if (strcmp(subsystem, "uio") != 0)
		return;
	lead = read_uio_number(node, index, "offset");
	size = read_uio_number(node, index, "size");
	*region = (struct region){ index * page_size(), lead, size > lead ? size - lead : 0, true };
}

/* A PCI BAR that is smaller than a page may begin anywhere in one. The file beside it has a line
 * for each BAR, which begins with its address. */
static void locate_in_file(const char *path, struct region *region, struct mmio_mapping *mapping)
{
	static const char prefix[] = "resource";
	const char *name = basename(path);
	char table[1024] = "", *line = table;

	if (strncmp(name, prefix, strlen(prefix)) != 0)
		return;
	SET_TEXT(mapping->sysfs_device, "%.*s", (int)MAX(name - path - 1, 0), path);
	read_bytes(table, sizeof(table) - 1, "%s/resource", mapping->sysfs_device);
	for (unsigned long bar = strtoul(name + strlen(prefix), NULL, 10); bar && line; bar--)
		strsep(&line, "\n");
	region->lead = line ? strtoull(line, NULL, 16) % page_size() : 0;
}

static int map_region(int fd, const struct region *region, uint64_t offset, uint64_t end,
		      struct mmio_mapping *out)
{
	const uint64_t first = region->lead + offset;
	const uint64_t skipped = region->maps_from_start ? 0 : first - first % page_size();

	out->length = (size_t)(region->lead + end - skipped);
	out->pages = mmap(NULL, out->length, PROT_READ, MAP_SHARED, fd,
			  (off_t)(region->file_offset + skipped));
	if (out->pages == MAP_FAILED)
		return -errno;
	out->first = (uint8_t *)out->pages + (first - skipped);
	return 0;
}

static uint64_t inode_of(const char *path)
{
	struct stat file;

	return stat(path, &file) == 0 ? file.st_ino : 0;
}

int mmio_check_device(const struct mmio_mapping *mapping, struct problem *problem)
{
	if (!mapping->sysfs_inode)
		return 0;
	if (inode_of(mapping->sysfs_device) != mapping->sysfs_inode)
		return problem_set(problem, -ENODEV, "%s was removed", mapping->sysfs_device);
	return check_awake(mapping->sysfs_device, problem);
}

int mmio_map(const char *path, uint64_t index, uint64_t offset, uint64_t end,
	     struct mmio_mapping *out, struct problem *problem)
{
	/* O_SYNC makes /dev/mem uncached. */
	const int fd = node_open(path, O_RDONLY | O_SYNC | O_NONBLOCK | O_NOCTTY, problem);
	struct region region = { .size = UINT64_MAX };
	char real_path[PATH_MAX];
	struct stat file = { 0 };
	int r;

	if (fd < 0)
		return fd;
	*out = (struct mmio_mapping){ 0 };
	if (fstat(fd, &file) == 0 && S_ISREG(file.st_mode)) {
		region.size = (uint64_t)file.st_size;
		locate_in_file(realpath(path, real_path) ? real_path : path, &region, out);
	} else if (S_ISCHR(file.st_mode)) {
		locate_in_node(file.st_rdev, index, &region, out);
	}
	out->sysfs_inode = inode_of(out->sysfs_device);
	if (index && !region.maps_from_start)
		r = problem_set(problem, -EINVAL, "map is for UIO devices, and %s is none", path);
	else if (end > region.size)
		r = problem_set(problem, -EINVAL,
				"the counter ends at %#" PRIx64 ", but %s has only %#" PRIx64
				" bytes",
				end, path, region.size);
	else if ((r = map_region(fd, &region, offset, end, out)) < 0)
		problem_set(problem, r, "cannot map %s at %#" PRIx64 ": %s", path, offset,
			    strerror(-r));
	close(fd);
	return r;
}

void mmio_unmap(struct mmio_mapping *mapping)
{
	munmap(mapping->pages, mapping->length);
}
