#pragma once

#include <pthread.h>

/* Starts a named thread that takes no signals. It is detached if @out is NULL. */
int thread_start(const char *name, void *(*run)(void *context), void *context, pthread_t *out);

/* Its timed waits are on CLOCK_MONOTONIC. */
void thread_init_condition(pthread_cond_t *condition);

/* Wakes a thread that waits on the condition, or on the eventfd if it has one. */
struct thread_bell {
	pthread_cond_t condition;
	int descriptor; /* or -1 */
};

void thread_bell_ring(struct thread_bell *bell);
