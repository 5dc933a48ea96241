#pragma once

#include "model.h"

/* Lets the calling thread map @fd once, to see the timer of the GPU that @gpu_fd holds open. */
void nvidia_page_allow(int fd, int gpu_fd);
