#include "log_world.h"

#include <math.h>

#include "check.h"

/* Events are this many bursts apart, since two in one gap can read the same as none. */
#define EVENT_BURSTS 20
#define MOST_MIXED_EVENTS 4

#define PICK(world, ...)                                \
	((const double[]){ __VA_ARGS__ })[random_below( \
		&(world)->random, ARRAY_SIZE(((const double[]){ __VA_ARGS__ })))]

static double between(struct world *world, double least, double most)
{
	return least * pow(most / least, random_fraction(&world->random));
}

static double plus_minus_one(struct world *world)
{
	return 2 * random_fraction(&world->random) - 1;
}

static double awake_until_ns(const struct world *world, int64_t moment_ns)
{
	int64_t ns = moment_ns + world->phase_ns;
	int64_t awake_ns = world->cycle_ns ? ns / world->cycle_ns * world->awake_ns +
						     MIN(ns % world->cycle_ns, world->awake_ns) :
					     moment_ns;
	int64_t piece = MIN(awake_ns / world->piece_ns, WORLD_PIECES - 1);
	const double *own_ns = &world->own_ns[piece];

	return own_ns[0] + (own_ns[1] - own_ns[0]) * (double)(awake_ns - piece * world->piece_ns) /
				   (double)world->piece_ns;
}

static uint64_t ticks_with_error(const struct world *world, int64_t moment_ns, double error_ns)
{
	uint64_t start_ticks = world->start_ticks;
	double counted_ns = 0, since_ns = 0, speed = 1;

	for (const struct world_event *event = world->events;
	     event < world->events + world->event_count && event->from_ns <= moment_ns; event++) {
		double from_ns = awake_until_ns(world, event->from_ns);
		double until_ns = awake_until_ns(world, MIN(event->until_ns, moment_ns));

		counted_ns += (from_ns - since_ns) * speed;
		since_ns = from_ns;
		if (event->kind == WORLD_RESET || event->kind == WORLD_RESET_IN_SILENCE)
			counted_ns = (double)(start_ticks = 0);
		else if (event->kind == WORLD_PAUSE || event->kind == WORLD_PAUSE_IN_SILENCE)
			since_ns = until_ns;
		else if (event->kind == WORLD_JUMP)
			counted_ns += event->size;
		else if (event->kind == WORLD_NEW_SPEED)
			speed *= event->size;
		else if (event->kind == WORLD_DIP)
			counted_ns += (until_ns - from_ns) * speed * (event->size - 1);
	}
	counted_ns += (awake_until_ns(world, moment_ns) - since_ns) * speed + error_ns;
	return (start_ticks + (uint64_t)(int64_t)floor(counted_ns * world->hz / 1e9)) &
	       counter_mask(world->bits);
}

uint64_t world_ticks(const struct world *world, int64_t moment_ns)
{
	return ticks_with_error(world, moment_ns, 0);
}

int64_t world_wall_ns(const struct world *world, int64_t moment_ns)
{
	int64_t ns = WORLD_START_NS + moment_ns;

	for (size_t i = 0; i < world->event_count; i++)
		if (world->events[i].kind == WORLD_CLOCK_STEP &&
		    world->events[i].from_ns <= moment_ns)
			ns += (int64_t)world->events[i].size;
	return ns;
}

bool world_looks_between(const struct world *world, int64_t one_ns, int64_t other_ns)
{
	for (size_t i = 0; i < world->look_count; i++)
		if ((world->looks_ns[i] < one_ns) != (world->looks_ns[i] < other_ns))
			return true;
	return false;
}

bool world_shows(const struct world *world, uint64_t ticks, int64_t earliest_ns, int64_t latest_ns)
{
	/* The clock stands at one offset from the start, and at another from each event. */
	for (size_t i = 0; i <= world->event_count; i++) {
		int64_t since_ns = i ? world->events[i - 1].from_ns : 0;
		int64_t until_ns =
			i < world->event_count ? world->events[i].from_ns - 1 : INT64_MAX;
		int64_t offset_ns = world_wall_ns(world, since_ns) - since_ns;
		int64_t from_ns = MAX(earliest_ns - offset_ns, since_ns);
		int64_t to_ns = MIN(latest_ns - offset_ns, until_ns);
		uint64_t mask = counter_mask(world->bits), first = world_ticks(world, from_ns);

		if (from_ns <= to_ns &&
		    ((ticks - first) & mask) <= ((world_ticks(world, to_ns) - first) & mask))
			return true;
	}
	return false;
}

