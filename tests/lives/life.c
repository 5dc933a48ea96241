/* Carries a schedule out. It is a list of events, each a word and perhaps a number. */
#include "life.h"

#include <dirent.h>
#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/estimator/host_log.h"
#include "daemon/estimator/knot_maker.h"
#include "lib/base/random.h"

#define STAMPS_PER_WAIT 3
/* A stamp is calm this far from any event, and a rough near time is off by less. */
#define CALM_NS (4 * NS_PER_S)
#define ROUGH_NS NS_PER_S

static struct config *const config = &the_daemon.config;

static int64_t from_s(double s)
{
	return llround(s * 1e9);
}

struct stamp *life_make_stamp(struct life *life)
{
	static const int clocks[] = { CLOCK_REALTIME, CLOCK_REALTIME, CLOCK_MONOTONIC,
				      CLOCK_MONOTONIC_RAW, CLOCK_BOOTTIME };
	const struct counter_run *run = &world.runs[world.run];
	double wrap_ns = (double)counter_mask(run->bits) / run->nominal_hz * 1e9;
	int clock = clocks[random_below(&life->random, ARRAY_SIZE(clocks))];
	double off_ns = (2 * random_fraction(&life->random) - 1) * MIN(wrap_ns * 0.45, ROUGH_NS);

	if (life->stamp_count == LIFE_MAX_STAMPS)
		return NULL;
	life->stamps[life->stamp_count] = (struct stamp){
		.made_ns = world.now_ns,
		.ticks = world_ticks(world.run),
		.run = world.run,
		.clock = clock,
		.true_ns = world_clock_ns(clock),
		.wall_ns = world_clock_ns(CLOCK_REALTIME),
		.slept_ns = world.slept_ns,
		.rough_ns = world_clock_ns(CLOCK_REALTIME) + (int64_t)off_ns,
		.is_in_pause = run->paused_ns && world_ticks(world.run) == run->paused_ticks,
		.paused_at_ns = run->paused_at_ns,
		.is_calm = daemon_burst_due_ns() < INT64_MAX && !life->step_back_count &&
			   world.now_ns - MAX(life->event_ns, life->deaf_until_ns) > CALM_NS,
	};
	return &life->stamps[life->stamp_count++];
}

static void take_burst(struct life *life)
{
	size_t count = daemon_take_burst();

	while (count) {
		const struct page *page = the_daemon.source->page;
		const struct knot *knot = page_slot(page, page->end - count--);
		int64_t made_ns =
			world.now_ns - (world_clock_ns(CLOCK_BOOTTIME) - knot->boottime_ns);
		struct knot_truth *truth = &life->knots[life->knot_count];
		/* The margin of a value that stood reaches far past its reading. */
		int64_t read_by_ns = made_ns + (knot->spread_ppb == SPREAD_UNKNOWN_PPB ?
							MIN(knot->bracket_ns, knot->late_ns) :
							knot->late_ns);
		size_t run = world.run;

		REQUIRE(life->knot_count < LIFE_MAX_KNOTS);
		while (world.runs[run].began_ns > read_by_ns)
			run--;
		*truth = (struct knot_truth){ .made_ns = made_ns,
					      .realtime_ns = knot->realtime_ns,
					      .uptime_ns = knot->boottime_ns,
					      .slept_ns = world.slept_ns,
					      .early_ns = knot->early_ns,
					      .late_ns = knot->late_ns,
					      .ticks = knot->ticks & counter_mask(knot->bits),
					      .position = page->end - count - 1,
					      .boot = world.boot,
					      .epoch = knot->epoch,
					      .run = run };
		for (size_t i = life->knot_count; i-- > 0 && life->knots[i].epoch >= knot->epoch;)
			if (life->knots[i].position + 1 == truth->position) {
				excuse_note_neighbours(life, &life->knots[i], truth);
				break;
			}
		life->knot_count++;
	}
}

static void run_until(struct life *life, int64_t until_ns)
{
	for (;;) {
		int64_t wait_ns = daemon_burst_due_ns() - world_clock_ns(CLOCK_MONOTONIC);

		if (wait_ns > until_ns - world.now_ns)
			break;
		world.now_ns += MAX(wait_ns, 0);
		take_burst(life);
	}
	world.now_ns = MAX(world.now_ns, until_ns);
}

/* Faults gather at the edges, so half of the stamps are made there. */
static void pass_time(struct life *life, double s)
{
	int64_t start_ns = world.now_ns;

	for (int i = 0; i < STAMPS_PER_WAIT; i++) {
		double share = random_fraction(&life->random);

		if (i != 1 && random_below(&life->random, 2))
			share = i ? 1 - pow(share, 6) : pow(share, 6);
		run_until(life, start_ns + from_s(s * (i + share) / STAMPS_PER_WAIT));
		life_make_stamp(life);
	}
	run_until(life, start_ns + from_s(s));
}

static void disturb_since(struct life *life, int64_t since_ns)
{
	for (struct stamp *stamp = life->stamps; stamp < life->stamps + life->stamp_count; stamp++)
		if (stamp->made_ns >= since_ns)
			stamp->is_calm = false;
}

