#include "server.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/base/log.h"

#define MOST_CLIENTS 8192
/* This share of the descriptors is kept free for the store and the devices: 4 of 1024. */
#define SPARE_DESCRIPTOR_SHARE 256
#define ACCEPTS_PER_TURN 64
/* Of requests that are not whole or not answered yet, and of replies that are not read. */
#define MOST_HELD_BYTES_PER_USER (4u << 20)
#define MOST_HELD_BYTES (12u << 20)

struct user {
	uint32_t uid;
	size_t client_count;
	size_t held_bytes;
	struct token_bucket rations[RATION_COUNT];
	TAILQ_HEAD(, client) clients; /* the one that has been quiet longest comes first */
	LIST_ENTRY(user) link;
};

/* It has one request in hand at a time, so what it sends ahead waits in the kernel. */
struct client {
	struct server *server;
	struct user *user;
	int fd; /* -1 once it is closed, while its last request is still being worked on */
	struct event *readable;
	struct event *writable;
	bool is_pending;
	struct wire_header header;
	size_t moved; /* bytes of the request read, or of the reply written */
	char *held; /* the request's body, or the rest of the reply */
	size_t held_size;
	struct token_bucket rations[RATION_COUNT];
	struct client_request client_request;
	TAILQ_ENTRY(client) link;
};

struct server {
	struct event_base *base;
	struct service *service;
	struct event *incoming;
	struct event *pause;
	size_t descriptor_limit;
	size_t held_bytes;
	LIST_HEAD(, user) users;
	TAILQ_HEAD(, client) closed_clients;
	uint64_t reply[WIRE_MAX_REPLY_SIZE / sizeof(uint64_t)];
};

static void let_go(struct client *client)
{
	client->user->held_bytes -= client->held_size;
	client->server->held_bytes -= client->held_size;
	free(client->held);
	client->held = NULL;
	client->held_size = 0;
	client->moved = 0;
}

static void free_client(struct client *client)
{
	let_go(client);
	free(client->client_request.settles);
	client->user->client_count--;
	free(client);
}

static void close_client(struct client *client)
{
	if (client->readable)
		event_free(client->readable);
	if (client->writable)
		event_free(client->writable);
	close(client->fd);
	client->fd = -1;
	client->server->service->client_count--;
	TAILQ_REMOVE(&client->user->clients, client, link);
	if (client->is_pending)
		TAILQ_INSERT_TAIL(&client->server->closed_clients, client, link);
	else
		free_client(client);
}

/* Closes a client that sits on memory, of the user who is over the limit or else holds the most. */
static bool free_some_memory(struct client *needy, size_t size)
{
	struct user *victim = needy->user, *user;
	struct client *client;

	if (victim->held_bytes + size <= MOST_HELD_BYTES_PER_USER)
		LIST_FOREACH(user, &needy->server->users, link)
			if (user->held_bytes > victim->held_bytes)
				victim = user;
	TAILQ_FOREACH(client, &victim->clients, link) {
		if (client != needy && client->held_size && !client->is_pending) {
			close_client(client);
			return true;
		}
	}
	return false;
}

static bool hold(struct client *client, size_t size)
{
	while (client->user->held_bytes + size > MOST_HELD_BYTES_PER_USER ||
	       client->server->held_bytes + size > MOST_HELD_BYTES)
		if (!free_some_memory(client, size))
			return false;
	client->held = malloc(size);
	if (!client->held)
		return false;
	client->held_size = size;
	client->user->held_bytes += size;
	client->server->held_bytes += size;
	return true;
}

static ssize_t send_reply(int fd, struct wire_header *header, int status, const void *reply,
			  size_t size)
{
	struct iovec parts[] = { { header, sizeof(*header) },
				 { (void *)reply, status ? 0 : size } };
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts) };
	ssize_t sent;

	header->size = (uint32_t)parts[1].iov_len;
	header->version = WIRE_VERSION;
	header->status = status;
	sent = sendmsg(fd, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
	return sent < 0 && errno == EAGAIN ? 0 : sent;
}

/* For a client whose stream can no longer be followed. */
static void turn_away(struct client *client, int status)
{
	send_reply(client->fd, &client->header, status, NULL, 0);
	close_client(client);
}

static void on_writable(evutil_socket_t fd, short what, void *context)
{
	struct client *client = context;
	ssize_t sent = send(fd, client->held + client->moved, client->held_size - client->moved,
			    MSG_NOSIGNAL);

	if (sent < 0 && errno != EAGAIN) {
		close_client(client);
		return;
	}
	client->moved += (size_t)MAX(sent, 0);
	if (client->moved < client->held_size)
		return;
	let_go(client);
	event_del(client->writable);
	event_add(client->readable, NULL);
}

