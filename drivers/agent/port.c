#include "port.h"

#include "drivers/common/system.h"

/* The C library's <termios.h> has only the standard rates. */
#include <asm/termbits.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/serial.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define DEFAULT_BAUD 115200

/* On POWER the plain structure has the rates. */
#ifndef TCGETS2
#define termios2 termios
#define TCGETS2 TCGETS
#define TCSETS2 TCSETS
#endif

static int open_socket(const char *path, struct problem *problem)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int fd, error;

	if (strlen(path) >= sizeof(address.sun_path))
		return problem_set(problem, -ENAMETOOLONG,
				   "a socket's path may have %zu bytes at most: move %s",
				   sizeof(address.sun_path) - 1, path);
	SET_TEXT(address.sun_path, "%s", path);
	fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0)
		return fd;
	error = errno;
	if (fd >= 0)
		close(fd);
	return problem_set(problem, -ENOTCONN, "cannot connect to %s: %s", path, strerror(error));
}

/* A USB adapter otherwise holds a short reply back for up to 16 ms. Not every port has the flag. */
static void ask_for_low_latency(int fd)
{
	struct serial_struct serial;

	if (ioctl(fd, TIOCGSERIAL, &serial) < 0)
		return;
	serial.flags |= (int)ASYNC_LOW_LATENCY;
	(void)ioctl(fd, TIOCSSERIAL, &serial);
}

static void make_raw(struct termios2 *settings, uint32_t baud)
{
	settings->c_iflag = settings->c_oflag = settings->c_lflag = 0;
	/* Without HUPCL, DTR stays up between a close and the next open. Many boards reset on it.
	 */
	settings->c_cflag = BOTHER | CS8 | CLOCAL | CREAD;
	settings->c_ispeed = settings->c_ospeed = baud;
	settings->c_cc[VMIN] = 1;
	settings->c_cc[VTIME] = 0;
}

static int configure_serial(int fd, const char *path, uint32_t baud, struct problem *problem)
{
	struct termios2 settings = { 0 };
	bool is_set = ioctl(fd, TCGETS2, &settings) == 0;

	make_raw(&settings, baud);
	/* A UART that cannot reach a rate keeps another, and the call need not say so. */
	is_set = is_set && ioctl(fd, TCSETS2, &settings) == 0 && ioctl(fd, TCGETS2, &settings) == 0;
	if (!is_set || llabs((long long)settings.c_ospeed - baud) * 100 >
			       (long long)baud * BAUD_TOLERANCE_PERCENT)
		return problem_set(
			problem, -EINVAL,
			"%s cannot run at %u baud: give the board a rate that it can reach", path,
			baud);
	ask_for_low_latency(fd);
	return 0;
}

/* A character device that is no terminal, such as an rpmsg endpoint, has nothing to set. */
static int prepare_device(struct agent_port *port, const char *path, struct problem *problem)
{
	/* Two readers would each get some of the bytes. */
	if (flock(port->fd, LOCK_EX | LOCK_NB) < 0)
		return problem_set(problem, -EBUSY,
				   "another program has locked %s: close it, and read the board's "
				   "text from the log file",
				   path);
	port->is_terminal = isatty(port->fd);
	if (!port->is_terminal)
		return 0;
	port->baud = port->baud ?: DEFAULT_BAUD;
	return configure_serial(port->fd, path, port->baud, problem);
}

int agent_port_open(struct agent_port *port, const struct device_spec *spec,
		    struct problem *problem)
{
	const char *path = spec_text(spec, "path", "");
	struct stat node;
	bool exists = stat(path, &node) == 0;
	int r;

	*port = (struct agent_port){ .is_socket = exists && S_ISSOCK(node.st_mode),
				     .baud = (uint32_t)spec_integer(spec, "baud", 0) };
	if (exists && !port->is_socket && !S_ISCHR(node.st_mode))
		return problem_set(problem, -ENOTTY,
				   "%s is neither a character device nor a socket", path);
	port->fd = port->is_socket ? open_socket(path, problem) :
				     node_open(path, O_RDWR | O_NOCTTY | O_NONBLOCK, problem);
	if (port->fd < 0 || port->is_socket)
		return MIN(port->fd, 0);
	r = prepare_device(port, path, problem);
	if (r < 0)
		close(port->fd);
	return r;
}

/* close() waits up to 30 s for unsent bytes, which a halted board's USB port never takes. */
void agent_port_close(struct agent_port *port)
{
	if (port->is_terminal)
		(void)ioctl(port->fd, TCFLSH, TCOFLUSH);
	close(port->fd);
}