static void note_loss(struct life *life)
{
	life->lost_ns = world.now_ns;
	for (size_t i = 0; i < life->stamp_count; i++)
		life->stamps[i].is_calm = false;
}

static void remove_files(const char *folder, const char *kept_suffix)
{
	DIR *directory = opendir(folder);
	struct dirent *entry;

	while (directory && (entry = readdir(directory)))
		if (!kept_suffix || !strstr(entry->d_name, kept_suffix))
			unlinkat(dirfd(directory), entry->d_name, 0);
	if (directory)
		closedir(directory);
}

static void set_lock(struct life *life, double is_locked)
{
	if (is_locked && !life->locker && access(config->store_path, F_OK) == 0) {
		REQUIRE(sqlite3_open(config->store_path, &life->locker) == SQLITE_OK);
		REQUIRE(sqlite3_exec(life->locker, "BEGIN EXCLUSIVE", NULL, NULL, NULL) ==
			SQLITE_OK);
	} else if (!is_locked && life->locker) {
		sqlite3_close(life->locker);
		life->locker = NULL;
		if (the_daemon.source)
			pass_time(life, 1.1);
		if (the_daemon.source)
			daemon_run_store();
	}
}

static void start(struct life *life, double unused)
{
	if (!the_daemon.source)
		daemon_start();
}

static void stop(struct life *life, double unused)
{
	if (the_daemon.source)
		daemon_stop(true);
}

static void kill_daemon(struct life *life, double unused)
{
	bool was_locked = life->locker;

	if (!the_daemon.source)
		return;
	set_lock(life, true);
	daemon_stop(false);
	set_lock(life, was_locked);
}

static void close_client(struct life *life)
{
	timesync_close(life->client);
	life->client = NULL;
	life->handle_count = 0;
}

/* Whatever the store did not have is lost with them. */
static void lose_pages(struct life *life, double unused)
{
	stop(life, 0);
	remove_files(config->runtime_dir, NULL);
	life->has_lost_pages = true;
	life->lost_pages_ns = world.now_ns;
	if (life->has_unstored_knots)
		note_loss(life);
}

static void lose_store(struct life *life, double unused)
{
	stop(life, 0);
	set_lock(life, false);
	remove_files(life->store_folder, ".epochs");
	note_loss(life);
}

static void reboot(struct life *life, double down_s)
{
	lose_pages(life, 0);
	close_client(life);
	world.now_ns += from_s(down_s / 2);
	world.booted_ns = world.now_ns;
	world.slept_ns = 0;
	world.boot++;
	the_daemon.is_open = false;
	pass_time(life, down_s / 2);
}

static void tell_of_step(struct life *life)
{
	/* A push that may have been read before the step is dropped. */
	if (the_daemon.is_pushed)
		life->deaf_until_ns = world.now_ns + LATEST_PUSH_NS;
	if (the_daemon.source)
		source_on_clock_step(the_daemon.source);
	else
		life->untold_step_ns = world.now_ns;
}

static void step_clock(struct life *life, double s)
{
	world.stepped_ns += from_s(s);
	tell_of_step(life);
	if (s > 0)
		return;
	REQUIRE(life->step_back_count < ARRAY_SIZE(life->repeats));
	life->repeats[life->step_back_count++] =
		(struct span){ world_clock_ns(CLOCK_REALTIME),
			       world_clock_ns(CLOCK_REALTIME) - from_s(s) };
	disturb_since(life, 0);
}

/* The counter runs on, and is stamped half way. */
static void suspend(struct life *life, double s)
{
	world.now_ns += from_s(s / 2);
	world.slept_ns += from_s(s / 2);
	life->event_ns = world.now_ns;
	life_make_stamp(life);
	world.now_ns += from_s(s / 2);
	world.slept_ns += from_s(s / 2);
	tell_of_step(life);
}

static void reset(struct life *life, double unused)
{
	world_restart_counter();
}

static void pause_counter(struct life *life, double s)
{
	REQUIRE(life->pause_count < ARRAY_SIZE(life->pauses));
	life->pauses[life->pause_count++] = (struct span){ world.now_ns, world.now_ns + from_s(s) };
	world.runs[world.run].paused_ticks = world_ticks(world.run);
	world.runs[world.run].paused_ns += from_s(s);
	world.runs[world.run].paused_at_ns = world.now_ns;
	world.runs[world.run].resumes_ns = world.now_ns + from_s(s);
	life->event_ns = world.now_ns + from_s(s);
	pass_time(life, s);
}

static void set_counter(struct life *life, double s)
{
	struct counter_run *run = world_restart_counter();

	run->start_ticks = s * run->nominal_hz;
}

static void set_rate(struct life *life, double hz)
{
	world_restart_counter()->nominal_hz = hz;
	the_daemon.is_open = false;
}

static void set_bits(struct life *life, double bits)
{
	world_restart_counter()->bits = (unsigned int)bits;
	the_daemon.is_open = false;
}

static void set_released(struct life *life, double is_released)
{
	if (the_daemon.source)
		daemon_set_released(is_released != 0);
}

