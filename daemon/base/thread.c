#include "thread.h"

#include <signal.h>
#include <sys/eventfd.h>

#include "lib/base/util.h"

int thread_start(const char *name, void *(*run)(void *context), void *context, pthread_t *out)
{
	sigset_t all, before;
	char short_name[16];
	pthread_t thread;
	int r;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	r = pthread_create(&thread, NULL, run, context);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (r != 0)
		return -r;
	SET_TEXT(short_name, "%s", name);
	pthread_setname_np(thread, short_name);
	if (out)
		*out = thread;
	else
		pthread_detach(thread);
	return 0;
}

void thread_init_condition(pthread_cond_t *condition)
{
	pthread_condattr_t attributes;

	pthread_condattr_init(&attributes);
	pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
	pthread_cond_init(condition, &attributes);
	pthread_condattr_destroy(&attributes);
}

void thread_bell_ring(struct thread_bell *bell)
{
	if (bell->descriptor >= 0)
		eventfd_write(bell->descriptor, 1);
	else
		pthread_cond_signal(&bell->condition);
}
