#include "port.h"

#include "drivers/common/system.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/serial.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <termios.h>
#include <unistd.h>

#define DEFAULT_BAUD 115200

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

/* A UART that cannot reach a rate keeps another, and tcsetattr() need not say so. */
static bool apply_settings(int fd, const struct termios *wanted)
{
	struct termios actual;

	return tcsetattr(fd, TCSANOW, wanted) == 0 && tcgetattr(fd, &actual) == 0 &&
	       cfgetospeed(&actual) == cfgetospeed(wanted);
}

static int configure_serial(int fd, const char *path, uint32_t baud, struct problem *problem)
{
	struct termios settings;

	if (tcgetattr(fd, &settings) < 0)
		return problem_set(problem, -ENOTTY, "%s is neither a serial port nor a socket",
				   path);
	/* Two readers would each get some of the bytes. */
	if (flock(fd, LOCK_EX | LOCK_NB) < 0)
		return problem_set(problem, -EBUSY,
				   "another program has locked %s: close it, and read the board's "
				   "text from the log file",
				   path);

	cfmakeraw(&settings);
	settings.c_iflag &= ~(tcflag_t)(IXOFF | IXANY | INPCK);
	/* Without HUPCL, DTR stays up between a close and the next open. Many boards reset on it.
	 */
	settings.c_cflag &= ~(tcflag_t)(HUPCL | CSTOPB | CRTSCTS);
	settings.c_cflag |= CLOCAL | CREAD;
	if (cfsetspeed(&settings, baud) < 0 || !apply_settings(fd, &settings))
		return problem_set(problem, -EINVAL,
				   "%s cannot run at %u baud: use a standard rate, such as 115200",
				   path, baud);
	ask_for_low_latency(fd);
	return 0;
}

static int open_serial(const char *path, uint32_t baud, struct problem *problem)
{
	int fd = node_open(path, O_RDWR | O_NOCTTY | O_NONBLOCK, problem);
	int r;

	if (fd < 0)
		return fd;
	r = configure_serial(fd, path, baud, problem);
	if (r < 0)
		close(fd);
	return r < 0 ? r : fd;
}

int agent_port_open(struct agent_port *port, const struct device_spec *spec,
		    struct problem *problem)
{
	const char *path = spec_text(spec, "path", NULL);
	struct stat node;

	if (!path)
		return problem_set(problem, -EINVAL,
				   "name the board's port, as in agent:path=/dev/ttyUSB0");
	port->is_socket = stat(path, &node) == 0 && S_ISSOCK(node.st_mode);
	port->baud = (uint32_t)spec_integer(spec, "baud", port->is_socket ? 0 : DEFAULT_BAUD);
	port->fd = port->is_socket ? open_socket(path, problem) :
				     open_serial(path, port->baud, problem);
	return MIN(port->fd, 0);
}

/* close() waits up to 30 s for unsent bytes, which a halted board's USB port never takes. */
void agent_port_close(struct agent_port *port)
{
	if (!port->is_socket)
		tcflush(port->fd, TCOFLUSH);
	close(port->fd);
}
