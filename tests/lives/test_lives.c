/*
 * Whole lives of a host, against the truth. TIMESYNC_TEST_SEED picks the first seed and
 * TIMESYNC_TEST_LIVES says how many to live. A schedule as the argument is lived alone.
 * TIMESYNC_TEST_TRACE=1 prints events and the daemon's log, TIMESYNC_TEST_REFUSALS=1 calm refusals,
 * and TIMESYNC_TEST_EXCUSED=1 each miss that is excused.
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

/* clang-format off */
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
	/* Stamps from before the first reading, also once it has aged out or the clock is set
	 * back. */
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
	/* A step back must not shorten the history that a locked store keeps out of reach. */
	"seed 4521; hz 5e7; wait 4.803; reset; wait 2.06; start; wait 15.32; step -2388; wait 6.49; stop; reboot 16.91; reset; wait 12.13; lock; start; wait 7.566; ask",
	/* A stream that runs past the newest knot must not fall back into an earlier epoch. */
	"seed 2573; hz 19.2e6; wait 1.978; start; wait 8.889; pause 1.05; wait 0.6663; pause 1.093; wait 5.559; ask; reset; wait 12.96; ask",
	/* An export from a page that was just deleted must not take in its successor's knots. */
	"seed 2079; hz 5e7; wait 136.5; reset; wait 55.97; start; wait 8.558; stop; lose-pages; wait 0.9291; start; wait 14.03; ask; max-age 4.749; wait 0.07693; kill; lose-pages; wait 0.3556; lock; start; wait 0.1391; ask",
	/* A counter that wraps within a second is reset in a gap, and lands close to its line. */
	"seed 934; bits 24; hz 19.2e6; wait 7.843; start; wait 11.39; release; wait 18.34; reset; wait 4.078; resume; wait 7.772; ask",
	/* The wall clock shows a time in the gap of a reboot, and again in a later gap. */
	"seed 261; wait 20.62; pause 2.576; start; wait 21.7; stop; reboot 6.312; reset; wait 20.61; reset; wait 16.09; start; wait 15.08; step -72.23; wait 8.437; release; wait 4.473; reset; wait 10.53; reset; wait 11.65; resume; wait 18.04; ask",
	/* The counter stands on the value that is the first to be read after a reboot. */
	"seed 1351; bits 24; hz 32768; wait 28.47; reset; wait 1.846; pause 4.554; start; wait 2.798; max-age 47.32; wait 0.2627; ask; pause 0.8331; wait 19.07; stop; reboot 303.2; wait 19.61; pause 0.8632; start; wait 10.03; ask",
	/* A stamp from just before a step back is later than the knot that first shows the step. */
	"seed 3858; hz 32768; set 43.29; wait 0.2146; bits 64; wait 0.7423; ask; start; wait 14.71; reset; wait 9.372; ask; step -9.731; wait 4.826; reset; wait 6.451; ask",
	/* A near time just past the end of an excerpt, with two epochs about as near. */
	"seed 2372; wait 1.002; reset; wait 0.4355; start; wait 17.63; stop; reboot 5.412; reset; period 2; wait 7885; reset; wait 319.4; ask; start; wait 0.06071; ask; stop; period 1; wait 76.87; reset; wait 3.857; start; wait 12.61; release; wait 1.331; bits 32; wait 0.3253; resume; wait 0.2747; reset; wait 20.54; ask; ask",
	/* Quick resyncs, a tenth of a second apart, must not pass for the counter's step. */
	"seed 1297; bits 24; hz 32768; wait 3.32; ask; start; wait 8.048; reset; wait 14.19; reset; wait 21.88; ask; ask",
	/* A store that lags cannot know that the clock which tells it "now" was set back. */
	"seed 131; hz 5e7; set 3025; wait 1.854; reset; wait 0.9872; start; wait 12.75; release; wait 1762; resume; wait 0.4115; ask; reset; wait 7.017; step -9.377; wait 15.61; ask",
	/* A stamp from just before the zero of the first epoch, whose rate is still rough. */
	"seed 4231; bits 24; hz 32768; wait 25.79; reset; wait 9.853; start; wait 4.465; kill; lose-pages; wait 0.3038; start; wait 4.433; ask",
	/* The clock is stepped while the counter shows an epoch's first value. */
	"seed 2869; bits 32; hz 1e6; wait 0.7947; start; wait 4.08; hz 32768; wait 5.111; reset; wait 0.07273; ask; step -11; wait 15; ask",
	"seed 2869; bits 32; hz 1e6; wait 0.7947; start; wait 4.08; hz 32768; wait 5.111; reset; wait 0.07273; ask; step 11; wait 15; ask",
	"hz 2e6; start; wait 9; ask; stop; hz 1e6; start; wait 9; ask",
	/* The clock is set back in a reboot, by less than the host was down, or by more. */
	"start; wait 20; stop; reboot 10; step -25; reset; wait 30; start; wait 20; ask",
	"seed 2942; bits 24; hz 2e6; start; wait 16; stop; reboot 113.5; wait 102.6; reset; wait 41.65; step -201.6; wait 48.04; start; wait 12.07; ask",
	"seed 4868; seconds; wait 10.02; start; wait 4.046; kill; reboot 39.1; step -56.2; reset; wait 3.718; reset; wait 57.88; start; wait 17.21; ask",
	"seed 2824; hz 1.92e+07; pushed; set 981.5; wait 1.576; bits 64; wait 0.06832; bits 48; wait 0.4581; start; wait 2.702; step 172; wait 7.577; stop; reboot 8.181; step -10.45; reset; wait 1.596; bits 48; wait 1.536; ask; start; wait 0.02314; ask",
	/* The same while the store is out of reach, and after knots that it never got. */
	"seed 2971; bits 24; hz 1e+06; wait 0.04541; reset; wait 0.3081; start; wait 7.36; stop; reboot 6.137; step -18.42; reset; period 1; wait 0.1185; bits 48; wait 1.076; lock; start; wait 9.657; ask; unlock; reset; wait 6.269; unlock; kill; period 0.5; wait 0.3103; reset; wait 0.5294; hz 1.92e+07; wait 15.99; start; wait 4.18; ask",
	"seed 7670; bits 24; hz 32768; wait 1.16; start; wait 3.841; lock; wait 1.44; unlock; lock; wait 9.683; step -69.69; wait 0.02642; stop; reboot 5.344; reset; wait 0.4843; pause 0.673; start; wait 2.088; ask; unlock; ask",
	/* A time from a long gap comes round again just past the end of an excerpt. */
	"seed 2920; bits 24; hz 32768; seconds; wait 5.425; reset; wait 8.23; reset; wait 92.85; start; wait 23.32; pause 0.02558; wait 10.1; kill; wait 453.7; step -622.8; wait 3583; start; wait 7.605; lock; wait 10.37; ask; unlock; ask",
	/* An answer that trusts a forecast must not outlive it in a cache. */
	"seed 12894; bits 64; hz 1.68e+08; wait 2034; bits 32; wait 4917; start; wait 20.59; reset; wait 0.06219; ask; kill; wait 1.779; reset; wait 10.62; pause 4.133; ask; lock; start; wait 4.364; reset; wait 0.07396; ask",
	/* A client is left with a deleted page, whose forecast has yet to run out. */
	"seed 3561; bits 64; hz 1e+06; wait 0.4788; reset; wait 1.136; ask; start; wait 3.089; release; wait 0.2571; reset; wait 2.768; reset; wait 0.04619; resume; wait 13.31; ask; kill; lose-pages; period 1; wait 0.2016; pause 0.5298; start; wait 0.1345; ask; ask",
	/* Stamps in seconds reach back, but not past a zero, a step or a boot. */
	"seed 772; hz 1.92e+07; seconds; wait 3.698; reset; wait 8.949; start; wait 11.4; ask",
	"seed 1346; bits 32; seconds; wait 2.101; reset; wait 1.366; bits 48; wait 0.2216; start; wait 2.815; stop; wait 1.118e+04; step -210; wait 4917; lock; start; wait 2.27; ask",
	"seed 433; bits 64; hz 5e+07; seconds; wait 5.945; start; wait 3.664; reset; wait 10.83; max-age 36.93; wait 8.986; ask; suspend 1.281; wait 7.531; stop; wait 10.77; start; wait 4.268; ask",
	"seed 6757; bits 24; hz 32768; pushed; seconds; set 2.469e+04; wait 4.049; reset; wait 7.478; start; wait 3.124; reset; wait 0.03465; set 21.42; wait 0.3403; stop; reboot 9.693; step -12.16; reset; period 1; wait 0.4606; hz 1e+06; wait 0.4346; start; wait 7.048; ask",
	"seed 41569; bits 32; hz 1.68e+08; pushed; seconds; wait 0.892; reset; wait 21.49; reset; wait 12.04; step -52.29; wait 4.816; start; wait 8.246; pause 0.04851; wait 24.07; ask; hz 32768; wait 0.2267; stop; reboot 5.319; period 2; wait 0.135; start; wait 6.674; reset; wait 7.679; ask",
	/* The counter stands on the first value of the history, or of a later epoch. */
	"seed 259; bits 32; hz 5e+07; seconds; wait 0.8896; pause 0.4689; start; wait 2.912; ask",
	"seed 1446; bits 32; hz 32768; wait 15.49; pause 1.814; start; wait 7.295; ask",
	"seed 636; bits 64; hz 5e+07; seconds; set 382.4; wait 28.11; reset; wait 5.178; reset; wait 12.27; start; wait 21.29; hz 32768; wait 5.925; ask; release; wait 6.166; pause 17.05; resume; wait 1.49; ask",
	/* A pusher's new width is lost in a crash, and it pushes on. */
	"seed 1615; bits 24; hz 32768; pushed; wait 1081; ask; start; wait 3.598; stop; lose-pages; wait 9.096; bits 32; wait 0.4436; start; wait 0.9962; kill; lose-pages; wait 1.912e+04; reset; wait 700; start; wait 9.522; ask",
	/* After a restart and one push, a long silence must not pass for the usual pace. */
	"seed 25795; bits 32; hz 1.92e+07; pushed; start; wait 8; stop; wait 368.2; start; wait 0.3847; release; wait 232.1; reset; wait 8339; resume; wait 12.13; ask",
	"seed 17003; bits 24; hz 32768; pushed; set 5.969e+05; wait 10.58; start; wait 14.23; kill; wait 3818; start; wait 4.096; release; wait 2.617; resume; wait 4.651; release; wait 354; reset; wait 320.7; set 1.026; wait 705.4; pause 734.5; ask; resume; wait 0.0101; ask; release; wait 1798; reset; wait 307.5; resume; wait 5.069; ask; ask",
	/* A near time from outside the history, which the clock may have shown in a gap too. */
	"seed 947; bits 32; hz 1e+06; wait 14.44; reset; wait 85.44; start; wait 21.92; suspend 49.09; wait 11.73; release; wait 9081; step -2183; wait 1789; resume; wait 6.204; ask; reset; wait 0.1186; ask; release; wait 0.6096; reset; wait 0.1286; reset; wait 0.9068; resume; wait 23.5; ask",
	"seed 478; bits 24; hz 1e+06; wait 2.474; start; wait 11.78; release; wait 3.326; step -13.95; wait 9.144; resume; wait 10.32; reset; wait 11.8; ask",
	/* The same for a time of a later boot, which a step in an earlier one had skipped. */
	"seed 4136; bits 64; hz 5e+07; pushed; set 2296; wait 1100; start; wait 2.054; stop; reboot 44.31; step -80.34; reset; wait 1.266; reset; wait 2.741; start; wait 6.759; step 281.9; wait 6.37; ask; kill; reboot 30.73; wait 3.491; reset; wait 0.9577; reset; wait 1.428; step -60.78; wait 8.906; pause 0.4178; lock; start; wait 15.39; unlock; bits 32; wait 6.397; unlock; ask",
	"seed 24587; bits 64; hz 5e+07; wait 509.4; reset; wait 2938; start; wait 9.498; reset; wait 0.06135; ask; step 83.57; wait 13.95; kill; reboot 7.87; step -26.58; reset; wait 8.249; reset; wait 0.3784; start; wait 15.66; ask",
	"seed 39098; bits 24; hz 32768; pushed; seconds; set 47.11; wait 15.78; reset; wait 0.8424; start; wait 10.53; step -15.27; wait 0.2423; ask; suspend 7.194; wait 4.949; bits 32; wait 0.07242; ask; reset; wait 9.991; ask",
	/* A near time that was still to come is put off by a step back. */
	"seed 19490; bits 32; hz 5e+07; seconds; wait 0.03841; set 1749; wait 1.945; start; wait 7.745; pause 1.782; wait 0.4096; ask; step -65.79; wait 19.49; pause 3.875; wait 21.64; stop; wait 234.2; start; wait 8.035; ask",
	/* A counter is set unwatched, and a bound of an hour holds its stamp by chance. */
	"seed 12704; bits 24; hz 32768; seconds; wait 866.6; reset; wait 326.7; reset; wait 1971; start; wait 8.465; stop; lose-pages; wait 1.664e+04; start; wait 2.235; lock; wait 10.32; ask; unlock; stop; lose-pages; wait 0.6446; set 144.9; wait 0.1719; ask; start; wait 17.1; ask",
	/* A near time in a suspend lies inside the gap, not at its edge. */
	"seed 22445; bits 64; hz 1.68e+08; wait 2.3; bits 32; wait 0.2228; reset; wait 0.9234; start; wait 17.97; kill; lose-pages; wait 99.38; reset; wait 32.34; ask; start; wait 23.17; kill; wait 203; reset; wait 1.731e+04; reset; wait 8014; start; wait 13.46; ask; set 328.6; wait 0.01691; suspend 5.52; wait 7.67; ask",
	/* Knots that are out of reach went on for longer than a clock that was set back shows. */
	"seed 32482; bits 64; hz 1.68e+08; wait 0.03006; reset; wait 0.7042; hz 32768; wait 1.985; pause 1.283; start; wait 4.024; kill; period 1; wait 0.9624; reset; wait 0.1092; lock; start; wait 7.015; ask; lock; wait 7.176; unlock; stop; reboot 5.865; step -13.23; reset; period 2; wait 0.5865; reset; wait 0.03216; lock; start; wait 7.968; unlock; ask",
	/* An excerpt that ends where knots were lost. */
	"seed 77685; bits 24; hz 1e+06; pushed; seconds; set 1.891e+04; wait 243.7; reset; wait 23.04; start; wait 3.274; lock; wait 13.93; ask; hz 2e+06; wait 21.69; kill; reboot 438.3; reset; period 2; wait 0.04334; hz 32768; wait 0.05333; reset; wait 1.313; start; wait 4.617; ask; unlock; lock; wait 10.07; unlock; ask",
	/* A pause before the history, at a time that a step back repeats. */
	"seed 97772; bits 32; hz 5e+07; pushed; seconds; wait 10.07; set 544.8; wait 138.8; pause 126.9; ask; start; wait 3.025; stop; wait 568.7; step -448.2; wait 2884; lock; start; wait 11.5; ask",
	/* A line that is kept for other near times must heed a narrower epoch that is out of sight. */
	"seed 11169; bits 64; hz 1.68e+08; seconds; wait 0.08829; ask; start; wait 4.423; max-age 44.15; wait 7.191; ask; max-age 26.87; wait 12.32; ask; bits 32; wait 9.933; ask",
	/* A step back shortens a reboot that lost knots, and a wide bound holds the truth by chance. */
	"seed 35302; bits 32; hz 1e+06; seconds; wait 136.7; start; wait 12.15; lock; wait 24.06; ask; kill; reboot 11.25; step -53.54; reset; wait 0.1517; reset; wait 0.1558; reset; wait 0.257; start; wait 13.3; ask; unlock; pause 1.328; wait 15.46; ask; unlock; stop; wait 158.6; pause 5.985; start; wait 13.45; ask",
	/* After a step back an earlier boot seems later, yet this epoch did not begin after the near time. */
	"seed 27108; bits 64; hz 1.92e+07; seconds; wait 0.3742; reset; wait 0.1916; pause 0.06057; ask; start; wait 13.24; reset; wait 4.688; kill; reboot 549.4; step -3765; period 2; wait 0.9148; hz 32768; wait 1.598; lock; start; wait 19.09; unlock; ask",
	/* For a second a client may keep to a deleted page, which is told of no step. */
	"seed 96021; bits 24; hz 1e+06; wait 19.85; reset; wait 2.703; start; wait 5.969; pause 0.3303; wait 10.09; kill; reboot 144.1; reset; wait 600.5; reset; wait 1.111e+04; lock; start; wait 16.77; ask; unlock; kill; lose-pages; lose-store; wait 0.1873; start; wait 0.02312; unlock; step 542.6; wait 0.154; unlock; ask",
	/* The value that a counter stood at lasts until its next tick. */
	"seed 1096; bits 24; hz 32768; set 1113; wait 95.24; start; wait 10.51; hz 32768; wait 21.8; pause 0.5256; wait 11.66; ask",
	/* A later gap, or a long segment, must not draw a settled answer away. */
	"seed 4297; bits 32; hz 5e+07; seconds; wait 9.44; bits 48; wait 1.996; start; wait 3.009; stop; wait 5.256; reset; wait 0.4826; start; wait 13.28; hz 2e+06; wait 11.85; ask; pause 0.1696; wait 19.74; ask",
	"seed 1220; bits 32; hz 1e+06; wait 0.5571; set 131.3; wait 13.84; hz 1.92e+07; wait 2.926; start; wait 5.685; stop; reboot 503.5; lose-store; wait 0.8556; reset; wait 1.18; lock; start; wait 0.1763; ask; reset; wait 0.053; unlock; release; wait 8.367; resume; wait 12.24; unlock; ask",
	/* An epoch's record of all before it does not tell all, so the search must go on. */
	"seed 17620; bits 64; hz 1.68e+08; seconds; wait 8.296; reset; wait 5.254; start; wait 4.933; stop; reboot 33.54; step -42.42; reset; wait 0.7361; hz 1e+06; wait 0.4371; ask; lock; start; wait 23.45; ask; unlock; lock; wait 0.316; unlock; suspend 1.169; wait 20.63; ask",
	"seed 19930; bits 32; hz 1.68e+08; seconds; wait 611; reset; wait 1.194e+04; reset; wait 976.7; start; wait 4.907; release; wait 0.8474; bits 64; wait 2.294; reset; wait 17.46; ask; resume; wait 4.61; lock; wait 6.85; ask; pause 0.07503; wait 8.439; ask",
	/* A rough near time is skipped by one step, and shown after another. */
	"seed 46703; bits 24; hz 1e+06; wait 0.3921; reset; wait 1.332; start; wait 15.88; step 29; wait 11.95; ask; step -29.87; wait 7.347; ask; pause 3.07; wait 9.302; pause 0.5397; wait 22.48; ask",
	/* A stamp in seconds counts wraps of an epoch that an excerpt leaves out. */
	"seed 39104; bits 24; hz 1e+06; seconds; set 2417; wait 38.89; set 327.7; wait 83.21; start; wait 14.31; reset; wait 8.407; bits 64; wait 5.315; stop; wait 355.8; start; wait 0.4016; ask",
	"seed 501; bits 64; hz 1.68e+08; seconds; wait 541.5; bits 32; wait 562.6; start; wait 15.46; lock; wait 19.97; hz 1.92e+07; wait 18.81; unlock; lock; wait 17.7; ask; stop; period 0.5; wait 8.826; start; wait 12.66; unlock; ask",
	/* The nearest place is in an earlier boot, just before its clock was set back. */
	"seed 19068; bits 64; hz 1.92e+07; seconds; wait 0.8769; reset; wait 0.553; reset; wait 0.9033; start; wait 17.84; step -128.7; wait 6.099; stop; reboot 78.93; reset; period 1; wait 3.791; reset; wait 25.7; reset; wait 6.914; lock; start; wait 22.26; ask; unlock; reset; wait 13.43; reset; wait 11.69; ask",
	/* Nothing reaches back over knots that were lost. */
	"seed 32977; bits 32; hz 5e+07; seconds; wait 5.442; reset; wait 210.1; start; wait 2.338; stop; reboot 927.3; reset; wait 1.015e+04; lock; start; wait 17.45; ask; stop; lose-pages; wait 3.559; start; wait 6.512; unlock; ask",
	/* A step back ages out, with the knots round a near time. */
	"seed 191; bits 32; hz 1.68e+08; wait 9.879; start; wait 21.85; lock; wait 4.462; ask; unlock; step -11.93; wait 5.58; ask; unlock; max-age 12.72; wait 4.959; unlock; max-age 9.044; wait 5.938; ask; ask",
	/* An excerpt begins with a value on which the counter had stood. */
	"seed 18764; bits 24; hz 1e+06; wait 1.668e+04; reset; wait 1.302e+04; start; wait 5.223; max-age 25.68; wait 17.11; ask; release; wait 0.05606; bits 48; wait 0.05158; bits 64; wait 0.08369; resume; wait 7.031; stop; wait 25.83; reset; wait 0.3649; hz 32768; wait 3.549; step -57.25; wait 11.2; pause 0.4302; start; wait 6.543; ask",
	/* History that joins again went further than a clock that was set back shows. */
	"seed 20416; bits 64; hz 5e+07; seconds; wait 18.18; reset; wait 36.73; hz 32768; wait 7.264; start; wait 8.956; release; wait 14.78; resume; wait 0.01982; stop; reboot 6.338; step -43.01; reset; wait 0.3081; reset; wait 0.086; reset; wait 1.319; lock; start; wait 12.54; max-age 19.99; wait 21.72; unlock; ask",
	/* A suspend hides part of a step back in the same gap. */
	"seed 31607; bits 64; hz 1.68e+08; pushed; wait 7.425; start; wait 14.57; kill; period 0.5; wait 24.33; reset; wait 3.062; start; wait 20.25; step -149.5; wait 0.0137; ask; suspend 9.58; wait 8.104; ask",
	/* After a step back, a line that is kept for "now" must cover no other place. */
	"seed 22699; bits 32; hz 1e+06; pushed; wait 25.96; reset; wait 18.22; start; wait 6.325; hz 32768; wait 4.237; release; wait 9618; step -6508; wait 323.6; resume; wait 19.06; ask",
	"seed 35750; bits 64; hz 1.68e+08; wait 1.795; reset; wait 0.4214; start; wait 4.66; release; wait 0.6562; reset; wait 0.7119; resume; wait 17.18; stop; reboot 58.73; step -138.1; reset; wait 2.375; reset; wait 1.356; start; wait 12.86; step -0.3581; wait 24.15; ask; ask",
	/* A client with a deleted page must not take older knots from a daemon of another history. */
	"seed 66550; bits 64; hz 1.68e+08; pushed; wait 2618; start; wait 3.495; stop; reboot 49.96; reset; period 0.5; wait 11.02; reset; wait 23.77; bits 48; wait 0.5918; start; wait 12.9; ask; stop; reboot 210.4; reset; wait 0.1801; lock; start; wait 16.99; ask; lock; wait 0.1027; unlock; kill; lose-pages; lose-store; wait 0.716; reset; wait 0.2713; lock; start; wait 0.2873; ask; ask",
	/* Nothing says how long a reboot took, so a fresh stamp of an unwatched boot has no place. */
	"seed 69596; bits 64; hz 1e+06; pushed; set 46.98; wait 2.446; reset; wait 9.043; ask; start; wait 24.08; lock; wait 4.196; ask; unlock; kill; reboot 104.8; step -470; reset; wait 1.283; start; wait 8.205; ask; unlock; stop; reboot 12.28; step -28.62; wait 1.065; start; wait 0.06929; unlock; ask",
	/* A near time lies between two steps forwards, in one gap. */
	"seed 296; hz 1.68e+08; wait 0.5781; start; wait 11.33; hz 1e+06; wait 8.373; step 523.1; wait 1.586; kill; lose-pages; wait 1.24; set 329.3; wait 0.3174; step 21.94; wait 7.004; lock; start; wait 24.87; ask",
	/* A long segment must not draw the answer from a gap that is nearer than its line. */
	"seed 15109; bits 64; hz 1e+06; seconds; wait 11.29; reset; wait 0.316; start; wait 5.404; reset; wait 4.833; kill; lose-pages; wait 0.8627; start; wait 5.997; ask; reset; wait 20.15; suspend 266.4; wait 17.35; ask",
	/* A restart in a silence must not pass for wander among an epoch's first bursts. */
	"seed 911372; bits 32; hz 1e+06; pushed; wait 0.4091; reset; wait 0.04239; start; wait 2.076; stop; reboot 24.68; lose-store; wait 6991; reset; wait 1672; set 127.4; wait 3283; start; wait 0.06884; release; wait 3068; reset; wait 387.2; step 7.377e+04; wait 1.693e+04; resume; wait 1.142; release; wait 8314; set 244.3; wait 1.724e+04; reset; wait 754.2; resume; wait 4.784; ask",
	/* A pause just after a step must not bring an earlier wrap near. */
	"seed 1640; bits 32; hz 1.68e+08; wait 15.6; reset; wait 27.38; start; wait 2.441; kill; reboot 27.75; step -10.36; reset; wait 1.539e+04; reset; wait 5874; start; wait 11.78; step -0.002065; wait 17; pause 2.707; wait 0.01283; step -0.1184; wait 6.441; release; wait 0.7291; step 2.535; wait 2.24; resume; wait 12.89; pause 6.419; wait 9.988; ask",
	/* The present lies in history that an excerpt leaves out. */
	"seed 27297; bits 32; hz 1.92e+07; pushed; set 17.5; wait 2.417; reset; wait 25.43; start; wait 17.13; pause 0.05734; wait 8.561; pause 13.29; wait 13.58; pause 2.251; wait 5.22; ask; pause 0.1235; wait 12.77; set 23.08; wait 9.102; ask; ask",
	/* A restart is likelier than a far place, even while a forecast lasts. */
	"seed 30572; bits 24; hz 32768; pushed; set 1.278e+04; wait 1.298; reset; wait 6.491; pause 8.93; start; wait 22.66; release; wait 48.27; bits 32; wait 141.6; reset; wait 7.645; resume; wait 6.009; release; wait 1.384; step -4.97; wait 1.341; resume; wait 0.7697; ask; release; wait 290.7; resume; wait 0.2669; kill; lose-pages; lose-store; wait 2.213; reset; wait 21.33; ask; start; wait 0.0824; ask; max-age 48.75; wait 4.028; ask",
	/* A stamp in seconds counts wraps of a faster epoch that an excerpt leaves out. */
	"seed 9396; bits 32; hz 5e+07; pushed; seconds; wait 118.7; ask; start; wait 14.08; release; wait 0.4695; hz 1e+06; wait 0.3554; resume; wait 15.08; suspend 54.43; wait 18.68; ask; suspend 24.82; wait 0.4205; lock; wait 9.973; stop; wait 19.64; bits 32; wait 7.544; ask; start; wait 21.74; hz 1e+06; wait 18.6; unlock; ask",
	/* A time comes round again just past a last knot that predicts nothing. */
	"seed 27807; bits 24; hz 32768; pushed; wait 1.417; start; wait 2.202; step 4.977; wait 21.58; step -27.4; wait 14.03; reset; wait 0.4728; hz 1e+06; wait 4.48; ask; max-age 19.25; wait 6.347; pause 0.01446; wait 6.509; ask",
	/* A counter that has never wrapped is small only after a restart. */
	"seed 4805; bits 32; hz 32768; start; wait 23.93; stop; wait 0.8118; reset; wait 3.02; reset; wait 2; ask",
	"seed 4805; bits 32; hz 32768; pushed; start; wait 23.93; stop; wait 0.8118; reset; wait 3.02; reset; wait 2; ask",
	"seed 93069; bits 32; hz 1e+06; seconds; set 219.8; wait 0.4689; start; wait 14.35; stop; reboot 573.6; step -2685; reset; wait 5.168; reset; wait 11.59; ask; start; wait 0.03187; ask; step -90; wait 0.142; max-age 6.14; wait 24.13; ask; stop; wait 19.89; reset; wait 2.64; start; wait 14.91; ask",
	/* The knot of a value that stood belongs to the run that showed it. */
	"seed 35804; bits 32; hz 1.68e+08; set 1564; wait 1.218; reset; wait 0.5048; start; wait 6.119; reset; wait 7.963; ask; pause 0.6217; wait 0.01292; ask; release; wait 0.03367; set 33.11; wait 0.0568; resume; wait 7.885; ask",
	/* Two resets within one period. */
	"set 500; start; wait 5.1; reset; wait 0.3; reset; wait 9; ask",
};
/* clang-format on */

static void test_lives_that_once_went_wrong(void **state)
{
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
