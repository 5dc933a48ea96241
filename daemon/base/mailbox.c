#include "mailbox.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct mailbox {
	pthread_mutex_t lock;
	STAILQ_HEAD(, letter) letters;
	size_t count;
	int bell;
	struct event *on_bell;
};

/* Letters that come meanwhile wait for the next turn, so that sockets get theirs. */
static void deliver_waiting(evutil_socket_t bell, short what, void *context)
{
	struct mailbox *mailbox = context;
	eventfd_t unused;
	size_t count;

	eventfd_read(bell, &unused);
	pthread_mutex_lock(&mailbox->lock);
	count = mailbox->count;
	mailbox->count = 0;
	while (count--) {
		struct letter *letter = STAILQ_FIRST(&mailbox->letters);

		STAILQ_REMOVE_HEAD(&mailbox->letters, link);
		letter->is_posted = false;
		pthread_mutex_unlock(&mailbox->lock);
		letter->deliver(letter);
		pthread_mutex_lock(&mailbox->lock);
	}
	pthread_mutex_unlock(&mailbox->lock);
}

int mailbox_new(struct event_base *base, struct mailbox **out)
{
	struct mailbox *mailbox = calloc(1, sizeof(*mailbox));

	if (!mailbox)
		return -ENOMEM;
	pthread_mutex_init(&mailbox->lock, NULL);
	STAILQ_INIT(&mailbox->letters);
	mailbox->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	mailbox->on_bell =
		event_new(base, mailbox->bell, EV_READ | EV_PERSIST, deliver_waiting, mailbox);
	if (mailbox->bell < 0 || !mailbox->on_bell || event_add(mailbox->on_bell, NULL) < 0) {
		mailbox_free(mailbox);
		return -ENOMEM;
	}
	*out = mailbox;
	return 0;
}

void mailbox_free(struct mailbox *mailbox)
{
	if (mailbox->on_bell)
		event_free(mailbox->on_bell);
	close(mailbox->bell);
	free(mailbox);
}

void mailbox_post(struct mailbox *mailbox, struct letter *letter)
{
	bool is_first = false;

	pthread_mutex_lock(&mailbox->lock);
	if (!letter->is_posted) {
		letter->is_posted = true;
		STAILQ_INSERT_TAIL(&mailbox->letters, letter, link);
		is_first = mailbox->count++ == 0;
	}
	pthread_mutex_unlock(&mailbox->lock);
	if (is_first)
		eventfd_write(mailbox->bell, 1);
}
