/* Round trips to the daemon, beside a bare echo over the same kind of socket. */
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench.h"
#include "lib/format/wire.h"

#define TRIPS 200
#define ISOLATED_ROUNDS 101
/* Longer than the least time between two resyncs. */
#define ISOLATION_NS (15 * NS_PER_MS)

struct trips {
	const char *runtime_dir;
	const char *device_name;
	int echo;
	int daemon;
	struct __attribute__((packed)) {
		struct wire_header header;
		struct wire_name name;
		struct timesync_query query;
		uint64_t ticks;
	} request;
};

static void round_trip(int fd, const struct trips *trips)
{
	struct wire_header reply[16];

	if (write(fd, &trips->request, sizeof(trips->request)) < 0 ||
	    read(fd, reply, sizeof(reply)) <= 0)
		abort();
	must(reply->status);
	if (fd == trips->daemon)
		must(((struct wire_time *)(reply + 1))->status);
}

static void echo(void *trips)
{
	for (int i = 0; i < TRIPS; i++)
		round_trip(((struct trips *)trips)->echo, trips);
}

static void convert(void *trips)
{
	for (int i = 0; i < TRIPS; i++)
		round_trip(((struct trips *)trips)->daemon, trips);
}

static void connect_and_convert(void *context)
{
	const struct trips *trips = context;
	struct timesync_device *device;
	struct timesync *ts;
	int64_t ns;

	must(timesync_connect(trips->runtime_dir, &ts));
	must(timesync_get_device(ts, trips->device_name, &device));
	must(timesync_to_realtime(device, trips->request.ticks, &ns));
	timesync_close(ts);
}

static int start_echo(void)
{
	char buffer[256];
	ssize_t size;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) < 0)
		abort();
	if (fork() == 0) {
		close(ends[0]);
		while ((size = read(ends[1], buffer, sizeof(buffer))) > 0 &&
		       write(ends[1], buffer, (size_t)size) > 0)
			continue;
		_exit(0);
	}
	close(ends[1]);
	return ends[0];
}

/* Both follow a pause, so both pay for waking processors that have gone idle. */
static void bench_isolated(struct trips *trips, struct timesync_device *host)
{
	const struct timespec pause = timespec_from_ns(ISOLATION_NS);
	double ns[2][ISOLATED_ROUNDS];

	for (size_t round = 0; round < ISOLATED_ROUNDS; round++) {
		for (size_t is_settle = 0; is_settle < 2; is_settle++) {
			int64_t start_ns;

			nanosleep(&pause, NULL);
			start_ns = clock_ns(CLOCK_MONOTONIC);
			if (is_settle)
				must(timesync_settle(host));
			else
				round_trip(trips->echo, trips);
			ns[is_settle][round] = (double)(clock_ns(CLOCK_MONOTONIC) - start_ns);
		}
	}
	print_median("isolated", "echo", ns[0], ISOLATED_ROUNDS);
	print_median("isolated", "settle", ns[1], ISOLATED_ROUNDS);
}

void bench_socket(const char *runtime_dir, const char *long_history_device)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct trips trips = {
		runtime_dir, long_history_device, start_echo(), socket(AF_UNIX, SOCK_STREAM, 0),
		.request.header = { sizeof(trips.request) - sizeof(struct wire_header),
				    WIRE_VERSION, WIRE_CONVERT, 0, 0 }
	};
	const struct contender contenders[] = { { "echo", echo, &trips, TRIPS },
						{ "convert", convert, &trips, TRIPS },
						{ "connect", connect_and_convert, &trips, 1 } };
	struct timesync_device *device, *host;
	struct timesync_dev_time_info newest;
	struct timesync *ts;

	must(timesync_connect(runtime_dir, &ts));
	must(timesync_get_device(ts, long_history_device, &device));
	must(timesync_get_device(ts, "host", &host));
	must(timesync_get_dev_time_info(device, &newest));
	SET_TEXT(trips.request.name.device, "%s", long_history_device);
	trips.request.ticks = newest.start_ticks;
	SET_TEXT(address.sun_path, "%s/socket", runtime_dir);
	must(connect(trips.daemon, (struct sockaddr *)&address, sizeof(address)));

	race("socket", contenders, ARRAY_SIZE(contenders), 101);
	bench_isolated(&trips, host);
	close(trips.daemon);
	close(trips.echo);
	wait(NULL);
	timesync_close(ts);
}
