/* Two small kernels on an NVIDIA GPU. Any failure ends the program with a message. */
#pragma once

#include <timesync.h>

struct stamp {
	/* %globaltimer as the kernel began, between its launch and its completion. */
	struct timesync_reading launch;
	/* %globaltimer as the running kernel saw a word that the host had written, between that
	 * write and the arrival of the answer. This bracket is several times narrower. */
	struct timesync_reading echo;
};

int64_t now_ns(void);
/* @r is what a call of libtimesync gave. */
void check(int r, const char *action);
double parse_number(const char *text, double least, double most);

/* Connects to the daemon too, and gives the GPU's counter there. */
struct timesync_device *gpu_open(int ordinal, struct timesync **ts);
struct stamp gpu_stamp(void);
/* Runs arithmetic on the whole GPU, and returns the kernels completed a second. */
double gpu_work(int64_t duration_ns);
size_t gpu_free_bytes(void);
