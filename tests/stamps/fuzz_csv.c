/* Any bytes as a table for `convert --csv`. */
#include "cli/commands.h"
#include "fuzz_command.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_command(convert_main, "--column=t", true, data, size);
	return 0;
}
