/* Any GPU with Vulkan's calibrated timestamps: the counter that vkCmdWriteTimestamp() records. */
#include "drivers/common/discovery.h"
#include "drivers/common/system.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#define MAX_QUEUE_FAMILIES 32
#define MAX_TIME_DOMAINS 16

#define LOADER_FUNCTIONS(X)                         \
	X(vkCreateInstance)                         \
	X(vkDestroyInstance)                        \
	X(vkEnumeratePhysicalDevices)               \
	X(vkEnumerateDeviceExtensionProperties)     \
	X(vkGetPhysicalDeviceProperties2)           \
	X(vkGetPhysicalDeviceQueueFamilyProperties) \
	X(vkCreateDevice)                           \
	X(vkDestroyDevice)                          \
	X(vkGetInstanceProcAddr)                    \
	X(vkGetDeviceProcAddr)

struct vulkan {
#define MEMBER(name) PFN_##name name;
	LOADER_FUNCTIONS(MEMBER)
	PFN_vkGetCalibratedTimestampsEXT get_timestamps;
	VkInstance instance;
	VkDevice device;
	uint64_t mask;
	uint32_t gpu_count;
	VkPhysicalDevice gpus[DRIVER_MAX_COUNTERS];
};

/* KHR is EXT promoted, with the same structures and numbers. */
static const struct extension {
	const char *name;
	const char *function;
	const char *domains_function;
} extensions[] = {
	{ "VK_KHR_calibrated_timestamps", "vkGetCalibratedTimestampsKHR",
	  "vkGetPhysicalDeviceCalibrateableTimeDomainsKHR" },
	{ "VK_EXT_calibrated_timestamps", "vkGetCalibratedTimestampsEXT",
	  "vkGetPhysicalDeviceCalibrateableTimeDomainsEXT" },
};

struct gpu {
	VkPhysicalDevice handle;
	VkPhysicalDeviceProperties properties;
	struct counter_address address;
	const struct extension *extension; /* NULL if neither gives its counter */
	uint32_t bits; /* 0 if no graphics or compute queue writes timestamps */
};

static int vulkan_problem(VkResult result, const char *action, struct problem *problem)
{
	if (result == VK_ERROR_DEVICE_LOST)
		return problem_set(problem, -ENODEV, "cannot %s: the device is lost", action);
	if (result == VK_ERROR_INCOMPATIBLE_DRIVER)
		return problem_set(problem, -ENODEV, "no Vulkan 1.1 driver is installed");
	return problem_set(problem, -EIO, "cannot %s: Vulkan error %d", action, result);
}

static void stop(struct vulkan *vulkan)
{
	if (vulkan->device)
		vulkan->vkDestroyDevice(vulkan->device, NULL);
	if (vulkan->instance)
		vulkan->vkDestroyInstance(vulkan->instance, NULL);
}

/* Call stop() afterwards, whatever the result. */
static int start(struct vulkan *vulkan, struct problem *problem)
{
#define SYMBOL(name) { #name, offsetof(struct vulkan, name), false },
	static const struct library_symbol symbols[] = { LOADER_FUNCTIONS(SYMBOL) };
	const VkApplicationInfo application = {
		.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
		.pApplicationName = "timesync",
		.apiVersion = VK_API_VERSION_1_1,
	};
	const VkInstanceCreateInfo info = {
		.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
		.pApplicationInfo = &application,
	};
	int r = library_load("libvulkan.so.1", symbols, ARRAY_SIZE(symbols), vulkan, problem);
	VkInstance instance;
	VkResult result;

	if (r < 0)
		return r;
	result = vulkan->vkCreateInstance(&info, NULL, &instance);
	if (result < 0)
		return vulkan_problem(result, "start Vulkan", problem);
	vulkan->instance = instance;
	vulkan->gpu_count = ARRAY_SIZE(vulkan->gpus);
	result = vulkan->vkEnumeratePhysicalDevices(instance, &vulkan->gpu_count, vulkan->gpus);
	return result < 0 ? vulkan_problem(result, "list the Vulkan devices", problem) : 0;
}

static bool has_extension(const struct vulkan *vulkan, VkPhysicalDevice handle, const char *name)
{
	VkExtensionProperties *list;
	uint32_t count = 0;
	bool found = false;

	vulkan->vkEnumerateDeviceExtensionProperties(handle, NULL, &count, NULL);
	list = calloc(count + 1, sizeof(*list));
	if (list && vulkan->vkEnumerateDeviceExtensionProperties(handle, NULL, &count, list) >= 0)
		for (uint32_t i = 0; i < count && !found; i++)
			found = strcmp(list[i].extensionName, name) == 0;
	free(list);
	return found;
}

