/* The resource manager (RM) of NVIDIA's kernel driver. It needs no CUDA context, GPU memory or
 * root. */
#pragma once

#include "drivers/common/driver.h"

#define RM_MAX_CARDS 32

struct rm_card {
	uint8_t valid, padding[3];
	uint32_t domain;
	uint8_t bus, slot, function, more_padding;
	uint16_t vendor_id, device_id;
	uint32_t gpu_id;
	uint32_t unused[9];
	uint32_t minor;
	uint32_t name[3];
};

struct rm_gpu {
	int control_fd;
	int gpu_fd;
	uint32_t client;
	uint32_t subdevice;
	uint8_t *user_page; /* NULL until it is mapped */
};

/* Lists the cards without starting or waking any. */
int rm_list_cards(struct rm_card cards[RM_MAX_CARDS], struct problem *problem);

/* @address has the GPU's ID as its number. Call rm_detach() afterwards, whatever the result. */
int rm_attach(struct rm_gpu *gpu, const struct counter_address *address, struct problem *problem);
void rm_detach(struct rm_gpu *gpu);

/* The driver's major version, or 0 for the oldest, which do not tell. */
unsigned long rm_version(const struct rm_gpu *gpu);
/* Leaves @text alone if the GPU does not tell. */
void rm_get_uuid(const struct rm_gpu *gpu, char *text, size_t size);
int rm_get_time(const struct rm_gpu *gpu, uint64_t *ns, struct problem *problem);

/* Maps, for reading, the registers that every CUDA program maps. GPUs before Volta have none. */
int rm_map_user_page(struct rm_gpu *gpu, const char *node_path, struct problem *problem);
