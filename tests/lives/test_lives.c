/*
 * Whole lives of a host, against the truth. TIMESYNC_TEST_SEED picks the first seed and
 * TIMESYNC_TEST_LIVES says how many to live. A schedule as the argument is lived alone.
 * TIMESYNC_TEST_TRACE=1 prints events and the daemon's log, TIMESYNC_TEST_REFUSALS=1 calm refusals.
 */
#include <unistd.h>

#include "check.h"
#include "life.h"

#define DEFAULT_LIVES 300
#define MOST_CALM_REFUSALS 0.005

static char folder[64];

_Noreturn void give_up(const char *what, const char *file, int line)
{
	printf("Bail out! %s:%d: %s\n", file, line, what);
	exit(EXIT_FAILURE);
}

static void report(const struct tally *tally)
{
	printf("# %" PRIu64 " lives, %" PRIu64 " questions, %" PRIu64 " answers: %" PRIu64
	       " wrong or changed; %" PRIu64 " of %" PRIu64
	       " calm stamps with a near time refused\n",
	       tally->lives, tally->questions, tally->answers, tally->wrong, tally->calm_refusals,
	       tally->calm_questions);
	for (size_t i = 0; i < ARRAY_SIZE(tally->excuses) && tally->excuses[i].text; i++)
		printf("# %" PRIu64 " excused: %s\n", tally->excuses[i].count,
		       tally->excuses[i].text);
}

static void check(const struct tally *tally)
{
	report(tally);
	assert_int_equal(tally->wrong, 0);
	assert_true(tally->calm_questions > 0);
	assert_true((double)tally->calm_refusals <
		    MOST_CALM_REFUSALS * (double)tally->calm_questions);
}