static void reply_to(struct client *client, int status, const void *reply, size_t size)
{
	const size_t header_size = sizeof(client->header);
	ssize_t sent = send_reply(client->fd, &client->header, status, reply, size);

	let_go(client);
	if ((size_t)sent == header_size + client->header.size) {
		event_add(client->readable, NULL);
	} else if (sent >= 0 && hold(client, header_size + client->header.size)) {
		memcpy(client->held, &client->header, header_size);
		if (client->header.size)
			memcpy(client->held + header_size, reply, client->header.size);
		client->moved = (size_t)sent;
		event_del(client->readable);
		event_add(client->writable, NULL);
	} else {
		close_client(client);
	}
}

static void finish_request(struct client_request *client_request, int status, const void *reply,
			   size_t size)
{
	struct client *client = CONTAINER_OF(client_request, struct client, client_request);

	client->is_pending = false;
	if (client->fd >= 0) {
		reply_to(client, status, reply, size);
	} else {
		TAILQ_REMOVE(&client->server->closed_clients, client, link);
		free_client(client);
	}
}

static void dispatch(struct client *client)
{
	struct server *server = client->server;
	struct wire_call *call = &client->client_request.job.call;
	int status;

	*call = (struct wire_call){ client->header.type, client->held,		client->header.size,
				    server->reply,	 sizeof(server->reply), 0 };
	TAILQ_REMOVE(&client->user->clients, client, link);
	TAILQ_INSERT_TAIL(&client->user->clients, client, link);
	client->is_pending = true;
	status = request_handle(&client->client_request);
	if (status != REQUEST_PENDING)
		finish_request(&client->client_request, status, server->reply, call->reply_size);
}

/* Returns 1 if all @size bytes are now there, 0 if more must come, or -1 if none will. */
static int receive(struct client *client, char *buffer, size_t size, size_t done)
{
	ssize_t got = done < size ? recv(client->fd, buffer + done, size - done, 0) : 0;

	if (got > 0 || done >= size) {
		client->moved += (size_t)got;
		return done + (size_t)got >= size;
	}
	return got < 0 && (errno == EAGAIN || errno == EINTR) ? 0 : -1;
}

/* Takes one request at most, so that every client gets its turn. */
static void on_readable(evutil_socket_t fd, short what, void *context)
{
	struct client *client = context;
	struct wire_header *header = &client->header;
	int r;

	/* Most clients wait for their reply, so the event is removed only for those that do not. */
	if (client->is_pending) {
		event_del(client->readable);
		return;
	}
	r = receive(client, (char *)header, sizeof(*header), client->moved);
	if (r > 0 && (header->version != WIRE_VERSION || header->size > WIRE_MAX_REQUEST_SIZE)) {
		turn_away(client, header->version != WIRE_VERSION ? -EPROTONOSUPPORT : -EMSGSIZE);
		return;
	}
	if (r > 0 && header->size && !client->held && !hold(client, header->size)) {
		turn_away(client, -EBUSY);
		return;
	}
	if (r > 0)
		r = receive(client, client->held, header->size, client->moved - sizeof(*header));
	if (r < 0)
		close_client(client);
	else if (r > 0)
		dispatch(client);
}

/* A user without clients is remembered until their rations have filled up again. */
static struct user *find_user(struct server *server, uint32_t uid)
{
	int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	struct user *user, *spare = NULL;

	LIST_FOREACH(user, &server->users, link) {
		bool is_forgotten = !user->client_count;

		if (user->uid == uid)
			return user;
		for (size_t i = 0; i < RATION_COUNT; i++)
			is_forgotten &= user->rations[i].full_at_ns <= now_ns;
		if (is_forgotten)
			spare = user;
	}
	user = spare ? spare : calloc(1, sizeof(*user));
	if (user && !spare) {
		TAILQ_INIT(&user->clients);
		LIST_INSERT_HEAD(&server->users, user, link);
	}
	if (user)
		user->uid = uid;
	return user;
}