static void set_period(struct life *life, double s)
{
	stop(life, 0);
	config->period_ns = from_s(s);
	life->longest_period_ns = MAX(life->longest_period_ns, config->period_ns);
}

static void set_max_age(struct life *life, double s)
{
	config->history_max_age_ns = from_s(s);
	if (the_daemon.source)
		store_thread_set_limits(the_daemon.service.store_thread, config);
}

static void set_seed(struct life *life, double seed)
{
	world.random = life->random = (uint64_t)seed;
	world.ppm = 100 * random_fraction(&life->random) - 50;
}

static void use_pushes(struct life *life, double unused)
{
	the_daemon.is_pushed = true;
}

static void use_seconds(struct life *life, double unused)
{
	life->is_in_seconds = true;
}

static void ask(struct life *life, double unused)
{
	questions_ask(life);
}

static const struct event {
	const char *word;
	void (*happen)(struct life *life, double number);
	double number; /* unless one follows the word */
	bool is_quiet; /* it does not disturb the watching of the counter */
} events[] = {
	{ "seed", set_seed, 0, true },
	{ "pushed", use_pushes, 0, true },
	{ "seconds", use_seconds, 0, true },
	{ "wait", pass_time, 0, true },
	{ "ask", ask, 0, true },
	{ "max-age", set_max_age, 0, true },
	{ "lock", set_lock, true, true },
	{ "unlock", set_lock, false, true },
	{ "start", start, 0, false },
	{ "stop", stop, 0, false },
	{ "kill", kill_daemon, 0, false },
	{ "period", set_period, 0, false },
	{ "release", set_released, true, false },
	{ "resume", set_released, false, false },
	{ "lose-pages", lose_pages, 0, false },
	{ "lose-store", lose_store, 0, false },
	{ "reboot", reboot, 0, false },
	{ "step", step_clock, 0, false },
	{ "suspend", suspend, 0, false },
	{ "reset", reset, 0, false },
	{ "pause", pause_counter, 0, false },
	{ "set", set_counter, 0, false },
	{ "hz", set_rate, 0, false },
	{ "bits", set_bits, 0, false },
};

static const char *carry_out_next(struct life *life, const char *text)
{
	const struct event *event = events;
	size_t length = strcspn(text, " ;");
	double number;
	char *end;

	while (strlen(event->word) != length || strncmp(event->word, text, length) != 0)
		REQUIRE(++event < events + ARRAY_SIZE(events));
	number = strtod(text + length, &end);
	if (getenv("TIMESYNC_TEST_TRACE"))
		printf("# %.6f s: > %.*s\n", (double)world.now_ns / 1e9, (int)(end - text), text);
	if (!event->is_quiet)
		disturb_since(life, world.now_ns - CALM_NS);
	life->has_unstored_knots |= life->locker || event->happen == kill_daemon;
	event->happen(life, end == text + length ? event->number : number);
	if (!event->is_quiet)
		life->event_ns = world.now_ns;
	return end + strspn(end, " ;");
}

/* Making a store takes as long as a quarter of a life. */
static void copy_empty_store(const struct life *life)
{
	static char bytes[1 << 18];
	static size_t size;
	struct store store;
	FILE *file;

	REQUIRE(mkdir(life->store_folder, 0700) == 0);
	if (!size) {
		REQUIRE(store_open(&store, config->store_path, true) == 0);
		store_leave_wal_mode(&store);
		store_close(&store);
	}
	file = fopen(config->store_path, size ? "wbe" : "rbe");
	REQUIRE(file);
	size = size ? fwrite(bytes, 1, size, file) : fread(bytes, 1, sizeof(bytes), file);
	REQUIRE(fclose(file) == 0 && size && size < sizeof(bytes));
}

void life_live(const char *schedule, const char *folder, struct tally *tally)
{
	struct life *life = calloc(1, sizeof(*life));

	REQUIRE(life);
	life->schedule = schedule;
	life->tally = tally;
	world = (struct world){ .booted_ns = -30 * NS_PER_S,
				.runs[0] = { .nominal_hz = 1e6, .bits = 64 } };
	the_daemon.is_pushed = the_daemon.is_open = false;
	the_daemon.pushed_ns = -NS_PER_DAY;
	*config = (struct config){ .period_ns = NS_PER_S,
				   .min_period_ns = NS_PER_S / 10,
				   .history_max_age_ns = 7 * NS_PER_DAY,
				   .history_max_bytes = 1 << 30 };
	SET_TEXT(config->runtime_dir, "%s/run", folder);
	SET_TEXT(life->store_folder, "%s/store", folder);
	SET_TEXT(config->store_path, "%s/timesync.db", life->store_folder);
	SET_TEXT(life->file_path, "%s/exported", life->store_folder);

	copy_empty_store(life);
	for (const char *text = schedule; *text;)
		text = carry_out_next(life, text);

	close_client(life);
	stop(life, 0);
	set_lock(life, false);
	remove_files(config->runtime_dir, NULL);
	remove_files(life->store_folder, NULL);
	rmdir(config->runtime_dir);
	rmdir(life->store_folder);
	tally->lives++;
	free(life);
}
