#include "settlers.h"

/* Each resync leaves a knot in the store. A process gets twice the ten a second that a busy
 * profiler wants, and a user half of all that a device can give. */
static const struct rate_limit process_resyncs = { .interval_ns = 50 * NS_PER_MS, .burst = 512 };
static const struct rate_limit user_resyncs = { .interval_ns = 20 * NS_PER_MS, .burst = 2048 };
/* Knots cannot be thinned out, and push everyone's oldest out of a full store. So in the long run a
 * user gets little more than those ten. */
static const struct rate_limit user_knots = { .interval_ns = 90 * NS_PER_MS, .burst = 32768 };
/* A commit writes as much as a hundred knots take. */
static const struct rate_limit user_commits = { .interval_ns = 30 * NS_PER_S, .burst = 128 };

static int64_t owes_until_ns(const struct settler *settler)
{
	return MAX(MAX(settler->resyncs.full_at_ns, settler->knots.full_at_ns),
		   settler->commits.full_at_ns);
}

/* A newcomer takes the place of the one that owes least, other than @kept. */
static struct settler *find(struct settlers *settlers, int64_t key, const struct settler *kept)
{
	struct settler *spare = &settlers->entries[kept == settlers->entries];

	for (size_t i = 0; i < SETTLERS_REMEMBERED; i++) {
		struct settler *settler = &settlers->entries[i];

		if (settler->key == key)
			return settler;
		if (settler != kept && owes_until_ns(settler) < owes_until_ns(spare))
			spare = settler;
	}
	*spare = (struct settler){ .key = key };
	return spare;
}

/* One that is served early by another's resync must not run up a debt. */
static int64_t ready_ns(const struct token_bucket *bucket, struct rate_limit limit, int64_t now_ns)
{
	return CLAMP(token_bucket_ready_ns(bucket, limit), now_ns, now_ns + limit.interval_ns);
}

int64_t settlers_book_resync(struct settlers *settlers, uint32_t uid, int32_t pid, int64_t now_ns,
			     int64_t planned_ns)
{
	struct settler *user = find(settlers, uid, NULL);
	struct settler *process = find(settlers, -1 - (int64_t)pid, user);
	int64_t user_ns = ready_ns(&user->resyncs, user_resyncs, now_ns);
	int64_t process_ns = ready_ns(&process->resyncs, process_resyncs, now_ns);
	int64_t knot_ns = ready_ns(&user->knots, user_knots, now_ns);
	int64_t due_ns = MAX(MAX(user_ns, process_ns), knot_ns);

	if (due_ns >= planned_ns)
		return planned_ns;
	token_bucket_take(&user->resyncs, user_resyncs, user_ns);
	token_bucket_take(&user->knots, user_knots, knot_ns);
	token_bucket_take(&process->resyncs, process_resyncs, process_ns);
	return due_ns;
}

bool settlers_take_commit(struct settlers *settlers, uint32_t uid, int64_t now_ns)
{
	return token_bucket_take(&find(settlers, uid, NULL)->commits, user_commits, now_ns);
}
