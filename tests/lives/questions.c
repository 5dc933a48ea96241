/* Asks about the stamps, and holds each answer against the truth and against all earlier answers.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "life.h"
#include "daemon/store/store_file.h"
#include "lib/base/random.h"

struct inquiry {
	struct life *life;
	struct timesync_device *device; /* NULL for the socket */
	struct answer answer;
};

static void complain(struct life *life, const struct answer *answer, const char *what)
{
	static const char *const forms[] = { "an exact near time", "a rough near time",
					     "no option",	   "its epoch",
					     "its epoch and time", "near now" };
	static const char *const interfaces[] = { "a handle", "the socket", "the store", "a file",
						  "an excerpt" };
	const struct stamp *stamp = answer->stamp;

	life->tally->wrong++;
	if (life->has_complained && !getenv("TIMESYNC_TEST_TRACE"))
		return;
	life->has_complained = true;
	printf("# %s: at %.3f s, %" PRIu64
	       " from %.6f s with %s through %s on clock %d gave epoch %" PRIu32
	       ", %s, %+.6f s [%+.6f, %+.6f]\n#   \"%s\"\n",
	       what, (double)world.now_ns / 1e9, stamp->ticks, (double)stamp->made_ns / 1e9,
	       forms[answer->form], interfaces[answer->interface], stamp->clock, answer->time.epoch,
	       answer->time.settled ? "settled" : "provisional",
	       (double)(answer->time.ns - stamp->true_ns) / 1e9,
	       (double)(answer->time.earliest_ns - stamp->true_ns) / 1e9,
	       (double)(answer->time.latest_ns - stamp->true_ns) / 1e9, life->schedule);
}

static bool is_right(const struct answer *answer)
{
	return answer->stamp->true_ns >= answer->time.earliest_ns &&
	       answer->stamp->true_ns <= answer->time.latest_ns;
}

static void complain_unless(struct life *life, const struct answer *answer, const char *what,
			    const char *excuse)
{
	struct tally *tally = life->tally;
	size_t i = 0;

	if (!excuse) {
		complain(life, answer, what);
		return;
	}
	while (tally->excuses[i].text && tally->excuses[i].text != excuse)
		REQUIRE(++i < ARRAY_SIZE(tally->excuses));
	tally->excuses[i].text = excuse;
	tally->excuses[i].count++;
}

static struct timesync_query query_for(const struct stamp *stamp, enum form form)
{
	static const uint32_t flags[] = { TIMESYNC_NEAR, TIMESYNC_NEAR,	   TIMESYNC_ANY_EPOCH, 0,
					  TIMESYNC_NEAR, TIMESYNC_NEAR_NOW };

	return (struct timesync_query){
		.clock = stamp->clock,
		.flags = flags[form],
		.epoch = form == FORM_EPOCH || form == FORM_EPOCH_AND_NEAR ? stamp->epoch : 0,
		.near_ns = form == FORM_ROUGH_NEAR ? stamp->rough_ns : stamp->wall_ns,
	};
}

static int convert_over_socket(uint64_t ticks, const struct timesync_query *query,
			       struct timesync_time *out)
{
	struct {
		struct wire_name name;
		struct timesync_query query;
		uint64_t ticks;
	} request = { { "dut" }, *query, ticks };
	struct wire_time time;
	struct wire_call call = { WIRE_CONVERT, &request, sizeof(request), &time, sizeof(time), 0 };
	int r = daemon_call(NULL, &call);

	if (r != 0 || time.status)
		return r ? r : time.status;
	*out = (struct timesync_time){ time.ns,	   time.earliest_ns, time.latest_ns,
				       time.epoch, time.settled,     time.warming_up };
	return 0;
}

/* An epoch's number stands for one run of the counter, with that run's rate and width. */
static void check_epoch(struct inquiry *inquiry, struct stamp *stamp)
{
	const struct counter_run *run = &world.runs[stamp->run];
	uint32_t epoch = inquiry->answer.time.epoch;
	size_t *known = &inquiry->life->epoch_runs[epoch];
	struct timesync_epoch_info info;

	REQUIRE(epoch < LIFE_MAX_EPOCHS);
	if (*known && *known != stamp->run + 1)
		complain(inquiry->life, &inquiry->answer, "one epoch for two runs");
	*known = stamp->run + 1;
	if (!stamp->epoch)
		stamp->epoch = epoch;
	if (inquiry->device && timesync_describe_epoch(inquiry->device, epoch, &info) == 0 &&
	    (info.nominal_hz != run->nominal_hz || info.bits != run->bits))
		complain(inquiry->life, &inquiry->answer, "another epoch's rate or width");
}

