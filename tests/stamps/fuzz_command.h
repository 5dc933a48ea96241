/* Runs a whole command on the fuzzer's bytes, with the calibration file in $FUZZ_CALIBRATION. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The first byte picks stamp options, which follow @own_option, and the rest is the input. Aborts
 * if the command succeeds, @copies_all is true, and its output lacks a byte of the input. */
void fuzz_command(int (*command)(int argc, char **argv), const char *own_option, bool copies_all,
		  const uint8_t *data, size_t size);
