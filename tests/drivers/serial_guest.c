/* Process 1 of a QEMU guest whose second 16550 UART leads to a board: Linux's own serial driver. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "guest_init.h"
#include "drivers/common/driver.h"

#define PORT "/dev/ttyS1"
#define PATIENCE_READS 200

static struct device_spec spec;
static struct problem problem;
static struct counter *counter;

static int open_counter(void)
{
	static const struct counter_listener listener;
	struct counter_traits traits = { 0 };

	return spec.driver->open(&spec, NULL, &listener, &traits, &counter, &problem);
}

static int open_at(const char *baud)
{
	REQUIRE(spec_parse("agent:path=" PORT, &spec, &problem) == 0);
	REQUIRE(spec_add_option(&spec, "baud", baud, &problem) == 0);
	return open_counter();
}

static uint64_t read_ticks(void)
{
	struct timesync_reading reading;
	int r, tries = 0;

	while ((r = spec.driver->read(counter, &reading, &problem)) < 0) {
		REQUIRE(++tries < PATIENCE_READS && (r == -EAGAIN || r == -ECONNRESET));
		if (r == -ECONNRESET) {
			spec.driver->close(counter);
			REQUIRE(open_counter() == 0);
		}
	}
	return reading.ticks;
}

/* Opening the port to ask would raise it. */
static bool dtr_is_up(void)
{
	FILE *ports = fopen("/proc/tty/driver/serial", "re");
	char line[256] = "";

	REQUIRE(ports);
	while (strncmp(line, "1:", 2) != 0)
		REQUIRE(fgets(line, sizeof(line), ports));
	(void)fclose(ports);
	return strstr(line, "DTR");
}

static int unsent_bytes(int fd)
{
	int count = 0;

	REQUIRE(ioctl(fd, TIOCOUTQ, &count) == 0);
	return count;
}

static void check_close_with_a_stalled_line(void)
{
	const int fd = open(PORT, O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
	struct timesync_reading reading;

	REQUIRE(fd >= 0 && tcflow(fd, TCOOFF) == 0);
	REQUIRE(spec.driver->read(counter, &reading, &problem) == -EAGAIN && unsent_bytes(fd) > 0);
	spec.driver->close(counter);
	REQUIRE(unsent_bytes(fd) == 0);
}

/* A virtio port is a character device and no terminal, as an rpmsg endpoint is. */
static void check_plain_character_device(void)
{
	char name[] = "/0.ko";
	uint64_t first_ticks;

	for (int fd; (fd = open(name, O_RDONLY | O_CLOEXEC)) >= 0; name[1]++)
		REQUIRE(syscall(SYS_finit_module, fd, "", 0) == 0);
	REQUIRE(spec_parse("agent:path=/dev/vport0p1", &spec, &problem) == 0);
	for (int tries = 0; open_counter() < 0; usleep(100000))
		REQUIRE(++tries < PATIENCE_READS);
	REQUIRE(!isatty(spec.driver->descriptor(counter)));
	first_ticks = read_ticks();
	REQUIRE(read_ticks() > first_ticks);
}

int main(void)
{
	uint64_t first_ticks;

	become_init();
	REQUIRE(!dtr_is_up());
	REQUIRE(open_at("115200") == 0);
	first_ticks = read_ticks();
	spec.driver->close(counter);
	REQUIRE(dtr_is_up());

	REQUIRE(open_at("921600") == -EINVAL && strstr(problem.text, "cannot run at 921600"));
	REQUIRE(open_at("28800") == 0);
	REQUIRE(read_ticks() > first_ticks);
	check_close_with_a_stalled_line();
	check_plain_character_device();
	puts("PASSED");
	power_off();
}