static void count_refusal(struct inquiry *inquiry, int r)
{
	const struct answer *answer = &inquiry->answer;
	struct life *life = inquiry->life;
	bool is_served = the_daemon.source && !life->locker && answer->interface != VIA_EXCERPT;

	if (answer->form > FORM_ROUGH_NEAR || !answer->stamp->is_calm || !is_served ||
	    answer->stamp->made_ns > answer->source_end_ns)
		return;
	life->tally->calm_questions++;
	life->tally->calm_refusals += r != 0;
	if (r != 0 && getenv("TIMESYNC_TEST_REFUSALS"))
		printf("# refused: %s, stamp of %.3f s, form %d, interface %d, at %.3f s\n#   \"%s\"\n",
		       strerror(-r), (double)answer->stamp->made_ns / 1e9, answer->form,
		       answer->interface, (double)world.now_ns / 1e9, life->schedule);
}

static void ask_one(struct inquiry *inquiry, struct stamp *stamp, enum form form)
{
	struct timesync_query query = query_for(stamp, form);
	struct answer *answer = &inquiry->answer;
	struct life *life = inquiry->life;
	int r = inquiry->device ?
			timesync_convert(inquiry->device, stamp->ticks, &query, &answer->time) :
			convert_over_socket(stamp->ticks, &query, &answer->time);

	answer->stamp = stamp;
	answer->form = form;
	life->tally->questions++;
	count_refusal(inquiry, r);
	if (r != 0)
		return;
	life->tally->answers++;
	if (!is_right(answer))
		complain_unless(life, answer, "wrong", excuse_for(life, answer));
	if (stamp->settled_ns[form] && stamp->settled_ns[form] != answer->time.ns) {
		complain_unless(life, answer, "changed", excuse_for_change(answer));
	} else if (answer->time.settled && form != FORM_NEAR_NOW && !stamp->settled_ns[form]) {
		stamp->settled_ns[form] = answer->time.ns;
		stamp->settled_end_ns[form] = answer->source_end_ns;
	}
	if (answer->time.settled && form == FORM_EXACT_NEAR && is_right(answer) &&
	    answer->time.latest_ns - answer->time.earliest_ns < NS_PER_MS)
		check_epoch(inquiry, stamp);
}

/* A batch keeps the line of one value for the next, so that line must cover no other place. */
static void check_batch(struct inquiry *inquiry, enum form form)
{
	struct life *life = inquiry->life;
	struct stamp *stamp = &life->stamps[random_below(&life->random, life->stamp_count)];
	struct timesync_query query = query_for(stamp, form);
	uint64_t ticks[8];
	int64_t ns[ARRAY_SIZE(ticks)];

	for (size_t i = 0; i < ARRAY_SIZE(ticks); i++)
		ticks[i] = stamp->ticks +
			   (i % 2 ? 1 : UINT64_MAX) * i * random_below(&life->random, 1 << 3 * i);
	timesync_convert_batch(inquiry->device, ticks, &query, ns, NULL, NULL, ARRAY_SIZE(ticks));
	inquiry->answer.stamp = stamp;
	inquiry->answer.form = form;
	for (size_t i = 0; i < ARRAY_SIZE(ticks); i++) {
		int64_t alone_ns;

		timesync_convert_batch(inquiry->device, &ticks[i], &query, &alone_ns, NULL, NULL,
				       1);
		if (alone_ns != ns[i])
			complain(life, &inquiry->answer, "a batch round this stamp differs");
	}
}

static void find_source_end(struct inquiry *inquiry, struct timesync_device *device)
{
	const struct life *life = inquiry->life;
	const struct timeline *timeline = device->timeline;
	struct answer *answer = &inquiry->answer;
	struct timesync_dev_time_info newest;

	answer->source_end_ns = INT64_MIN;
	answer->source_predicts = false;
	if (timesync_get_dev_time_info(device, &newest) < 0)
		return;
	for (size_t i = 0; i < life->knot_count; i++)
		if (life->knots[i].position == newest.position)
			answer->source_end_ns = life->knots[i].made_ns;
	answer->source_predicts = timeline->source->is_live && !timeline->page->withheld &&
				  world_clock_ns(CLOCK_MONOTONIC) - newest.start_monotonic_ns <
					  10 * MAX(life->longest_period_ns, NS_PER_S);
}