/* A driver may have the extension for host clocks alone, and then must not be asked for more. */
static bool has_device_domain(const struct vulkan *vulkan, VkPhysicalDevice handle,
			      const struct extension *extension)
{
	const PFN_vkGetPhysicalDeviceCalibrateableTimeDomainsEXT list =
		(PFN_vkGetPhysicalDeviceCalibrateableTimeDomainsEXT)vulkan->vkGetInstanceProcAddr(
			vulkan->instance, extension->domains_function);
	VkTimeDomainEXT domains[MAX_TIME_DOMAINS];
	uint32_t count = MAX_TIME_DOMAINS;

	if (!list || list(handle, &count, domains) < 0)
		return false;
	for (uint32_t i = 0; i < count; i++)
		if (domains[i] == VK_TIME_DOMAIN_DEVICE_EXT)
			return true;
	return false;
}

/* The width that the stamps of graphics and compute queues have in common. An NVIDIA video queue
 * has 32 bits, which would make everyone's counter wrap every 4 s. */
static uint32_t valid_bits(const struct vulkan *vulkan, VkPhysicalDevice handle)
{
	VkQueueFamilyProperties families[MAX_QUEUE_FAMILIES];
	uint32_t count = MAX_QUEUE_FAMILIES;
	uint32_t bits = 0;

	vulkan->vkGetPhysicalDeviceQueueFamilyProperties(handle, &count, families);
	for (uint32_t i = 0; i < count; i++)
		if (families[i].queueFlags & (VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT) &&
		    families[i].timestampValidBits &&
		    (!bits || families[i].timestampValidBits < bits))
			bits = MIN(families[i].timestampValidBits, 64);
	return bits;
}

static void format_uuid(const uint8_t bytes[VK_UUID_SIZE], char *text)
{
	for (unsigned int i = 0; i < VK_UUID_SIZE; i++)
		text += sprintf(text, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "",
				bytes[i]);
}

static struct gpu inspect(const struct vulkan *vulkan, VkPhysicalDevice handle)
{
	VkPhysicalDevicePCIBusInfoPropertiesEXT pci = {
		.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT,
	};
	VkPhysicalDeviceIDProperties id = {
		.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES,
		.pNext = has_extension(vulkan, handle, "VK_EXT_pci_bus_info") ? &pci : NULL,
	};
	VkPhysicalDeviceProperties2 all = {
		.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
		.pNext = &id,
	};
	struct gpu gpu = { .handle = handle, .bits = valid_bits(vulkan, handle) };

	vulkan->vkGetPhysicalDeviceProperties2(handle, &all);
	gpu.properties = all.properties;
	format_uuid(id.deviceUUID, gpu.address.identity);
	if (id.pNext)
		SET_TEXT(gpu.address.pci_address, "%04x:%02x:%02x.%x", pci.pciDomain, pci.pciBus,
			 pci.pciDevice, pci.pciFunction);
	for (size_t i = 0; i < ARRAY_SIZE(extensions) && !gpu.extension; i++)
		if (has_extension(vulkan, handle, extensions[i].name) &&
		    has_device_domain(vulkan, handle, &extensions[i]))
			gpu.extension = &extensions[i];
	return gpu;
}

static bool is_usable(const struct gpu *gpu)
{
	return gpu->extension && gpu->bits && gpu->properties.limits.timestampPeriod > 0;
}

static void enumerate(struct discovery *discovery)
{
	struct vulkan vulkan = { 0 };
	const int r = start(&vulkan, &discovery->problem);

	discovery->error = r;
	for (uint32_t i = 0; r == 0 && i < vulkan.gpu_count; i++) {
		const struct gpu gpu = inspect(&vulkan, vulkan.gpus[i]);

		if (is_usable(&gpu))
			discovery_add(discovery, &gpu.address);
		else
			discovery->error = problem_set(&discovery->problem, -ENOTSUP,
						       "%s has no calibrated timestamps",
						       gpu.properties.deviceName);
	}
	stop(&vulkan);
}

/* Changes when a GPU comes or goes, since each new node is a new inode. */
static uint64_t render_node_fingerprint(void)
{
	glob_t nodes = find_paths("/dev/dri/renderD*");
	uint64_t fingerprint = 0;
	struct stat node;

	for (size_t i = 0; i < nodes.gl_pathc; i++)
		if (stat(nodes.gl_pathv[i], &node) == 0)
			fingerprint = 31 * fingerprint + node.st_ino;
	globfree(&nodes);
	return fingerprint;
}