static double wrap_ns(const struct world *world)
{
	return ldexp(1e9 / world->hz, (int)world->bits);
}

bool world_is_calm(const struct world *world, int64_t moment_ns)
{
	int64_t room_ns =
		world->plan == WORLD_MIXED ? 4 * world->period_ns : world->period_ns * 3 / 2;

	if (world->plan == WORLD_ONE_DIP)
		return wrap_ns(world) > 4 * (double)world->period_ns;
	for (size_t i = 0; i < world->event_count; i++) {
		const struct world_event *event = &world->events[i];

		if (event->kind >= WORLD_SILENCE && event->kind <= WORLD_PAUSE_IN_SILENCE)
			return false;
		if (moment_ns > event->from_ns - room_ns && moment_ns < event->until_ns + room_ns)
			return false;
	}
	return moment_ns > world->bursts_ns[2] &&
	       moment_ns < world->bursts_ns[world->burst_count - 3];
}

static uint64_t reply(const struct world *world, int64_t moment_ns)
{
	for (const struct world_event *event = world->events;
	     event < world->events + world->event_count; event++) {
		if (moment_ns < event->from_ns || moment_ns >= event->until_ns)
			continue;
		if (event->kind == WORLD_FALSE_BURSTS)
			return ticks_with_error(world, moment_ns, event->size);
		if (event->kind == WORLD_BLANK_BURSTS)
			return event->size < 0 ? 0 : counter_mask(world->bits);
	}
	return world_ticks(world, moment_ns);
}

/* Often a whole number of wraps and one period, which is what a step of the clock would leave. */
static int64_t choose_silence_ns(struct world *world)
{
	double lap_ns = ldexp(1e9 / world->hz, (int)MIN(world->bits, 36));

	if (random_below(&world->random, 2) || lap_ns > 300e9)
		return (int64_t)between(world, 2 * (double)world->period_ns, 20000e9);
	return (int64_t)(lap_ns * round(between(world, 1, 60)));
}

/* Returns how long the logger sleeps. */
static int64_t add_event(struct world *world, int64_t gap_from_ns)
{
	struct world_event *event = &world->events[world->event_count++];
	double period_ns = (double)world->period_ns;
	int64_t silence_ns = 0;

	event->kind = (enum world_event_kind)random_below(&world->random, WORLD_EVENT_KINDS);
	/* Order alone cannot tell that a reply or a time is false. */
	if (world->kind != WORLD_CRYSTAL && event->kind != WORLD_BLANK_BURSTS)
		event->kind = (enum world_event_kind)PICK(world, WORLD_RESET, WORLD_PAUSE,
							  WORLD_BLANK_BURSTS);
	if (event->kind >= WORLD_SILENCE && event->kind <= WORLD_PAUSE_IN_SILENCE)
		silence_ns = choose_silence_ns(world);
	event->from_ns = gap_from_ns + (int64_t)(random_fraction(&world->random) *
						 (period_ns + (double)silence_ns));
	event->until_ns = event->from_ns + (int64_t)(period_ns * between(world, 0.01, 6));
	if (event->kind == WORLD_PAUSE_IN_SILENCE)
		event->until_ns =
			event->from_ns +
			(int64_t)(random_fraction(&world->random) *
				  (double)MAX(gap_from_ns + silence_ns - event->from_ns, 0));
	event->size = PICK(world, -1, 1) * between(world, 20e6, world->bits == 64 ? 3600e9 : 0.5e9);
	if (event->kind == WORLD_JUMP)
		event->size = fabs(event->size);
	else if (event->kind == WORLD_NEW_SPEED || event->kind == WORLD_DIP)
		event->size = PICK(world, 0.5, 0.9, 0.99, 1.01, 1.1);
	return silence_ns;
}

