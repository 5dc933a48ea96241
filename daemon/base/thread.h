#pragma once

#include <pthread.h>

/* Starts a named thread that takes no signals. It is detached if @out is NULL. */
int thread_start(const char *name, void *(*run)(void *context), void *context, pthread_t *out);

/* Its timed waits are on CLOCK_MONOTONIC. */
void thread_init_condition(pthread_cond_t *condition);
