/* Readers beside a writer that laps them, and beside one that has moved to a new page. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rig.h"
#include "lib/client/handle.h"

#define TICKS_PER_S UINT64_C(50000000)

static void write_until_killed(struct rig *rig)
{
	struct knot knot = *publisher_newest(rig->page);

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (;;) {
		struct knot previous = knot;

		knot.ticks += TICKS_PER_S / 1000;
		knot.realtime_ns += NS_PER_MS;
		knot.monotonic_ns += NS_PER_MS;
		knot_link(&knot, &previous);
		publisher_append(rig->page, &knot);
	}
}

static void test_no_answer_is_torn_by_a_writer_or_by_its_death(void **state)
{
	struct rig *rig = *state;
	uint64_t seed = test_seed(), first_ticks = rig_knot(rig).ticks;
	struct timesync_device *device = rig_device(rig);

	rig->store_error = -ECONNREFUSED;
	for (int life = 0; life < 20; life++) {
		uint64_t goal = rig->page->end + 20 * (uint64_t)rig->page->capacity;
		size_t converted = 0, wrong = 0;
		pid_t writer = fork();

		if (writer == 0)
			write_until_killed(rig);
		while (rig->page->end < goal || converted < 1000) {
			/* Mostly the oldest knots, which are the next to be overwritten. */
			uint64_t position = page_ring_first(rig->page, rig->page->end) +
					    (random_below(&seed, rig->page->capacity) >>
					     random_below(&seed, 13));
			uint64_t elapsed = position * (TICKS_PER_S / 1000) + 7;
			int64_t ns;

			if (timesync_to_realtime(device, first_ticks + elapsed, &ns) == 0) {
				converted++;
				wrong += ns != RIG_START_NS + 20 * (int64_t)elapsed;
			}
		}
		kill(writer, SIGKILL);
		waitpid(writer, NULL, 0);
		assert_int_equal(wrong, 0);
	}
}

static void move_to_a_new_page(struct rig *rig)
{
	struct page_seed seed = { .info.name = "dut" };

	rig_run(rig, 5);
	seed.lineage = rig->page->lineage;
	seed.end = rig->page->end;
	seed.newest = *publisher_newest(rig->page);
	assert_true(page_read_epoch(rig->page, seed.newest.epoch, &seed.epoch));
	page_unmap(rig->page);
	assert_int_equal(publisher_create(&rig->runtime, &seed, NS_PER_S, &rig->page), 0);
	rig_run(rig, 20);
}

static void test_a_client_follows_the_daemon_to_a_new_page(void **state)
{
	struct rig *rig = *state;
	struct timesync_device *device = rig_device(rig);
	uint64_t ticks;
	int64_t ns;

	move_to_a_new_page(rig);
	assert_int_equal(timesync_to_realtime(device, rig->next.ticks, &ns), 0);
	assert_int_equal(ns, rig->next.realtime_ns);
	move_to_a_new_page(rig);
	assert_int_equal(timesync_to_ticks(device, rig->next.realtime_ns, NULL, &ticks), 0);
	assert_int_equal(ticks, rig->next.ticks);
}

static void test_a_handle_does_not_follow_to_another_history(void **state)
{
	struct rig *rig = *state;
	struct timesync_device *old = rig_device(rig);
	struct page_seed seed = { .info.name = "dut" };
	uint64_t ticks = rig_knot(rig).ticks + 1;

	rig_run(rig, 5);
	time_of(old, ticks, DEFAULTS);
	page_unmap(rig->page);
	assert_int_equal(publisher_create(&rig->runtime, &seed, NS_PER_S, &rig->page), 0);
	rig->next.ticks = ticks - 1;
	rig_knot(rig);
	rig_run(rig, 5);
	assert_int_equal(error_of(old, ticks, DEFAULTS), -EIDRM);
	assert_int_equal(error_of(old, ticks, QUERY(.epoch = 1)), -EIDRM);
	assert_int_equal(error_of(old, ticks, QUERY(.flags = TIMESYNC_ANY_EPOCH)), -EIDRM);
	assert_int_equal(time_of(rig_device(rig), ticks, DEFAULTS).epoch, 1);
}

static void test_a_header_is_not_trusted_after_it_is_mapped(void **state)
{
	static const uint32_t capacities[] = { 0, 2, UINT32_C(1) << 31 };
	struct rig *rig = *state;
	struct timesync_device *device = rig_device(rig);

	for (size_t i = 0; i < ARRAY_SIZE(capacities); i++) {
		rig->page->capacity = capacities[i];
		rig_run(rig, 9000);
		assert_int_equal(time_of(device, rig->next.ticks - 1, DEFAULTS).ns,
				 rig->next.realtime_ns - 20);
	}
	assert_int_equal(rig->fetches, 0);
}

/* ThreadSanitizer's runtime makes system calls of its own. */
#if !defined(__SANITIZE_THREAD__)
static int convert_with_no_system_call(struct rig *rig, struct timesync_device *device)
{
	struct sock_filter only_exit[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
	};
	struct sock_fprog filter = { ARRAY_SIZE(only_exit), only_exit };
	struct timesync_time time;
	int64_t ns;
	int r = 0;

	/* A conversion that took the handle's lock would now hang, and need a system call for it.
	 */
	pthread_mutex_lock(&rig->ts->lock);
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) < 0)
		return 1;
	for (size_t i = rig->count - 3600; i < rig->count; i++) {
		r |= timesync_to_realtime(device, rig->knots[i].ticks + 1, &ns);
		r |= timesync_convert(device, rig->knots[i].ticks, NULL, &time);
		r |= timesync_to_realtime_batch(device, &rig->knots[i].ticks, &ns, 1);
	}
	return r != 0;
}

static void test_recent_ticks_need_no_lock_and_no_system_call(void **state)
{
	struct rig *rig = *state;
	struct timesync_device *device = rig_device(rig);
	pid_t child;
	int status;

	rig_run(rig, 10000);
	child = fork();
	if (child == 0)
		syscall(SYS_exit_group, convert_with_no_system_call(rig, device));
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}
#endif

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(test_no_answer_is_torn_by_a_writer_or_by_its_death),
		RIG_TEST(test_a_client_follows_the_daemon_to_a_new_page),
		RIG_TEST(test_a_handle_does_not_follow_to_another_history),
		RIG_TEST(test_a_header_is_not_trusted_after_it_is_mapped),
#if !defined(__SANITIZE_THREAD__)
		RIG_TEST(test_recent_ticks_need_no_lock_and_no_system_call),
#endif
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
