#include "connection.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "lib/base/util.h"
#include "lib/format/runtime_dir.h"

/* Long enough to ride through a restart, and short enough to report a daemon that is gone. */
#define RESTART_WAIT_NS (3 * NS_PER_S)
/* The descriptors are the program's, however many of its threads call at once. */
#define MOST_CONNECTIONS 64
#define RETRY_PAUSE_NS (10 * NS_PER_MS)
/* Blocking calls with a short timeout: one system call when all is well, and a deadline still. */
#define WAIT_SLICE_US 250000

static bool should_wait_on(int64_t deadline_ns)
{
	return (errno == EINTR || errno == EAGAIN) && clock_ns(CLOCK_MONOTONIC) < deadline_ns;
}

static int transport_error(void)
{
	if (errno == EINTR || errno == EAGAIN)
		return -ETIMEDOUT;
	return errno == ENOENT || errno == EPIPE || errno == ECONNRESET ? -ECONNREFUSED : -errno;
}

static int open_connection(const char *runtime_dir, int64_t deadline_ns)
{
	const struct timeval slice = { .tv_usec = WAIT_SLICE_US };
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int fd, r;

	if (snprintf(address.sun_path, sizeof(address.sun_path), "%s/%s", runtime_dir,
		     RUNTIME_SOCKET_NAME) >= (int)sizeof(address.sun_path))
		return -ENAMETOOLONG;
	fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return -errno;
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &slice, sizeof(slice));
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &slice, sizeof(slice));
	while (connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0) {
		if (should_wait_on(deadline_ns))
			continue;
		r = transport_error();
		close(fd);
		return r;
	}
	return fd;
}

static int take_connection(struct timesync *ts, int64_t deadline_ns)
{
	int fd = -1;

	pthread_mutex_lock(&ts->lock);
	if (ts->idle_connection_count)
		fd = ts->idle_connections[--ts->idle_connection_count];
	pthread_mutex_unlock(&ts->lock);
	return fd >= 0 ? fd : open_connection(ts->runtime_dir, deadline_ns);
}

static void return_connection(struct timesync *ts, int fd)
{
	pthread_mutex_lock(&ts->lock);
	if (ts->idle_connection_count < IDLE_CONNECTIONS)
		ts->idle_connections[ts->idle_connection_count++] = fd;
	else
		close(fd);
	pthread_mutex_unlock(&ts->lock);
}

void connection_close_idle(struct timesync *ts)
{
	ts->has_met_daemon = false;
	while (ts->idle_connection_count)
		close(ts->idle_connections[--ts->idle_connection_count]);
}

/* Sends or receives a header and its body. The header says how much there is. */
static int transfer(int fd, bool sending, struct wire_header *header, void *body,
		    size_t body_capacity, int64_t deadline_ns)
{
	size_t done = 0;

	while (done < sizeof(*header) || done < sizeof(*header) + header->size) {
		size_t in_header = MIN(done, sizeof(*header)), in_body = done - in_header;
		struct iovec parts[] = {
			{ (char *)header + in_header, sizeof(*header) - in_header },
			{ body ? (char *)body + in_body : NULL, body_capacity - in_body },
		};
		struct msghdr message = { .msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts) };
		ssize_t moved;

		if (done >= sizeof(*header) && header->size > body_capacity)
			return -EPROTO;
		moved = sending ? sendmsg(fd, &message, MSG_NOSIGNAL) : recvmsg(fd, &message, 0);
		if (moved == 0)
			return -ECONNREFUSED;
		if (moved > 0)
			done += (size_t)moved;
		else if (!should_wait_on(deadline_ns))
			return transport_error();
	}
	return done == sizeof(*header) + header->size ? 0 : -EPROTO;
}

/* The result is the transport's, and @status the daemon's. */
static int exchange(int fd, struct wire_call *call, int64_t deadline_ns, int *status)
{
	struct wire_header header = { .size = (uint32_t)call->request_size,
				      .version = WIRE_VERSION,
				      .type = (uint16_t)call->type };
	int r = transfer(fd, true, &header, (void *)call->request, call->request_size, deadline_ns);

	/* A daemon that turns a client away says why before it hangs up. */
	if (r == 0 || r == -ECONNREFUSED)
		r = transfer(fd, false, &header, call->reply, call->reply_capacity, deadline_ns);
	if (r < 0)
		return r;
	if (header.status > 0 || header.status < -INT16_MAX)
		return -EPROTO;
	if (header.type != call->type)
		return header.status ? header.status : -EPROTO;
	call->reply_size = header.size;
	*status = header.status;
	return 0;
}

static int call_until(struct timesync *ts, struct wire_call *call, int64_t deadline_ns)
{
	const struct timespec pause = timespec_from_ns(RETRY_PAUSE_NS);
	int64_t start_ns = clock_ns(CLOCK_MONOTONIC);

	for (int try = 0;; try++) {
		int fd = take_connection(ts, deadline_ns);
		int status = 0;
		int r = fd < 0 ? fd : exchange(fd, call, deadline_ns, &status);

		if (r == 0) {
			return_connection(ts, fd);
			ts->daemon_is_gone = false;
			/* A new daemon cannot mark pages that were deleted before it started. */
			if (!atomic_exchange(&ts->has_met_daemon, true))
				timelines_follow_new_pages(ts);
			return status;
		}
		ts->has_met_daemon = false;
		if (fd >= 0)
			close(fd);
		if (r != -ECONNREFUSED)
			return r;
		if (clock_ns(CLOCK_MONOTONIC) - start_ns > RESTART_WAIT_NS) {
			ts->daemon_is_gone = true;
			return r;
		}
		/* Whether the daemon is running is the very question that WIRE_HOST asks. */
		if (fd < 0 && (call->type == WIRE_HOST || ts->daemon_is_gone))
			return r;
		/* Idle connections die with their daemon, and are no reason to pause. */
		if (fd < 0 || try >= IDLE_CONNECTIONS)
			nanosleep(&pause, NULL);
	}
}

int connection_call(struct timesync *ts, struct wire_call *call)
{
	int64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + TIMESYNC_TIMEOUT_MS * NS_PER_MS;
	const struct timespec deadline = timespec_from_ns(deadline_ns);
	int r = 0, cancel_state;

	/* A thread that is cancelled would keep its connection, or the lock. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	pthread_mutex_lock(&ts->lock);
	while (ts->busy_connection_count == MOST_CONNECTIONS && r == 0)
		r = -pthread_cond_timedwait(&ts->connection_freed, &ts->lock, &deadline);
	if (r == 0) {
		ts->busy_connection_count++;
		pthread_mutex_unlock(&ts->lock);
		r = call_until(ts, call, deadline_ns);
		pthread_mutex_lock(&ts->lock);
		ts->busy_connection_count--;
	}
	pthread_cond_signal(&ts->connection_freed);
	pthread_mutex_unlock(&ts->lock);
	pthread_setcancelstate(cancel_state, NULL);
	return r;
}
