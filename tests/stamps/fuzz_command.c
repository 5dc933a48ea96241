#include "fuzz_command.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/store/store_file.h"
#include "lib/base/util.h"

#define GZIP_FIRST_BYTE 0x1f

/* Keeps SQLite out of the fuzzer. */
int store_file_open(const char *path, struct timesync **out)
{
	return -ENOEXEC;
}

static bool output_holds(const uint8_t *text, size_t length)
{
	uint8_t block[4096];
	size_t found = 0;
	ssize_t got;

	lseek(STDOUT_FILENO, 0, SEEK_SET);
	while ((got = read(STDOUT_FILENO, block, sizeof(block))) > 0) {
		for (ssize_t i = 0; i < got && found < length; i++)
			found += block[i] == text[found];
	}
	return found == length;
}

static void replace_with_memory(int target, const uint8_t *data, size_t size)
{
	int fd = memfd_create("text", 0);

	if (fd < 0 || pwrite(fd, data, size, 0) != (ssize_t)size || dup2(fd, target) < 0)
		abort();
	close(fd);
}

void fuzz_command(int (*command)(int argc, char **argv), const char *own_option, bool copies_all,
		  const uint8_t *data, size_t size)
{
	static const char *const places[] = {
		"--order=any",	  "--near=@1800000002", "--epoch=2",
		"--order=stream", "--format=iso",	"--predicted"
	};
	static const char *const forms[][3] = {
		{ NULL },
		{ "--unit=s" },
		{ "--unit=ms", "--step=10" },
		{ "--hex" },
		{ "--bits=22" },
		{ "--unit=ms", "--wrap=3000", "--offset=-7" },
		{ "--unit=ns", "--bits=23", "--step=1e9" },
		{ "--unit=us", "--offset=1e15" },
	};
	const char *argv[10] = { "fuzz", "--file", getenv("FUZZ_CALIBRATION"), own_option };
	int argc = 4;

	if (size < 2)
		return;
	argv[argc++] = places[data[0] / ARRAY_SIZE(forms) % ARRAY_SIZE(places)];
	for (size_t i = 0; i < ARRAY_SIZE(*forms) && forms[data[0] % ARRAY_SIZE(forms)][i]; i++)
		argv[argc++] = forms[data[0] % ARRAY_SIZE(forms)][i];
	replace_with_memory(STDIN_FILENO, data + 1, size - 1);
	replace_with_memory(STDOUT_FILENO, data, 0);
	if (command(argc, (char **)argv) == 0 && copies_all && data[1] != GZIP_FIRST_BYTE &&
	    !output_holds(data + 1, size - 1))
		abort();
}
