/* Hands work from any thread to the event loop's. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/queue.h>

#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* It lives inside what it is about, so posting cannot fail. */
struct letter {
	void (*deliver)(struct letter *letter);
	bool is_posted;
	STAILQ_ENTRY(letter) link;
};

struct mailbox;

int mailbox_new(struct event_base *base, struct mailbox **out);
void mailbox_free(struct mailbox *mailbox);
/* A letter that is still waiting is delivered only once. */
void mailbox_post(struct mailbox *mailbox, struct letter *letter);