static void choose_schedule(struct world *world)
{
	int64_t moment_ns = NS_PER_S;
	double jitter_ns = (double)world->period_ns * PICK(world, 1e-5, 1e-3, 0.3);
	size_t events = random_below(&world->random, MOST_MIXED_EVENTS + 1);

	world->burst_count = events ? events * EVENT_BURSTS + EVENT_BURSTS / 2 :
				      8 + random_below(&world->random, 52);
	for (size_t i = 0; i < world->burst_count; i++) {
		world->bursts_ns[i] =
			moment_ns + (int64_t)(jitter_ns * random_fraction(&world->random));
		if (i % EVENT_BURSTS == EVENT_BURSTS / 2 && world->event_count < events)
			moment_ns += add_event(world, moment_ns);
		moment_ns += world->period_ns;
	}
}

static void choose_bursts(struct world *world, size_t most)
{
	double jitter_ns = (double)world->period_ns * PICK(world, 1e-5, 1e-3, 0.3);

	world->burst_count = (size_t)between(world, 10, (double)most);
	for (size_t i = 0; i < world->burst_count; i++)
		world->bursts_ns[i] = NS_PER_S + (int64_t)i * world->period_ns +
				      (int64_t)(jitter_ns * random_fraction(&world->random));
}

/* Some dips lie evenly about a burst, so that two segments agree on a rate that never was. */
static void choose_dip(struct world *world)
{
	struct world_event *dip = &world->events[world->event_count++];
	double depth = between(world, 1e-4, 0.1), bursts, length_ns, middle_ns;

	world->kind = WORLD_CRYSTAL;
	if (random_below(&world->random, 4))
		world->period_ns = (int64_t)between(world, 60e9, 600e9);
	choose_bursts(world, WORLD_BURSTS);
	bursts = (double)world->burst_count - 1;
	/* A loss of half a wrap reads the same as a gain. */
	length_ns = fmin((double)world->period_ns * between(world, 0.01, 6),
			 wrap_ns(world) / 4 / depth);
	middle_ns = (double)world->bursts_ns[(size_t)round(
		PICK(world, 0, bursts - 4, (bursts - 4) * random_fraction(&world->random)) +
		4 * random_fraction(&world->random))];
	middle_ns += PICK(world, length_ns / 20, (double)world->period_ns) * plus_minus_one(world);
	*dip = (struct world_event){ WORLD_DIP, (int64_t)MAX(middle_ns - length_ns / 2, 0),
				     (int64_t)MAX(middle_ns + length_ns / 2, 0),
				     1 + PICK(world, -1, -1, 1) * depth };
}

static void choose_restarts(struct world *world)
{
	double apart_ns = (double)world->period_ns * between(world, 4, 12);
	double jitter_ns = PICK(world, 0, apart_ns / 4);

	world->kind = WORLD_SLEEPS;
	choose_bursts(world, 100);
	for (double ns = NS_PER_S + apart_ns * (0.5 + random_fraction(&world->random) / 2);
	     ns < (double)world->bursts_ns[world->burst_count - 1] &&
	     world->event_count < WORLD_EVENTS;
	     ns += apart_ns + jitter_ns * random_fraction(&world->random))
		world->events[world->event_count++] =
			(struct world_event){ WORLD_RESET, (int64_t)ns, (int64_t)ns, 0 };
}

static void choose_oscillator(struct world *world)
{
	double rate = 1 + plus_minus_one(world) * 50e-6, noise = 0,
	       lowest = between(world, 0.3, 0.95);

	world->piece_ns = world->bursts_ns[world->burst_count - 1] / (WORLD_PIECES - 64);
	if (world->kind == WORLD_RC) {
		rate = 1 + PICK(world, -1, 1) * between(world, 500e-6, 9000e-6);
		noise = between(world, 20e-6, 1000e-6);
	} else if (world->kind == WORLD_SLEEPS) {
		world->cycle_ns = (int64_t)PICK(world, 1e6, 10e6,
						between(world, 1e6, 3 * (double)world->period_ns));
		world->awake_ns = (int64_t)((double)world->cycle_ns *
					    PICK(world, 0.02, 0.17, 0.5, 0.9, 0.98, 0.995, 0.999));
		world->phase_ns = (int64_t)random_below(&world->random, (uint64_t)world->cycle_ns);
	}
	world->own_ns[0] = 0;
	for (size_t i = 0; i < WORLD_PIECES; i++) {
		double draw = plus_minus_one(world), speed = rate + noise * draw;

		if (world->kind == WORLD_CHANGES_SPEED)
			speed *= lowest + (1 - lowest) * round(2 * draw + 2) / 4;
		else
			rate += draw * MIN((double)world->piece_ns * 1e-16, 100e-9);
		world->own_ns[i + 1] = world->own_ns[i] + speed * (double)world->piece_ns;
	}
}

