/* Any bytes into the real server, through its socket, with a real store and devices behind it. */
#include <errno.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "fuzz.h"
#include "lib/format/span_stream.h"
#include "daemon/device/pushed_names.h"
#include "daemon/server/server.h"
#include "lib/format/runtime_dir.h"

#define MOST_REQUESTS 16
/* A settle may wait for seconds. Hanging up on it is worth trying too. */
#define PATIENCE_NS (2 * NS_PER_MS)

/* No real hardware is touched. */
extern const struct counter_driver sim_driver;
const struct counter_driver *const counter_drivers[] = { &sim_driver, NULL };

const struct counter_driver *driver_find(const char *name)
{
	return &sim_driver;
}

static struct event_base *base;
static struct runtime runtime;
static struct device_list device_list;
static struct server *server;

/* Their threads would go on writing in the folder while it is removed. */
static void stop_daemon(void)
{
	REQUIRE(device_list_stop(&device_list) &&
		store_thread_stop(device_list.context.store_thread));
}

static void start_daemon(void)
{
	static struct service service = { .runtime = &runtime, .device_list = &device_list };
	static struct device_spec spec;
	static struct config config = { .period_ns = NS_PER_S,
					.min_period_ns = NS_PER_S / 10,
					.history_max_age_ns = 20 * NS_PER_S,
					.history_max_bytes = 1 << 20,
					.devices = &spec,
					.device_count = 1 };
	struct problem problem;

	SET_TEXT(config.store_path, "%s/store", scratch_folder());
	service.base = base = event_base_new();
	device_list = (struct device_list){ .context.runtime = &runtime, .config = &config };
	REQUIRE(spec_parse("sim:name=dut", &spec, &problem) == 0 &&
		mailbox_new(base, &device_list.context.mailbox) == 0 &&
		runtime_open(&runtime, scratch_folder(), &problem) == 0 &&
		store_thread_new(&config, &runtime, device_list.context.mailbox,
				 &service.store_thread, &problem) == 0 &&
		runtime_publish(&runtime, 0, &problem) == 0 &&
		store_thread_start(service.store_thread) == 0 &&
		server_new(base, &service, &server) == 0 && atexit(stop_daemon) == 0);
	device_list.context.store_thread = service.store_thread;
	id_stock_open(&service.ids, &runtime);
	device_list_configure(&device_list);
	REQUIRE(pushed_names_register(&device_list, &(struct timesync_counter){ .name = "pushed" },
				      geteuid()) == 0);
}

/* Readings must be recent to reach the tracker. Their ticks follow the clock, plus anything. */
static void make_recent(struct timesync_reading *readings, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		readings[i].before_ns = clock_ns(CLOCK_REALTIME);
		readings[i].ticks += (uint64_t)clock_ns(CLOCK_MONOTONIC_RAW);
		readings[i].after_ns = clock_ns(CLOCK_REALTIME);
	}
}

/* Half the time it is one that suits the type. */
static size_t choose_size(uint16_t type, uint64_t choice)
{
	static const size_t sizes[WIRE_TYPE_END] = {
		[WIRE_CONVERT] = sizeof(struct wire_convert) + 8 * sizeof(uint64_t),
		[WIRE_MARK] = sizeof(struct wire_mark),
		[WIRE_LIST_SPANS] = sizeof(struct wire_list_spans),
		[WIRE_REGISTER] = sizeof(struct timesync_counter),
		[WIRE_PUSH] = sizeof(struct wire_push) + 4 * sizeof(struct timesync_reading),
	};

	if (choice & 0x80 && type < WIRE_TYPE_END && sizes[type])
		return sizes[type];
	return choice * sizeof(uint64_t);
}

/* A well-framed request, which may name a device that exists. */
static void send_request(int fd, struct input *input)
{
	struct {
		struct wire_header header;
		union {
			struct wire_name name;
			struct wire_mark mark;
			uint64_t words[UINT8_MAX];
		};
	} request = { .header = { .version = WIRE_VERSION } };
	uint64_t form = input_number(input, 1);
	size_t size = choose_size(form % 32, input_number(input, 1));
	size_t named = form & 0x80 && size >= sizeof(request.name) ? sizeof(request.name) : 0;
	size_t given = input_number(input, 1) * sizeof(*request.words);

	request.header.type = (uint16_t)(form % 32);
	request.header.size = (uint32_t)size;
	if (named)
		SET_TEXT(request.name.device, "%s", form & 0x40 ? "pushed" : "dut");
	input_read(input, (char *)request.words + named, MIN(given, size - named));
	if (named && request.header.type == WIRE_PUSH && form & 0x20)
		make_recent((struct timesync_reading *)((char *)request.words + named),
			    (size - named) / sizeof(struct timesync_reading));
	if (request.header.type == WIRE_MARK && form & 0x20) {
		request.mark.epoch = 1;
		request.mark.reserved = 0;
	}
	send(fd, &request, sizeof(request.header) + size, MSG_NOSIGNAL);
}

/* Returns false at the end of the stream. Replies are sent whole, as the socket never fills. */
static bool check_replies(int fd)
{
	static char body[WIRE_MAX_REPLY_SIZE];
	struct wire_header header;
	ssize_t got;

	while ((got = recv(fd, &header, sizeof(header), 0)) > 0) {
		REQUIRE(got == sizeof(header) && header.version == WIRE_VERSION);
		REQUIRE(header.status <= 0 && header.size <= (header.status ? 0 : sizeof(body)));
		REQUIRE(!header.size || recv(fd, body, header.size, 0) == (ssize_t)header.size);
	}
	return got < 0 && errno == EAGAIN;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct input input = { data, size };
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	int64_t deadline_ns;

	if (!server)
		start_daemon();
	SET_TEXT(address.sun_path, "%s/%s", runtime.path, RUNTIME_SOCKET_NAME);
	REQUIRE(connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0);
	for (uint64_t count = input_number(&input, 1) % MOST_REQUESTS; count; count--)
		send_request(fd, &input);
	send(fd, input.data, input.size, MSG_NOSIGNAL);
	shutdown(fd, SHUT_WR);

	deadline_ns = clock_ns(CLOCK_MONOTONIC) + PATIENCE_NS;
	do
		event_base_loop(base, EVLOOP_ONCE | EVLOOP_NONBLOCK);
	while (check_replies(fd) && clock_ns(CLOCK_MONOTONIC) < deadline_ns);
	close(fd);
	return 0;
}