/* Enumerating loads every Vulkan driver and wakes every GPU, so the list is kept while it holds. */
static int vulkan_discover(const struct device_spec *spec, struct counter_address *found,
			   size_t *count, struct problem *problem)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static struct counter_address addresses[DRIVER_MAX_COUNTERS];
	static struct discovery known;
	static uint64_t known_fingerprint;
	const uint64_t fingerprint = render_node_fingerprint();
	int r;

	pthread_mutex_lock(&lock);
	if ((known.count == 0 && known.error != -ENOTSUP) || fingerprint != known_fingerprint) {
		known = (struct discovery){ .found = addresses };
		known_fingerprint = fingerprint;
		enumerate(&known);
	}
	memcpy(found, addresses, known.count * sizeof(*found));
	r = discovery_finish(&known, "Vulkan lists no device", count, problem);
	pthread_mutex_unlock(&lock);
	return r;
}

static int create_device(struct vulkan *vulkan, const struct gpu *gpu, struct problem *problem)
{
	/* Vulkan wants a queue, though nothing is ever submitted. */
	const VkDeviceQueueCreateInfo queue = {
		.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
		.queueCount = 1,
		.pQueuePriorities = &(float){ 0 },
	};
	const VkDeviceCreateInfo info = {
		.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
		.queueCreateInfoCount = 1,
		.pQueueCreateInfos = &queue,
		.enabledExtensionCount = 1,
		.ppEnabledExtensionNames = &gpu->extension->name,
	};
	VkDevice device;
	VkResult result = vulkan->vkCreateDevice(gpu->handle, &info, NULL, &device);

	if (result < 0)
		return vulkan_problem(result, "create the device", problem);
	vulkan->device = device;
	vulkan->mask = counter_mask(gpu->bits);
	vulkan->get_timestamps = (PFN_vkGetCalibratedTimestampsEXT)vulkan->vkGetDeviceProcAddr(
		device, gpu->extension->function);
	if (!vulkan->get_timestamps)
		return problem_set(problem, -ENOTSUP, "the driver lacks %s",
				   gpu->extension->function);
	return 0;
}

static int attach(struct vulkan *vulkan, const char *identity, struct counter_traits *traits,
		  struct problem *problem)
{
	for (uint32_t i = 0; i < vulkan->gpu_count; i++) {
		const struct gpu gpu = inspect(vulkan, vulkan->gpus[i]);

		if (!is_usable(&gpu) || strcmp(gpu.address.identity, identity) != 0)
			continue;
		SET_TEXT(traits->model, "%s", gpu.properties.deviceName);
		SET_TEXT(traits->detail, "read by %s", gpu.extension->name);
		traits->nominal_hz = 1e9 / (double)gpu.properties.limits.timestampPeriod;
		traits->bits = gpu.bits;
		warn_if_kept_awake(gpu.address.pci_address, traits);
		return create_device(vulkan, &gpu, problem);
	}
	return problem_set(problem, -ENODEV, "%s is no longer there", identity);
}

static int vulkan_open(const struct device_spec *spec, const struct counter_address *address,
		       const struct counter_listener *listener, struct counter_traits *traits,
		       struct counter **out, struct problem *problem)
{
	struct vulkan vulkan = { 0 };
	struct counter_address now;
	/* This spares the other GPUs an enumeration each period while this one is away. */
	int r = discovery_locate(spec, address, &now, problem);

	if (r == 0)
		r = start(&vulkan, problem);
	if (r == 0)
		r = attach(&vulkan, now.identity, traits, problem);
	if (r == 0)
		r = counter_from_state(&vulkan, sizeof(vulkan), out, problem);
	if (r < 0)
		stop(&vulkan);
	return r;
}

static int vulkan_read(struct counter *counter, struct timesync_reading *out,
		       struct problem *problem)
{
	static const VkCalibratedTimestampInfoEXT domain = {
		.sType = VK_STRUCTURE_TYPE_CALIBRATED_TIMESTAMP_INFO_EXT,
		.timeDomain = VK_TIME_DOMAIN_DEVICE_EXT,
	};
	const struct vulkan *vulkan = (struct vulkan *)counter;
	uint64_t ticks = 0, deviation_ns;
	VkResult result;

	out->before_ns = clock_ns(CLOCK_REALTIME);
	result = vulkan->get_timestamps(vulkan->device, 1, &domain, &ticks, &deviation_ns);
	out->after_ns = clock_ns(CLOCK_REALTIME);
	if (result != VK_SUCCESS)
		return vulkan_problem(result, "read the timestamp", problem);
	out->ticks = ticks & vulkan->mask;
	return 0;
}

static void vulkan_close(struct counter *counter)
{
	stop((struct vulkan *)counter);
	free(counter);
}

const struct counter_driver vulkan_driver = {
	.name = "vulkan",
	.summary = "GPUs with Vulkan calibrated timestamps",
	.discover = vulkan_discover,
	.open = vulkan_open,
	.read = vulkan_read,
	.close = vulkan_close,
};