/* An unsteady counter that restarts and passes its old value by the next burst only rose. */
static void avoid_hidden_resets(struct world *world)
{
	double reach_ticks = 1.5 * (double)world->period_ns * world->hz / 1e9;

	if (world->plan == WORLD_MANY_RESTARTS)
		reach_ticks *= (double)world->awake_ns / (double)world->cycle_ns;
	for (struct world_event *event = world->events; event < world->events + world->event_count;
	     event++)
		if (world->kind != WORLD_CRYSTAL && event->kind == WORLD_RESET &&
		    (double)world_ticks(world, event->from_ns - 1) < 2 * reach_ticks)
			event->kind = WORLD_PAUSE;
}

void world_make(struct world *world, enum world_plan plan, uint64_t seed)
{
	world->plan = plan;
	world->random = seed;
	world->event_count = world->look_count = 0;
	world->cycle_ns = world->awake_ns = world->phase_ns = 0;
	world->kind = (enum world_kind)PICK(world, WORLD_CRYSTAL, WORLD_CRYSTAL, WORLD_CRYSTAL,
					    WORLD_RC, WORLD_SLEEPS, WORLD_CHANGES_SPEED);
	world->hz = PICK(world, 32768, 1e6, 19.2e6, 64e6, 168e6, 1e9);
	world->bits = (unsigned int)PICK(world, 64, 64, 36, 32, world->hz < 2e6 ? 24 : 32);
	world->start_ticks = random_next(&world->random) >> (int)PICK(world, 2, 2, 24);
	world->period_ns = (int64_t)PICK(world, 100e6, 1e9, 1e9, world->hz < 1e8 ? 5e9 : 1e9);
	world->burst_size = (size_t)PICK(world, 1, 1, 4, WORLD_BURST_SIZE);
	world->request_ns = (int64_t)between(world, 50, 100e3);
	world->reply_ns = (int64_t)((double)world->request_ns * between(world, 0.2, 5));
	if (plan == WORLD_ONE_DIP)
		choose_dip(world);
	else if (plan == WORLD_MANY_RESTARTS)
		choose_restarts(world);
	else
		choose_schedule(world);
	choose_oscillator(world);
	avoid_hidden_resets(world);
}

void world_write_log(struct world *world, struct reading_log *log)
{
	for (size_t burst = 0; burst < world->burst_count; burst++) {
		int64_t moment_ns = world->bursts_ns[burst];

		world->looks_ns[world->look_count++] = moment_ns;
		for (size_t i = 0; i < world->burst_size; i++) {
			struct timesync_reading reading = { .before_ns = world_wall_ns(world,
										       moment_ns) };

			moment_ns +=
				world->request_ns +
				(int64_t)random_below(&world->random, (uint64_t)world->request_ns);
			reading.ticks = reply(world, moment_ns);
			moment_ns +=
				world->reply_ns +
				(int64_t)random_below(&world->random, (uint64_t)world->reply_ns);
			reading.after_ns = world_wall_ns(world, moment_ns);
			world->looks_ns[world->look_count++] = moment_ns;
			if (reading.after_ns >= reading.before_ns)
				assert_int_equal(reading_log_add(log, &reading, burst, false), 0);
		}
	}
	reading_log_finish(log);
}

void world_describe(const struct world *world)
{
	print_message("# kind %d, %g Hz, %u bits; %zu bursts of %zu, %g s apart, legs %" PRId64
		      " + %" PRId64 " ns; awake %" PRId64 " of %" PRId64 " ns\n",
		      world->kind, world->hz, world->bits, world->burst_count, world->burst_size,
		      (double)world->period_ns / 1e9, world->request_ns, world->reply_ns,
		      world->awake_ns, world->cycle_ns);
	for (size_t i = 0; i < world->event_count; i++)
		print_message("# event %d from %.6f to %.6f s, size %g\n", world->events[i].kind,
			      (double)world->events[i].from_ns / 1e9,
			      (double)world->events[i].until_ns / 1e9, world->events[i].size);
}
