/* Any bytes as a log for `annotate`. */
#include <string.h>

#include "cli/commands.h"
#include "fuzz_command.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char note[] = "--- timesync: ";

	fuzz_command(annotate_main,
		     size % 4 ? "--bounds" : "--pattern=\\b[a-z]+=(0x\\w+|[0-9:.,]*)",
		     !memmem(data, size, note, strlen(note)), data, size);
	return 0;
}
