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
#include "lib/timeline/history.h"

struct inquiry {
	struct life *life;
	struct timesync_device *device; /* NULL for the socket */
	struct answer answer;
};

static void print_answer(const struct life *life, const struct answer *answer, const char *what)
{
	static const char *const forms[] = { "an exact near time", "a rough near time",
					     "no option",	   "its epoch",
					     "its epoch and time", "near now" };
	static const char *const interfaces[] = { "a handle", "the socket", "the store", "a file",
						  "an excerpt" };
	const struct stamp *stamp = answer->stamp;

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

void life_complain(struct life *life, const struct answer *answer, const char *what)
{
	life->tally->wrong++;
	if (!life->has_complained || getenv("TIMESYNC_TEST_TRACE"))
		print_answer(life, answer, what);
	life->has_complained = true;
}

static void complain_unless(struct life *life, const struct answer *answer, const char *what,
			    const char *excuse)
{
	struct tally *tally = life->tally;
	size_t i = 0;

	if (!excuse) {
		life_complain(life, answer, what);
		return;
	}
	while (tally->excuses[i].text && tally->excuses[i].text != excuse)
		REQUIRE(++i < ARRAY_SIZE(tally->excuses));
	tally->excuses[i].text = excuse;
	tally->excuses[i].count++;
	if (getenv("TIMESYNC_TEST_EXCUSED"))
		print_answer(life, answer, excuse);
}

struct timesync_query query_for(const struct stamp *stamp, enum form form)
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

static int convert_seconds(struct timesync_device *device, const struct stamp *stamp,
			   const struct timesync_query *query, struct timesync_time *out)
{
	static const struct timesync_stamp_form form = { TIMESYNC_UNIT_S,
							 .order = TIMESYNC_ORDER_ANY };
	uint64_t hz = (uint64_t)world.runs[stamp->run].nominal_hz;
	struct timesync_decimal seconds = {
		(uint64_t)(((int128_t)stamp->ticks * NS_PER_S + hz / 2) / hz), .exponent = -9
	};
	struct timesync_stamps *stamps;
	int r;

	REQUIRE(timesync_open_stamps(device, &form, query, &stamps) == 0);
	r = timesync_convert_stamp(stamps, &seconds, out);
	timesync_close_stamps(stamps);
	return r;
}

static int convert(struct inquiry *inquiry, const struct stamp *stamp, enum form form)
{
	struct timesync_query query = query_for(stamp, form);
	struct timesync_time *out = &inquiry->answer.time;

	if (!inquiry->device)
		return convert_over_socket(stamp->ticks, &query, out);
	if (inquiry->life->is_in_seconds)
		return convert_seconds(inquiry->device, stamp, &query, out);
	return timesync_convert(inquiry->device, stamp->ticks, &query, out);
}

/* An epoch's number stands for one run of the counter, with that run's rate and width. */
static void check_epoch(struct inquiry *inquiry, struct stamp *stamp)
{
	const struct counter_run *run = &world.runs[stamp->run];
	uint32_t epoch = inquiry->answer.time.epoch;
	size_t *known = &inquiry->life->epoch_runs[epoch];
	struct timesync_epoch_info info;

	REQUIRE(epoch < LIFE_MAX_EPOCHS);
	if (*known && *known != stamp->run + 1 && !inquiry->life->is_restart_hidden[stamp->run])
		life_complain(inquiry->life, &inquiry->answer, "one epoch for two runs");
	*known = stamp->run + 1;
	if (!stamp->epoch)
		stamp->epoch = epoch;
	if (inquiry->device && timesync_describe_epoch(inquiry->device, epoch, &info) == 0 &&
	    (info.nominal_hz != run->nominal_hz || info.bits != run->bits))
		life_complain(inquiry->life, &inquiry->answer, "another epoch's rate or width");
}

static void count_refusal(struct inquiry *inquiry, int r)
{
	const struct answer *answer = &inquiry->answer;
	struct life *life = inquiry->life;
	bool is_served = the_daemon.source && !life->locker && answer->interface != VIA_EXCERPT;

	if (answer->form > FORM_ROUGH_NEAR || !answer->stamp->is_calm || !is_served ||
	    answer->stamp->made_ns > answer->source->end_ns)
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
	struct answer *answer = &inquiry->answer;
	struct life *life = inquiry->life;
	int r = convert(inquiry, stamp, form);

	answer->stamp = stamp;
	answer->form = form;
	life->tally->questions++;
	count_refusal(inquiry, r);
	if (r != 0)
		return;
	life->tally->answers++;
	if (!answer_is_right(answer))
		complain_unless(life, answer, "wrong", excuse_for(life, answer));
	if (excuse_may_lapse(life, answer))
		return;
	/* A source that lags may still be at the provisional answer. */
	if (stamp->settled_ns[form] && stamp->settled_ns[form] != answer->time.ns &&
	    (answer->time.settled || (answer->interface != VIA_EXCERPT &&
				      answer->source->end_ns >= stamp->settled_end_ns[form]))) {
		complain_unless(life, answer, "changed", excuse_for_change(life, answer));
	} else if (answer->time.settled && form != FORM_NEAR_NOW && !stamp->settled_ns[form]) {
		stamp->settled_ns[form] = answer->time.ns;
		stamp->settled_end_ns[form] = answer->interface == VIA_SOCKET ?
						      life->knots[life->knot_count - 1].made_ns :
						      answer->source->end_ns;
	}
	if (answer->time.settled && form == FORM_EXACT_NEAR && answer_is_right(answer) &&
	    answer->time.latest_ns - answer->time.earliest_ns < NS_PER_MS)
		check_epoch(inquiry, stamp);
}

static void learn_knowledge(const struct life *life, struct timesync_device *device,
			    struct knowledge *out)
{
	static struct timesync_dev_time_info knots[LIFE_MAX_KNOTS];
	const struct timeline *timeline = device->timeline;
	struct timesync_dev_time_info newest = { 0 };
	size_t count = 0, next = 0;
	uint64_t position = 0;
	struct stretch kept;
	struct view view;

	/* Without its daemon, a page has only its own knots. */
	if (timesync_read_history(device, &position, knots, ARRAY_SIZE(knots), &count) < 0) {
		position = timeline->page->ring_start + 1;
		timesync_read_history(device, &position, knots, ARRAY_SIZE(knots), &count);
	}
	/* Behind lost knots there may be some that the client has kept. */
	if (timesync_get_dev_time_info(device, &newest) < 0 && !count &&
	    view_open(device->timeline, &view) == 0 &&
	    view_stretch_before(&view, view.end, &kept) > 0)
		history_describe_knot(&view, kept.last_position, NULL, &kept.last, &newest);
	out->count = 0;
	out->first_kept = NULL;
	out->end_ns = INT64_MIN;
	for (size_t i = 0; i < life->knot_count; i++) {
		bool is_kept =
			next < count && knots[next].start_realtime_ns == life->knots[i].realtime_ns;
		bool is_newest = newest.start_realtime_ns == life->knots[i].realtime_ns;

		if (is_kept || is_newest ||
		    (!next && newest.epoch && out->end_ns == INT64_MIN &&
		     life->knots[i].made_ns > life->lost_ns))
			out->knots[out->count++] = &life->knots[i];
		if (is_newest)
			out->end_ns = life->knots[i].made_ns;
		if (is_kept && !next)
			out->first_kept = &life->knots[i];
		next += is_kept;
	}
	out->predicts = timeline->source->is_live && !timeline->page->withheld && newest.epoch &&
			world_clock_ns(CLOCK_MONOTONIC) - newest.start_monotonic_ns <
				life_forecast_ns(life);
}

/* Reading the history runs the store's thread, which may age some of it out. */
static void learn_lasting_knowledge(const struct life *life, struct timesync_device *device,
				    struct knowledge *out)
{
	uint64_t oldest;

	do {
		oldest = device->timeline->page->oldest;
		learn_knowledge(life, device, out);
	} while (oldest != device->timeline->page->oldest);
}

static void ask_all(struct life *life, struct timesync *ts, enum interface interface)
{
	static struct knowledge source;
	struct inquiry inquiry = { life, .answer = { .interface = interface, .source = &source } };
	struct timesync_device *device;

	if (timesync_get_device(ts, "dut", &device) < 0)
		return;
	/* These come straight after the handle. An excerpt must know as much as the whole,
	 * but for the steps of the wall clock. */
	if (interface == VIA_HANDLE || interface == VIA_STORE)
		learn_lasting_knowledge(life, device, &source);
	source.predicts &= interface <= VIA_SOCKET;
	if (interface == VIA_EXCERPT && life->step_back_count)
		learn_knowledge(life, device, &source);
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
	if (inquiry.device)
		agreement_check(life, device, interface);
}

/* A handle means its own epoch or nothing. Once the daemon tracks another, it means nothing. */
static void check_handles(struct life *life)
{
	const struct source *source = the_daemon.source;
	static struct knowledge known;
	struct answer answer = { .form = FORM_EPOCH, .source = &known };

	/* Nobody can tell a client that its page was deleted, so it finds out on leaving its cache.
	 */
	if (life->handle_count && life->has_lost_pages)
		timesync_get_dev_time_info(life->handles[0].device,
					   &(struct timesync_dev_time_info){ 0 });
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
			if (answer.time.epoch != epoch || has_ended) {
				life_complain(life, &answer, "an old handle");
			} else if (stamp->epoch == epoch && !answer_is_right(&answer)) {
				learn_lasting_knowledge(life, life->handles[i].device, &known);
				complain_unless(life, &answer, "an old handle",
						excuse_for(life, &answer));
			}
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
	REQUIRE(life->stamp_count);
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
		if (the_daemon.source && !life->is_in_seconds)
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
