/* AMD GPUs: the timestamp counter, through the render node. /dev/kfd would make a compute process.
 */
#include "drivers/common/discovery.h"
#include "drivers/common/system.h"

#include <amdgpu_drm.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct amdgpu {
	int fd;
};

static bool is_usable(const char *path)
{
	struct problem ignored;

	return node_check_access(path, R_OK | W_OK, &ignored) == 0;
}

static unsigned long property(const char *properties, const char *key)
{
	const char *at = strstr(properties, key);

	return at ? strtoul(at + strlen(key), NULL, 10) : 0;
}

/*
 * A partitioned GPU has more render nodes, and a container may be given only one of those. They all
 * read the same counter. Their parents are platform devices, so only KFD's topology ties them to
 * the GPU; it uses the PCI function's bits, or the top four, for the partition.
 */
static void find_partition_node(struct counter_address *address)
{
	glob_t files = find_paths("/sys/class/kfd/kfd/topology/nodes/*/properties");

	for (size_t i = 0; i < files.gl_pathc; i++) {
		char text[4096] = "", parent[32], pci_address[32], path[sizeof(address->path)];
		unsigned long location, minor;

		read_bytes(text, sizeof(text) - 1, "%s", files.gl_pathv[i]);
		location = property(text, "\nlocation_id ");
		minor = property(text, "\ndrm_render_minor ");
		SET_TEXT(pci_address, "%04lx:%02lx:%02lx.0", property(text, "\ndomain "),
			 location >> 8 & 0xff, location >> 3 & 0x1f);
		SET_TEXT(path, "%s/dev/dri/renderD%lu", device_root(), minor);
		read_link_name(parent, sizeof(parent), "%s/sys/class/drm/renderD%lu/device",
			       device_root(), minor);
		if (strstr(parent, "amdgpu_xcp") == parent &&
		    strcmp(pci_address, address->pci_address) == 0 && is_usable(path)) {
			SET_TEXT(address->path, "%s", path);
			break;
		}
	}
	globfree(&files);
}

/* Only sysfs is consulted, since opening a render node wakes its GPU. */
static int amdgpu_discover(const struct device_spec *spec, struct counter_address *found,
			   size_t *count, struct problem *problem)
{
	struct discovery discovery = { .found = found };
	glob_t nodes = find_paths("/sys/class/drm/renderD*");

	for (size_t i = 0; i < nodes.gl_pathc; i++) {
		const char *node = nodes.gl_pathv[i];
		struct counter_address address = { 0 };
		char driver[32];

		read_link_name(driver, sizeof(driver), "%s/device/driver", node);
		if (strcmp(driver, "amdgpu") != 0)
			continue;
		read_link_name(address.pci_address, sizeof(address.pci_address), "%s/device", node);
		SET_TEXT(address.identity, "%s", address.pci_address);
		SET_TEXT(address.path, "%s/dev/dri/%s", device_root(), basename(node));
		if (!is_usable(address.path))
			find_partition_node(&address);
		discovery_add_node(&discovery, &address, R_OK | W_OK);
	}
	globfree(&nodes);
	return discovery_finish(&discovery, "no render node belongs to amdgpu", count, problem);
}

static int query(int fd, uint32_t what, void *result, uint32_t size, struct problem *problem)
{
	struct drm_amdgpu_info request = {
		.return_pointer = (uintptr_t)result,
		.return_size = size,
		.query = what,
	};
	int r = node_ioctl(fd, DRM_IOCTL_AMDGPU_INFO, &request);

	return r < 0 ? problem_set(problem, r, "cannot query the GPU: %s", strerror(-r)) : 0;
}

/* Vendors' ioctl numbers overlap, so none of AMD's may go to a node that has changed hands. */
static int check_driver(int fd, const char *path, struct problem *problem)
{
	char name[16] = "";
	struct drm_version version = { .name = name, .name_len = sizeof(name) - 1 };

	if (node_ioctl(fd, DRM_IOCTL_VERSION, &version) < 0 || strcmp(name, "amdgpu") != 0)
		return problem_set(problem, -ENODEV, "%s does not belong to amdgpu", path);
	return 0;
}

static void warn_if_partitioned(const char *pci_address, struct counter_traits *traits)
{
	char mode[16];

	read_text(mode, sizeof(mode), "%s/sys/bus/pci/devices/%s/current_compute_partition",
		  device_root(), pci_address);
	if (mode[0] && strcmp(mode, "SPX") != 0)
		SET_TEXT(traits->warning,
			 "this GPU is partitioned (%s), and the kernel reads only the first "
			 "partition's counter; the others' may differ from it",
			 mode);
}

static int describe(int fd, const char *pci_address, struct counter_traits *traits,
		    struct problem *problem)
{
	struct drm_amdgpu_info_device device = { 0 };
	char serial[32];
	int r = query(fd, AMDGPU_INFO_DEV_INFO, &device, sizeof(device), problem);

	if (r < 0)
		return r;
	traits->nominal_hz = 1e3 * device.gpu_counter_freq;
	SET_TEXT(traits->model, "AMD GPU 1002:%04x", device.device_id);
	read_text(serial, sizeof(serial), "%s/sys/bus/pci/devices/%s/unique_id", device_root(),
		  pci_address);
	/* As ROCm writes it. Older and integrated GPUs have none. */
	if (serial[0])
		SET_TEXT(traits->uuid, "GPU-%s", serial);
	warn_if_kept_awake(pci_address, traits);
	warn_if_partitioned(pci_address, traits);
	return 0;
}

static int amdgpu_open(const struct device_spec *spec, const struct counter_address *address,
		       const struct counter_listener *listener, struct counter_traits *traits,
		       struct counter **out, struct problem *problem)
{
	struct counter_address now;
	struct amdgpu gpu;
	int r = discovery_locate(spec, address, &now, problem);

	if (r < 0)
		return r;
	gpu.fd = node_open(now.path, O_RDWR, problem);
	if (gpu.fd < 0)
		return gpu.fd;
	r = check_driver(gpu.fd, now.path, problem);
	if (r == 0)
		r = describe(gpu.fd, now.pci_address, traits, problem);
	if (r == 0)
		r = counter_from_state(&gpu, sizeof(gpu), out, problem);
	if (r < 0)
		close(gpu.fd);
	return r;
}

static int amdgpu_read(struct counter *counter, struct timesync_reading *out,
		       struct problem *problem)
{
	const struct amdgpu *gpu = (struct amdgpu *)counter;
	uint64_t ticks = 0;
	int r;

	out->before_ns = clock_ns(CLOCK_REALTIME);
	r = query(gpu->fd, AMDGPU_INFO_TIMESTAMP, &ticks, sizeof(ticks), problem);
	out->after_ns = clock_ns(CLOCK_REALTIME);
	if (r < 0)
		return r;
	/* What the registers of a PCI device read as once it has left the bus. */
	if (ticks == UINT64_MAX)
		return problem_set(problem, -EIO, "the GPU is lost or being reset");
	if (ticks == 0)
		return problem_set(problem, -EAGAIN,
				   "the counter reads as zero: the kernel has hardware access off");
	out->ticks = ticks;
	return 0;
}

static void amdgpu_close(struct counter *counter)
{
	close(((struct amdgpu *)counter)->fd);
	free(counter);
}

const struct counter_driver amdgpu_driver = {
	.name = "amdgpu",
	.summary = "AMD GPUs",
	.automatic = true,
	.discover = amdgpu_discover,
	.open = amdgpu_open,
	.read = amdgpu_read,
	.close = amdgpu_close,
};
