/*
 * libvulkan.so.1, for what lavapipe cannot show: a 36-bit counter with rubbish above it, a period
 * other than 1, PCI addresses, and a lost device. A model's variant is the suffix of its extension.
 */
#include "model.h"

#include <vulkan/vulkan_core.h>

#define FIRST_NODE 128
#define NODE_COUNT 8
#define VALID_BITS 36

struct VkPhysicalDevice_T {
	struct model model;
	unsigned int node;
};

struct VkInstance_T {
	struct VkPhysicalDevice_T gpus[NODE_COUNT];
	uint32_t count;
};

struct VkDevice_T {
	int fd;
	char function[64];
};

VkResult vkCreateInstance(const VkInstanceCreateInfo *info, const VkAllocationCallbacks *allocator,
			  VkInstance *out)
{
	VkInstance instance = calloc(1, sizeof(*instance));

	REQUIRE(instance && info->pApplicationInfo->apiVersion >= VK_API_VERSION_1_1);
	(void)fprintf(stderr, "stand-in: every GPU was woken\n");
	for (unsigned int node = FIRST_NODE; node < FIRST_NODE + NODE_COUNT; node++)
		if (model_load("dri/renderD", node, &instance->gpus[instance->count].model))
			instance->gpus[instance->count++].node = node;
	*out = instance;
	return VK_SUCCESS;
}

void vkDestroyInstance(VkInstance instance, const VkAllocationCallbacks *allocator)
{
	free(instance);
}

VkResult vkEnumeratePhysicalDevices(VkInstance instance, uint32_t *count, VkPhysicalDevice *gpus)
{
	REQUIRE(*count >= instance->count);
	for (*count = 0; *count < instance->count; ++*count)
		gpus[*count] = &instance->gpus[*count];
	return VK_SUCCESS;
}

VkResult vkEnumerateDeviceExtensionProperties(VkPhysicalDevice gpu, const char *layer,
					      uint32_t *count, VkExtensionProperties *list)
{
	if (list) {
		REQUIRE(*count >= 2);
		SET_TEXT(list[0].extensionName, "VK_EXT_pci_bus_info");
		SET_TEXT(list[1].extensionName, "VK_%s_calibrated_timestamps", gpu->model.variant);
	}
	*count = 2;
	return VK_SUCCESS;
}

void vkGetPhysicalDeviceProperties2(VkPhysicalDevice gpu, VkPhysicalDeviceProperties2 *all)
{
	SET_TEXT(all->properties.deviceName, "Stand-in GPU");
	all->properties.limits.timestampPeriod = (float)(1e9 / (double)gpu->model.hz);
	for (VkBaseOutStructure *next = all->pNext; next; next = next->pNext) {
		if (next->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES)
			memset(((VkPhysicalDeviceIDProperties *)next)->deviceUUID,
			       (int)gpu->model.bus, VK_UUID_SIZE);
		if (next->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT)
			((VkPhysicalDevicePCIBusInfoPropertiesEXT *)next)->pciBus =
				(uint32_t)gpu->model.bus;
	}
}

void vkGetPhysicalDeviceQueueFamilyProperties(VkPhysicalDevice gpu, uint32_t *count,
					      VkQueueFamilyProperties *families)
{
	static const VkQueueFamilyProperties all[] = {
		{ .queueFlags = VK_QUEUE_GRAPHICS_BIT, .timestampValidBits = 64 },
		{ .queueFlags = VK_QUEUE_COMPUTE_BIT, .timestampValidBits = VALID_BITS },
		{ .queueFlags = VK_QUEUE_COMPUTE_BIT, .timestampValidBits = 0 },
		/* An H200's video queue. */
		{ .queueFlags = 0x2c, .timestampValidBits = 32 },
	};

	REQUIRE(*count >= ARRAY_SIZE(all));
	memcpy(families, all, sizeof(all));
	*count = ARRAY_SIZE(all);
}

VkResult vkCreateDevice(VkPhysicalDevice gpu, const VkDeviceCreateInfo *info,
			const VkAllocationCallbacks *allocator, VkDevice *out)
{
	REQUIRE(info->queueCreateInfoCount == 1 && info->enabledExtensionCount == 1);
	REQUIRE(strstr(info->ppEnabledExtensionNames[0], gpu->model.variant));
	if (is(gpu->model.fault, "lost"))
		return VK_ERROR_DEVICE_LOST;
	*out = calloc(1, sizeof(**out));
	REQUIRE(*out);
	(*out)->fd = model_open("dri/renderD", gpu->node, O_RDWR);
	SET_TEXT((*out)->function, "vkGetCalibratedTimestamps%s", gpu->model.variant);
	return VK_SUCCESS;
}

void vkDestroyDevice(VkDevice device, const VkAllocationCallbacks *allocator)
{
	close(device->fd);
	free(device);
}

static VkResult get_timestamps(VkDevice device, uint32_t count,
			       const VkCalibratedTimestampInfoEXT *info, uint64_t *stamps,
			       uint64_t *deviation_ns)
{
	struct model model;

	REQUIRE(count == 1 && info->sType == 1000184000 && !info->pNext && info->timeDomain == 0);
	if (!model_read(device->fd, &model) || model.fault[0])
		return VK_ERROR_DEVICE_LOST;
	stamps[0] = model_ticks(&model) | ~counter_mask(VALID_BITS);
	*deviation_ns = 1;
	return VK_SUCCESS;
}

PFN_vkVoidFunction vkGetDeviceProcAddr(VkDevice device, const char *name)
{
	return is(name, device->function) ? (PFN_vkVoidFunction)get_timestamps : NULL;
}

static VkResult list_domains(VkPhysicalDevice gpu, uint32_t *count, VkTimeDomainEXT *domains)
{
	REQUIRE(*count >= 2);
	domains[0] = VK_TIME_DOMAIN_CLOCK_MONOTONIC_EXT;
	domains[1] = VK_TIME_DOMAIN_DEVICE_EXT;
	*count = is(gpu->model.fault, "host-only") ? 1 : 2;
	return VK_SUCCESS;
}

PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char *name)
{
	REQUIRE(instance && (is(name, "vkGetPhysicalDeviceCalibrateableTimeDomainsEXT") ||
			     is(name, "vkGetPhysicalDeviceCalibrateableTimeDomainsKHR")));
	return (PFN_vkVoidFunction)list_domains;
}