static void ask_all(struct life *life, struct timesync *ts, enum interface interface)
{
	struct inquiry inquiry = { life, .answer.interface = interface };
	struct timesync_device *device;

	if (timesync_get_device(ts, "dut", &device) < 0)
		return;
	/* An excerpt must know as much as the history that it was cut from. */
	find_source_end(&inquiry, interface == VIA_EXCERPT ?
					  life->handles[life->handle_count - 1].device :
					  device);
	inquiry.answer.source_predicts &= interface != VIA_EXCERPT;
	inquiry.device = interface == VIA_SOCKET ? NULL : device;
	for (size_t i = 0; i < life->stamp_count; i++) {
		struct stamp *stamp = &life->stamps[i];

		/* Each request that needs the store costs two switches of thread. */
		if (interface == VIA_SOCKET && i + 1 < life->stamp_count &&
		    random_below(&life->random, 8))
			continue;
		for (enum form form = 0; form < FORM_COUNT; form++)
			if (form == FORM_NEAR_NOW ? stamp->made_ns == world.now_ns :
						    form < FORM_EPOCH || stamp->epoch)
				ask_one(&inquiry, stamp, form);
	}
	if (inquiry.device) {
		check_batch(&inquiry, FORM_ROUGH_NEAR);
		check_batch(&inquiry, FORM_BARE);
	}
}

/* A handle means its own epoch or nothing. Once the daemon tracks another, it means nothing. */
static void check_handles(struct life *life)
{
	const struct source *source = the_daemon.source;
	struct answer answer = { .form = FORM_EPOCH, .source_end_ns = INT64_MAX };

	for (size_t i = 0; i < life->handle_count; i++) {
		uint32_t epoch = life->handles[i].epoch;
		bool has_ended =
			source && source->info.epoch > epoch &&
			world.now_ns - life->event_ns > 2 * MAX(life->longest_period_ns, NS_PER_S);

		for (size_t j = 0; j < life->stamp_count; j++) {
			const struct stamp *stamp = answer.stamp = &life->stamps[j];
			struct timesync_query query = { .clock = stamp->clock };

			if (timesync_convert(life->handles[i].device, stamp->ticks, &query,
					     &answer.time) < 0)
				continue;
			if (answer.time.epoch != epoch || has_ended ||
			    (stamp->epoch == epoch && !is_right(&answer)))
				complain(life, &answer, "an old handle");
		}
	}
}

static void keep_handle(struct life *life)
{
	struct timesync_device *device;

	REQUIRE(life->handle_count < LIFE_MAX_HANDLES);
	if (timesync_get_device(life->client, "dut", &device) < 0)
		return;
	life->handles[life->handle_count].device = device;
	life->handles[life->handle_count++].epoch = device->epoch;
}

static void ask_export(struct life *life, enum interface interface, int64_t from_ns, int64_t to_ns)
{
	int fd = open(life->file_path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	int r = timesync_export(life->client, fd, NULL, 0, from_ns, to_ns);
	struct timesync *ts;

	close(fd);
	if (r < 0)
		return;
	REQUIRE(timesync_open_file(life->file_path, &ts) == 0);
	ask_all(life, ts, interface);
	timesync_close(ts);
}

static int64_t some_wall_ns(struct life *life)
{
	return life->stamps[random_below(&life->random, life->stamp_count)].wall_ns;
}

void questions_ask(struct life *life)
{
	static const struct backend backend = { .call = daemon_call };
	struct timesync *store;
	int64_t one_ns, other_ns;

	life_make_stamp(life);
	for (size_t i = 0; i < life->stamp_count; i++)
		life->stamps[i].is_calm &=
			world_clock_ns(CLOCK_REALTIME) - life->stamps[i].wall_ns <
			the_daemon.config.history_max_age_ns - 5 * NS_PER_S;
	if (!life->client)
		handle_open_pages(the_daemon.config.runtime_dir, &backend, NULL, 16, &life->client);
	if (life->client) {
		check_handles(life);
		keep_handle(life);
		ask_all(life, life->client, VIA_HANDLE);
		if (the_daemon.source)
			ask_all(life, life->client, VIA_SOCKET);
		ask_export(life, VIA_FILE, INT64_MIN, INT64_MAX);
		one_ns = some_wall_ns(life);
		other_ns = some_wall_ns(life);
		ask_export(life, VIA_EXCERPT, MIN(one_ns, other_ns), MAX(one_ns, other_ns));
	}
	if (store_file_open(the_daemon.config.store_path, &store) == 0) {
		ask_all(life, store, VIA_STORE);
		timesync_close(store);
	}
}