static void test_lives_that_once_went_wrong(void **state)
{
	static const char *const schedules[] = {
		/* A reset during a release, an outage, a reboot; and two in one gap. */
		"start; wait 30; release; wait 600; reset; wait 900; resume; wait 20; ask",
		"start; wait 30; stop; wait 40; reset; wait 15; ask; reset; wait 100; start; wait 9; ask",
		"start; wait 20; ask; reboot 10; reset; start; wait 20; ask",
		"bits 32; hz 50e6; start; wait 20; release; wait 500; reset; wait 90; resume; wait 20; ask",
		/* An epoch ages out. */
		"max-age 12; start; wait 10; ask; reset; wait 10; ask; wait 10; ask; wait 20; ask",
		/* The store is locked at the start, and its history must join the device again. */
		"start; wait 20; ask; lose-pages; reset; lock; start; wait 9; ask; unlock; wait 9; ask",
		/* Pages are replaced, or lost with the store, while a client idles. */
		"start; wait 9; ask; period 0.5; reset; start; wait 9; ask",
		"start; wait 9; ask; lose-pages; lose-store; reset; start; wait 9; ask",
		/* An epoch that the store never got keeps its number. */
		"start; wait 9; lock; reset; wait 9; ask; kill; lose-pages; unlock; reset; start; wait 9; ask",
		/* Stamps from before the first reading, also once it has aged out or the clock is
		   set back. */
		"wait 13; start; wait 9; reset; wait 15; ask; max-age 8; wait 9; ask; step -44; wait 5; ask",
		"bits 32; hz 168e6; wait 255; reset; wait 59; start; wait 8; step -70; wait 0.02; ask",
		/* A client that has converted goes on doing so after the daemon has stopped. */
		"start; wait 20; ask; stop; ask; reset; wait 20; ask",
		"start; wait 20; ask; kill; reset; wait 16; ask",
		/* A young counter that is reset in a long gap comes back close to its old line. */
		"start; wait 5; reset; wait 0.02; release; wait 3733; resume; wait 12; ask",
		"start; wait 20; lock; lose-pages; reset; start; wait 10; lose-pages; wait 4111; start; wait 5; unlock; ask",
		/* Two boots show the same wall-clock times. */
		"start; wait 20; stop; reboot 100; reset; step -115; start; wait 20; ask",
		"start; wait 9; stop; reboot 1697; reset; wait 3; start; wait 1; step -2106; wait 9; ask",
		"bits 32; hz 168e6; start; wait 25; reboot 1233; reset; start; wait 6; step -573; wait 9; ask",
		"start; wait 20; stop; reboot 100; reset; step -115; wait 10; start; wait 20; ask",
		/* The same in the gap of a reboot, with stand-ins for lost knots beside it. */
		"seed 3009; bits 24; hz 1e6; wait 13.09; reset; wait 9.222; start; wait 3.959; step -40.05; wait 5.612; stop; reboot 25.29; reset; wait 4.822; reset; wait 1.071; set 526.9; wait 21.85; lock; start; wait 9.826; unlock; ask",
		/* A step back must not shorten the history that a locked store keeps out of reach.
		 */
		"seed 4521; hz 5e7; wait 4.803; reset; wait 2.06; start; wait 15.32; step -2388; wait 6.49; stop; reboot 16.91; reset; wait 12.13; lock; start; wait 7.566; ask",
		/* A stream that runs past the newest knot must not fall back into an earlier epoch.
		 */
		"seed 2573; hz 19.2e6; wait 1.978; start; wait 8.889; pause 1.05; wait 0.6663; pause 1.093; wait 5.559; ask; reset; wait 12.96; ask",
		/* An export from a page that was just deleted must not take in its successor's
		   knots. */
		"seed 2079; hz 5e7; wait 136.5; reset; wait 55.97; start; wait 8.558; stop; lose-pages; wait 0.9291; start; wait 14.03; ask; max-age 4.749; wait 0.07693; kill; lose-pages; wait 0.3556; lock; start; wait 0.1391; ask",
		/* A counter that wraps within a second is reset in a gap, and lands close to its
		   line. */
		"seed 934; bits 24; hz 19.2e6; wait 7.843; start; wait 11.39; release; wait 18.34; reset; wait 4.078; resume; wait 7.772; ask",
		/* The wall clock shows a time in the gap of a reboot, and again in a later gap. */
		"seed 261; wait 20.62; pause 2.576; start; wait 21.7; stop; reboot 6.312; reset; wait 20.61; reset; wait 16.09; start; wait 15.08; step -72.23; wait 8.437; release; wait 4.473; reset; wait 10.53; reset; wait 11.65; resume; wait 18.04; ask",
		/* The counter stands on the value that is the first to be read after a reboot. */
		"seed 1351; bits 24; hz 32768; wait 28.47; reset; wait 1.846; pause 4.554; start; wait 2.798; max-age 47.32; wait 0.2627; ask; pause 0.8331; wait 19.07; stop; reboot 303.2; wait 19.61; pause 0.8632; start; wait 10.03; ask",
		/* A stamp from just before a step back is later than the knot that first shows the
		   step. */
		"seed 3858; hz 32768; set 43.29; wait 0.2146; bits 64; wait 0.7423; ask; start; wait 14.71; reset; wait 9.372; ask; step -9.731; wait 4.826; reset; wait 6.451; ask",
		/* A near time just past the end of an excerpt, with two epochs about as near. */
		"seed 2372; wait 1.002; reset; wait 0.4355; start; wait 17.63; stop; reboot 5.412; reset; period 2; wait 7885; reset; wait 319.4; ask; start; wait 0.06071; ask; stop; period 1; wait 76.87; reset; wait 3.857; start; wait 12.61; release; wait 1.331; bits 32; wait 0.3253; resume; wait 0.2747; reset; wait 20.54; ask; ask",
		/* Quick resyncs, a tenth of a second apart, must not pass for the counter's step.
		 */
		"seed 1297; bits 24; hz 32768; wait 3.32; ask; start; wait 8.048; reset; wait 14.19; reset; wait 21.88; ask; ask",
		/* A store that lags cannot know that the clock which tells it "now" was set back.
		 */
		"seed 131; hz 5e7; set 3025; wait 1.854; reset; wait 0.9872; start; wait 12.75; release; wait 1762; resume; wait 0.4115; ask; reset; wait 7.017; step -9.377; wait 15.61; ask",
		/* A stamp from just before the zero of the first epoch, whose rate is still rough.
		 */
		"seed 4231; bits 24; hz 32768; wait 25.79; reset; wait 9.853; start; wait 4.465; kill; lose-pages; wait 0.3038; start; wait 4.433; ask",
		/* The clock is stepped while the counter shows an epoch's first value. */
		"seed 2869; bits 32; hz 1e6; wait 0.7947; start; wait 4.08; hz 32768; wait 5.111; reset; wait 0.07273; ask; step -11; wait 15; ask",
		"seed 2869; bits 32; hz 1e6; wait 0.7947; start; wait 4.08; hz 32768; wait 5.111; reset; wait 0.07273; ask; step 11; wait 15; ask",
		"hz 2e6; start; wait 9; ask; stop; hz 1e6; start; wait 9; ask",
	};
	struct tally tally = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(schedules); i++)
		life_live(schedules[i], folder, &tally);
	check(&tally);
	assert_int_equal(tally.calm_refusals, 0);
}

static void test_no_answer_is_wrong_or_changes(void **state)
{
	const char *text = getenv("TIMESYNC_TEST_LIVES");
	uint64_t count = text ? strtoull(text, NULL, 0) : DEFAULT_LIVES, seed = test_seed();
	char schedule[SCHEDULE_SIZE];
	struct tally tally = { 0 };

	for (uint64_t i = 0; i < count; i++) {
		schedule_generate(seed + i, schedule);
		life_live(schedule, folder, &tally);
	}
	check(&tally);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_lives_that_once_went_wrong),
		cmocka_unit_test(test_no_answer_is_wrong_or_changes),
	};
	struct tally tally = { 0 };
	int r;

	/* No two threads run at once. */
	sqlite3_config(SQLITE_CONFIG_SINGLETHREAD);
	sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
	/* A life commits and syncs some dozen times. */
	SET_TEXT(folder, "%s/timesync-lives-XXXXXX",
		 access("/dev/shm", W_OK) ? "/tmp" : "/dev/shm");
	REQUIRE(mkdtemp(folder));
	if (argc > 1) {
		life_live(argv[1], folder, &tally);
		report(&tally);
		r = tally.wrong > 0;
	} else {
		r = cmocka_run_group_tests(tests, NULL, NULL);
	}
	rmdir(folder);
	return r;
}