static void add_client(struct server *server, int fd)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);
	struct user *user = getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 ?
				    find_user(server, peer.uid) :
				    NULL;
	struct client *client = user ? calloc(1, sizeof(*client)) : NULL;

	if (!client) {
		close(fd);
		return;
	}
	client->server = server;
	client->user = user;
	client->fd = fd;
	client->client_request =
		(struct client_request){ .service = server->service,
					 .job = { .pid = peer.pid, .uid = peer.uid },
					 .rations = { client->rations, user->rations },
					 .finish = finish_request };
	TAILQ_INSERT_TAIL(&user->clients, client, link);
	user->client_count++;
	server->service->client_count++;
	client->readable = event_new(server->base, fd, EV_READ | EV_PERSIST, on_readable, client);
	client->writable = event_new(server->base, fd, EV_WRITE | EV_PERSIST, on_writable, client);
	if (!client->readable || !client->writable || event_add(client->readable, NULL) < 0)
		close_client(client);
	/* The count includes closed clients whose requests are still queued. */
	else if (user->client_count > MOST_CLIENTS)
		turn_away(client, -EBUSY);
}

/* The user with the most clients loses the quietest. The library connects again unnoticed. */
static bool make_room(struct server *server)
{
	struct user *user, *victim = NULL;

	LIST_FOREACH(user, &server->users, link)
		if (!TAILQ_EMPTY(&user->clients) &&
		    (!victim || user->client_count > victim->client_count))
			victim = user;
	if (victim)
		close_client(TAILQ_FIRST(&victim->clients));
	return victim != NULL;
}

/* The kernel gives out the lowest free descriptor, so a high one means that few are left. */
static void admit(struct server *server, int fd)
{
	size_t limit = server->descriptor_limit;
	bool is_spare = (size_t)fd >= limit - limit / SPARE_DESCRIPTOR_SHARE;

	if (is_spare || server->service->client_count >= MOST_CLIENTS)
		make_room(server);
	if (is_spare) {
		int lower = fcntl(fd, F_DUPFD_CLOEXEC, 0);

		if (lower >= 0) {
			close(fd);
			fd = lower;
		}
	}
	add_client(server, fd);
}

static void on_incoming(evutil_socket_t listener, short what, void *context)
{
	const struct timeval pause = { .tv_usec = 100000 };
	struct server *server = context;

	for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
		int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

		if (fd >= 0) {
			admit(server, fd);
		} else if (errno == EAGAIN || errno == ECONNABORTED || errno == EINTR) {
			return;
		} else if (errno == EMFILE && (i > 0 || make_room(server))) {
			/* EMFILE comes even with nobody waiting, so only a first try makes room. */
			if (i > 0)
				return;
		} else {
			log_message(LOG_WARNING, NULL, "cannot accept a client: %s",
				    strerror(errno));
			event_del(server->incoming);
			event_add(server->pause, &pause);
			return;
		}
	}
}

static void on_pause_over(evutil_socket_t unused, short what, void *context)
{
	struct server *server = context;

	event_add(server->incoming, NULL);
}

int server_new(struct event_base *base, struct service *service, struct server **out)
{
	struct server *server = calloc(1, sizeof(*server));
	struct rlimit descriptors = { 0 };

	if (!server)
		return -ENOMEM;
	getrlimit(RLIMIT_NOFILE, &descriptors);
	server->descriptor_limit = descriptors.rlim_cur;
	descriptors.rlim_cur = descriptors.rlim_max;
	if (setrlimit(RLIMIT_NOFILE, &descriptors) == 0)
		server->descriptor_limit = descriptors.rlim_cur;

	server->base = base;
	server->service = service;
	TAILQ_INIT(&server->closed_clients);
	server->incoming = event_new(base, service->runtime->listener, EV_READ | EV_PERSIST,
				     on_incoming, server);
	server->pause = evtimer_new(base, on_pause_over, server);
	if (!server->incoming || !server->pause || event_add(server->incoming, NULL) < 0) {
		server_free(server);
		return -ENOMEM;
	}
	*out = server;
	return 0;
}

void server_free(struct server *server)
{
	struct client *client, *next_client;
	struct user *user, *next_user;

	LIST_FOREACH(user, &server->users, link) {
		for (client = TAILQ_FIRST(&user->clients); client; client = next_client) {
			next_client = TAILQ_NEXT(client, link);
			close_client(client);
		}
	}
	for (client = TAILQ_FIRST(&server->closed_clients); client; client = next_client) {
		next_client = TAILQ_NEXT(client, link);
		if (client->client_request.job.call.reply != server->reply)
			free(client->client_request.job.call.reply);
		free_client(client);
	}
	for (user = LIST_FIRST(&server->users); user; user = next_user) {
		next_user = LIST_NEXT(user, link);
		free(user);
	}
	if (server->incoming)
		event_free(server->incoming);
	if (server->pause)
		event_free(server->pause);
	free(server);
}
