/* accel-timesyncd: connects the parts, runs the event loop, and takes them down again. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/base/log.h"
#include "daemon/base/service_manager.h"
#include "daemon/server/server.h"
#include "daemon/server/supervisor.h"

/* systemd does not start the service again after this one. */
#define EXIT_BAD_SETTINGS 2
/* Clients wait this long at most for the first knots, so that their first call finds some. */
#define FIRST_KNOTS_WAIT_NS (400 * NS_PER_MS)

struct daemon {
	int argc;
	char **argv;
	struct config config;
	struct event_base *base;
	struct event *signals[3];
	struct mailbox *mailbox;
	struct runtime runtime;
	struct device_list device_list;
	struct service service;
	struct server *server;
	struct supervisor *supervisor;
	bool was_asked_to_stop;
};

static void reload(struct daemon *daemon)
{
	struct problem problem;
	struct config config;

	if (config_load(daemon->argc, daemon->argv, &config, &problem) != 0) {
		log_message(LOG_ERR, NULL, "%s; keeping the old settings", problem.text);
		return;
	}
	if (strcmp(config.runtime_dir, daemon->config.runtime_dir) != 0 ||
	    strcmp(config.store_path, daemon->config.store_path) != 0)
		log_message(LOG_WARNING, NULL, "a new runtime directory or store needs a restart");
	config_free(&daemon->config);
	daemon->config = config;
	store_thread_set_limits(daemon->service.store_thread, &daemon->config);
	device_list_configure(&daemon->device_list);
	log_message(LOG_INFO, NULL, "reloaded the settings");
}

static void on_signal(evutil_socket_t number, short what, void *context)
{
	struct daemon *daemon = context;

	if (number == SIGHUP) {
		service_manager_notify("RELOADING=1");
		reload(daemon);
		supervisor_announce_ready(daemon->supervisor);
	} else {
		daemon->was_asked_to_stop = true;
		event_base_loopbreak(daemon->base);
	}
}

static int open_event_loop(struct daemon *daemon)
{
	static const int numbers[ARRAY_SIZE(daemon->signals)] = { SIGTERM, SIGINT, SIGHUP };

	/* Both would otherwise kill the daemon where an error code will do. */
	(void)signal(SIGPIPE, SIG_IGN);
	(void)signal(SIGXFSZ, SIG_IGN);
	daemon->base = event_base_new();
	if (!daemon->base)
		return -ENOMEM;
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		daemon->signals[i] = evsignal_new(daemon->base, numbers[i], on_signal, daemon);
		if (!daemon->signals[i] || event_add(daemon->signals[i], NULL) < 0)
			return -ENOMEM;
	}
	return mailbox_new(daemon->base, &daemon->mailbox);
}

static void await_first_knots(struct daemon *daemon)
{
	const struct timespec pause = timespec_from_ns(NS_PER_MS);
	int64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + FIRST_KNOTS_WAIT_NS;

	while (!daemon->was_asked_to_stop && device_list_is_starting(&daemon->device_list) &&
	       clock_ns(CLOCK_MONOTONIC) < deadline_ns) {
		nanosleep(&pause, NULL);
		event_base_loop(daemon->base, EVLOOP_NONBLOCK);
	}
}

static int start(struct daemon *daemon, struct problem *problem)
{
	struct service *service = &daemon->service;
	struct store *store;
	int r = runtime_open(&daemon->runtime, daemon->config.runtime_dir, problem);

	if (r == 0)
		r = store_thread_new(&daemon->config, &daemon->runtime, daemon->mailbox,
				     &service->store_thread, problem);
	if (r < 0)
		return r;
	service->base = daemon->base;
	service->runtime = &daemon->runtime;
	service->device_list = &daemon->device_list;
	daemon->device_list =
		(struct device_list){ .context = { &daemon->runtime, service->store_thread,
						   daemon->mailbox },
				      .config = &daemon->config };

	store = &store_thread_writer(service->store_thread)->store;
	device_list_recover(&daemon->device_list);
	r = runtime_publish(&daemon->runtime, store_next_id(store), problem);
	store_finish(store);
	if (r < 0)
		return r;
	r = store_thread_start(service->store_thread);
	if (r == 0)
		r = supervisor_new(daemon->base, service, &daemon->supervisor);
	if (r == 0) {
		device_list_configure(&daemon->device_list);
		id_stock_open(&service->ids, &daemon->runtime);
		await_first_knots(daemon);
		r = server_new(daemon->base, service, &daemon->server);
	}
	return r < 0 ? problem_set(problem, r, "cannot start: %s", strerror(-r)) : 0;
}

static void stop(struct daemon *daemon, int status)
{
	bool has_ended = device_list_stop(&daemon->device_list);

	/* A thread that hangs may yet wake and use anything, and an exit handler may wait for it.
	 */
	if (daemon->service.store_thread &&
	    !(store_thread_stop(daemon->service.store_thread) && has_ended))
		_exit(status);
	if (daemon->server)
		server_free(daemon->server);
	if (daemon->supervisor)
		supervisor_free(daemon->supervisor);
	device_list_free(&daemon->device_list);
	id_stock_close(&daemon->service.ids);
	runtime_close(&daemon->runtime);
	mailbox_free(daemon->mailbox);
	for (size_t i = 0; i < ARRAY_SIZE(daemon->signals); i++)
		event_free(daemon->signals[i]);
	event_base_free(daemon->base);
	config_free(&daemon->config);
}

int main(int argc, char **argv)
{
	static struct daemon daemon;
	struct problem problem;
	int status, r;

	daemon.argc = argc;
	daemon.argv = argv;
	r = config_load(argc, argv, &daemon.config, &problem);
	if (r < 0)
		log_message(LOG_ERR, NULL, "%s", problem.text);
	if (r != 0)
		return r < 0 ? EXIT_BAD_SETTINGS : EXIT_SUCCESS;
	/* Every user must be able to read the pages, and none to write them. */
	umask(022);
	if (open_event_loop(&daemon) < 0) {
		log_message(LOG_ERR, NULL, "cannot set up the event loop");
		return EXIT_FAILURE;
	}

	if (start(&daemon, &problem) < 0) {
		log_message(LOG_ERR, NULL, "%s", problem.text);
	} else if (!daemon.was_asked_to_stop) {
		log_message(LOG_INFO, NULL, "serving in %s, with the store %s", daemon.runtime.path,
			    daemon.config.store_path);
		supervisor_announce_ready(daemon.supervisor);
		event_base_dispatch(daemon.base);
		service_manager_notify("STOPPING=1");
	}
	status = daemon.was_asked_to_stop ? EXIT_SUCCESS : EXIT_FAILURE;
	stop(&daemon, status);
	return status;
}
