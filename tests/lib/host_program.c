/* host_program PLUGIN: the library as a guest in a program with many threads and plugins. */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "check.h"
#include "timesync.h"

/* The sanitizers cannot follow as many. */
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
#define THREADS 1100
#else
#define THREADS 8000
#endif

static const char *plugin_path;
static struct timesync *ts;
static struct timesync_device *host;
static struct timesync_dev_time_info knot;
static pthread_barrier_t barrier;

struct outcome {
	uint64_t id;
	int64_t ns;
	int result;
};

static void *take_id_and_convert(void *context)
{
	struct outcome *outcome = context;
	struct timesync_host_info info;
	int r;

	pthread_barrier_wait(&barrier);
	/* On a loaded machine, so many threads can keep the daemon from running for seconds. */
	do {
		r = timesync_next_correlation_id(ts, &outcome->id);
		r = r ? r : timesync_describe_host(ts, &info);
	} while (r == -ETIMEDOUT);
	outcome->result = r ? r : timesync_to_realtime(host, knot.start_ticks, &outcome->ns);
	/* So that more threads want a cache at once than there are caches. */
	pthread_barrier_wait(&barrier);
	return NULL;
}

static int compare_ids(const void *a, const void *b)
{
	uint64_t first = ((const struct outcome *)a)->id, second = ((const struct outcome *)b)->id;

	return (first > second) - (first < second);
}

static void test_thousands_of_threads_start_at_once_within_few_descriptors(void **state)
{
	static struct outcome outcomes[THREADS];
	static pthread_t threads[THREADS];
	pthread_attr_t small;

	assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 128, 128 }), 0);
	assert_int_equal(timesync_connect(NULL, &ts), 0);
	assert_int_equal(timesync_get_device(ts, "host", &host), 0);
	assert_int_equal(timesync_settle(host), 0);
	assert_int_equal(timesync_get_dev_time_info(host, &knot), 0);
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 1 << 17);
	pthread_barrier_init(&barrier, NULL, THREADS);
	for (size_t i = 0; i < THREADS; i++)
		assert_int_equal(
			pthread_create(&threads[i], &small, take_id_and_convert, &outcomes[i]), 0);
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	timesync_close(ts);

	qsort(outcomes, THREADS, sizeof(*outcomes), compare_ids);
	for (size_t i = 0; i < THREADS; i++) {
		assert_int_equal(outcomes[i].result, 0);
		assert_int_equal(outcomes[i].ns, knot.start_realtime_ns);
		assert_true(outcomes[i].id > (i ? outcomes[i - 1].id : 0));
	}
}

static pthread_key_t late_key;

static void take_two_ids(void *outcomes)
{
	for (struct outcome *next = outcomes; next < (struct outcome *)outcomes + 2; next++)
		next->result = timesync_next_correlation_id(ts, &next->id);
}

static void *take_ids_now_and_at_exit(void *outcomes)
{
	take_two_ids(outcomes);
	pthread_setspecific(late_key, (struct outcome *)outcomes + 2);
	return NULL;
}

/* The program's key is the younger, so its destructor runs after the library's. */
static void test_ids_that_a_thread_takes_as_it_ends_are_new(void **state)
{
	struct outcome outcomes[12] = { 0 };

	assert_int_equal(timesync_connect(NULL, &ts), 0);
	assert_int_equal(pthread_key_create(&late_key, take_two_ids), 0);
	for (size_t i = 0; i < 12; i += 4) {
		pthread_t thread;

		assert_int_equal(
			pthread_create(&thread, NULL, take_ids_now_and_at_exit, &outcomes[i]), 0);
		pthread_join(thread, NULL);
	}
	timesync_close(ts);
	qsort(outcomes, 12, sizeof(*outcomes), compare_ids);
	for (size_t i = 0; i < 12; i++)
		assert_true(outcomes[i].id > (i ? outcomes[i - 1].id : 0));
}

static void *use_and_unload_plugin(void *result)
{
	void *plugin = dlopen(plugin_path, RTLD_NOW);

	if (plugin) {
		*(int *)result = ((int (*)(void))dlsym(plugin, "plugin_work"))();
		dlclose(plugin);
	}
	return NULL;
}

static void test_a_thread_outlives_a_plugin_that_it_used(void **state)
{
	for (int round = 0; round < 20; round++) {
		pthread_t thread;
		int result = -1;

		assert_int_equal(pthread_create(&thread, NULL, use_and_unload_plugin, &result), 0);
		pthread_join(thread, NULL);
		assert_int_equal(result, 0);
		assert_null(dlopen(plugin_path, RTLD_NOW | RTLD_NOLOAD));
	}
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_thread_outlives_a_plugin_that_it_used),
		cmocka_unit_test(test_ids_that_a_thread_takes_as_it_ends_are_new),
		cmocka_unit_test(test_thousands_of_threads_start_at_once_within_few_descriptors),
	};

	plugin_path = argv[1];
	return cmocka_run_group_tests(tests, NULL, NULL);
}
