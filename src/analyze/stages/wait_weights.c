#include "analyze/stages/wait_weights.h"

#include "analyze/stages/waits.h"
#include "base/saturate.h"

#define EPOCH_NS (100 * NS_PER_MS)
/* Where samples are sparse, they also stand for this many epochs before them that had none. */
#define MOST_EMPTY_EPOCHS 10
#define CLASSES (2 * WAIT_LENGTHS)
/* A stratum is settled once it has this many samples, or this many waits that lack a stack. */
#define ENOUGH_SAMPLES 32
#define MOST_UNSAMPLED 4096
/* A few samples say little about a total that is far above their weights. */
#define LARGEST_SCALE 4
/* Taking its stack may make a wait longer by this much. */
#define STACK_COST_NS (30 * NS_PER_US)
/* To get under half of this many samples is rarely chance. */
#define TELLING_SAMPLES 16
/* A live view cannot wait for enough samples, so all is settled after this many epochs. */
#define LIVE_EPOCHS 3
#define WORTH_TELLING 0.01

struct unsampled_wait {
	u64 start, duration, woken_at;
	const struct task *waker;
	struct wait_target target;
	i32 cpu;
};

struct sampled_wait {
	struct stamp stamp;
	struct address_stack stack;
	u64 argument;
	u32 class;
	double weight; /* its length; once its epoch has ended, the time that it stands for besides
			*/
};

/* One thread's waits of one class. */
struct stratum {
	struct item like; /* any of them */
	VEC(struct unsampled_wait) unsampled;
	VEC(struct sampled_wait) samples;
	/* If not 0, the samples were settled then. They also serve a last few waits soon after. */
	u64 settled_at;
	u64 taken, missed; /* this epoch's waits with a stack and without */
};

struct wait_weights {
	struct stage stage;
	const struct notes *notes;
	struct feed *feed;
	struct u64_map strata; /* by task and class */

	bool live;
	u64 epochs, epoch_end;
	VEC(struct sampled_wait) epoch_samples;
	u64 epoch_missed;
	struct epoch_class {
		u64 sampled_ns, unsampled_ns;
		unsigned empty_epochs;
	} classes[CLASSES];

	u64 waited_ns, unexplained_ns;
};

/* Waits that are shorter than the cost of a stack cannot be told apart by their samples. */
static u32 length_class(u64 nanoseconds)
{
	return wait_length_class(MAX(nanoseconds, STACK_COST_NS));
}

static u32 class_of(const struct item *wait)
{
	return (wait->activity == ACTIVITY_BLOCKED) * WAIT_LENGTHS +
	       length_class(wait->nanoseconds);
}

static u64 stratum_key(const struct task *task, u32 class)
{
	return (uintptr_t)task * CLASSES + class;
}

static void stratum_destroy(struct stratum *stratum)
{
	vec_deinit(&stratum->unsampled);
	vec_deinit(&stratum->samples);
	free(stratum);
}

/* `sample` may be NULL. */
static struct error *emit(struct wait_weights *weights, const struct stratum *stratum,
			  const struct unsampled_wait *wait, const struct sampled_wait *sample)
{
	struct made_sample made = {
		.placeholder = sample ? NULL : FRAME_NO_STACK,
		.waker = wait->waker,
		.woken_at = wait->woken_at,
		.target = wait->target,
	};
	struct item item = stratum->like;

	item.time = wait->start;
	item.nanoseconds = wait->duration;
	item.cpu = wait->cpu;
	item.made = &made;
	if (sample) {
		item.stamp = sample->stamp;
		made.stack = sample->stack;
		made.target.argument =
			wait->target.descriptor ? wait->target.argument : sample->argument;
	} else {
		weights->unexplained_ns += wait->duration;
	}
	TRY_ALLOC(feed_add_copy(weights->feed, &item));
	return NULL;
}

/* Both lists are in time order, so each sample gets the waits that lie nearest to it. */
static struct error *settle(struct wait_weights *weights, const struct stratum *stratum)
{
	double owed = 0, weighed = 0, given = 0, covered = 0;
	size_t used = 0;

	vec_for_each (wait, &stratum->unsampled)
		owed += (double)wait->duration;
	vec_for_each (sample, &stratum->samples)
		weighed += sample->weight;

	double scale = weighed > 0 ? MIN(owed / weighed, LARGEST_SCALE) : 0;
	vec_for_each (wait, &stratum->unsampled) {
		double middle = given + (double)wait->duration / 2;

		while (covered < middle && used < stratum->samples.count)
			covered += scale * stratum->samples.items[used++].weight;
		TRY(emit(weights, stratum, wait,
			 used && covered >= middle ? &stratum->samples.items[used - 1] : NULL));
		given += (double)wait->duration;
	}
	return NULL;
}

static struct error *stratum_of(struct wait_weights *weights, const struct task *task, u32 class,
				struct stratum **stratum)
{
	struct map_entry *entry = u64_map_put(&weights->strata, stratum_key(task, class));

	TRY_ALLOC(entry && (entry->pointer || (entry->pointer = calloc(1, sizeof **stratum))));
	*stratum = entry->pointer;
	return NULL;
}

static struct stratum *find_stratum(const struct wait_weights *weights, const struct task *task,
				    u32 class)
{
	const struct map_entry *entry = u64_map_find(&weights->strata, stratum_key(task, class));

	return entry ? entry->pointer : NULL;
}

static bool is_starved(const struct stratum *stratum, double chance)
{
	double expected = chance * (double)(stratum->taken + stratum->missed);

	return expected >= TELLING_SAMPLES && 2 * (double)stratum->taken < expected;
}

/*
 * The cost of their stacks may push a thread's samples out of a class. They are lent back to it if
 * the class has none, or if this thread has far fewer there than its number of waits would give.
 */
static struct error *lend_to_shorter_classes(struct wait_weights *weights)
{
	size_t count = weights->epoch_samples.count;
	double chance = (double)count / (double)MAX(count + weights->epoch_missed, 1);
	bool lacking[CLASSES];

	for (u32 class = 0; class < CLASSES; class ++)
		lacking[class] = !weights->classes[class].sampled_ns;
	vec_for_each (sample, &weights->epoch_samples) {
		struct stratum *own = find_stratum(weights, sample->stamp.task, sample->class);

		if (own)
			own->taken++;
	}
	for (size_t i = 0; i < count; i++) {
		struct sampled_wait lent = weights->epoch_samples.items[i];
		u64 length = saturate_u64(lent.weight);

		if (length_class(length - MIN(length, STACK_COST_NS)) == length_class(length))
			continue;
		lent.class -= 1;

		const struct stratum *shorter = find_stratum(weights, lent.stamp.task, lent.class);
		if (!shorter || !(lacking[lent.class] || is_starved(shorter, chance)))
			continue;
		weights->classes[lent.class].sampled_ns += length;
		TRY_ALLOC(vec_push(&weights->epoch_samples, lent));
	}
	return NULL;
}

static struct error *weigh_epoch(struct wait_weights *weights)
{
	TRY(lend_to_shorter_classes(weights));
	vec_for_each (sample, &weights->epoch_samples) {
		const struct epoch_class *class = &weights->classes[sample->class];
		struct stratum *stratum;

		if (!class->unsampled_ns)
			continue;
		sample->weight *= (double)class->unsampled_ns / (double)class->sampled_ns;
		TRY(stratum_of(weights, sample->stamp.task, sample->class, &stratum));
		if (stratum->settled_at)
			stratum->samples.count = stratum->settled_at = 0;
		TRY_ALLOC(vec_push(&stratum->samples, *sample));
	}
	weights->epoch_samples.count = weights->epoch_missed = 0;
	for (struct epoch_class *class = weights->classes; class < weights->classes + CLASSES;
	     class ++)
		if (class->sampled_ns || !class->unsampled_ns ||
		    ++class->empty_epochs > MOST_EMPTY_EPOCHS)
			*class = (struct epoch_class){0};
	return NULL;
}

static bool is_due(const struct wait_weights *weights, const struct stratum *stratum, u32 class)
{
	if (stratum->settled_at)
		return weights->epoch_end > stratum->settled_at + MOST_EMPTY_EPOCHS * EPOCH_NS;
	return stratum->samples.count >= ENOUGH_SAMPLES ||
	       (stratum->unsampled.count >= MOST_UNSAMPLED &&
		!weights->classes[class].empty_epochs);
}

static struct error *end_epoch(struct wait_weights *weights, bool settles_all)
{
	TRY(weigh_epoch(weights));
	for (size_t i = weights->strata.entries.count; i-- > 0;) {
		struct map_entry entry = weights->strata.entries.items[i];
		struct stratum *stratum = entry.pointer;

		stratum->taken = stratum->missed = 0;
		if (!settles_all && !is_due(weights, stratum, entry.key % CLASSES))
			continue;
		TRY(settle(weights, stratum));
		if (stratum->settled_at || !stratum->samples.count) {
			u64_map_remove(&weights->strata, entry.key);
			stratum_destroy(stratum);
		} else {
			vec_deinit(&stratum->unsampled);
			stratum->settled_at = weights->epoch_end;
		}
	}
	return NULL;
}

/* A short wait without a stack is held back, which `*held` says. */
static struct error *take_wait(struct wait_weights *weights, const struct item *wait, bool *held)
{
	const struct made_sample *made = wait->made;
	bool unsampled = made->placeholder && same_text(made->placeholder, FRAME_NO_STACK);
	bool is_long = wait->nanoseconds >> LONG_WAIT_BITS;
	u32 class = class_of(wait);
	struct stratum *stratum;

	weights->waited_ns += wait->nanoseconds;
	weights->unexplained_ns += unsampled && is_long ? wait->nanoseconds : 0;
	*held = unsampled && !is_long;
	if (*held) {
		TRY(stratum_of(weights, wait->stamp.task, class, &stratum));
		TRY_ALLOC(vec_push(&stratum->unsampled,
				   (struct unsampled_wait){wait->time, wait->nanoseconds,
							   made->woken_at, made->waker,
							   made->target, wait->cpu}));
		stratum->like = *wait;
		stratum->missed++;
		weights->epoch_missed++;
		weights->classes[class].unsampled_ns += wait->nanoseconds;
	} else if (!made->placeholder && !is_long) {
		TRY_ALLOC(vec_push(&weights->epoch_samples,
				   (struct sampled_wait){wait->stamp, made->stack,
							 made->target.argument, class,
							 (double)wait->nanoseconds}));
		weights->classes[class].sampled_ns += wait->nanoseconds;
	}
	return NULL;
}

/* Its text is NULL if there is nothing to tell. */
static struct error *find_caveat(const struct wait_weights *weights, struct arena *arena,
				 struct caveat *caveat)
{
	double share = (double)weights->unexplained_ns / (double)MAX(weights->waited_ns, 1);

	*caveat = (struct caveat){
		.cure = "'record --off-cpu-stacks N' takes more a second, given root, "
			"CAP_PERFMON or kernel.perf_event_paranoid=1"};
	if (share >= WORTH_TELLING)
		TRY_ALLOC(caveat->text =
				  arena_printf(arena, "%.1f%% of the time off the CPU has no stack",
					       100 * share));
	return NULL;
}

static struct error *run(struct stage *stage, struct feed *feed)
{
	struct wait_weights *weights = CONTAINER_OF(stage, struct wait_weights, stage);
	struct caveat caveat;

	weights->feed = feed;
	for (size_t i = 0, count = feed->items.count; i < count; i++) {
		struct item wait = feed->items.items[i]; /* the feed grows under it */

		if (!wait.made || wait.dropped || wait.activity == ACTIVITY_RUNNING)
			continue;
		if (wait.time + wait.nanoseconds >= weights->epoch_end) {
			TRY(end_epoch(weights,
				      weights->live && ++weights->epochs % LIVE_EPOCHS == 0));
			weights->epoch_end = wait.time + wait.nanoseconds + EPOCH_NS;
		}
		TRY(take_wait(weights, &wait, &feed->items.items[i].dropped));
	}
	if (feed->last || feed->has_checkpoint)
		TRY(end_epoch(weights, true));
	if (!feed->last)
		return NULL;
	TRY(find_caveat(weights, &feed->arena, &caveat));
	if (caveat.text)
		note_error(weights->notes,
			   error_hint(error_new("%s", caveat.text), "%s", caveat.cure));
	return NULL;
}

static struct error *contribute(struct stage *stage, struct profile *profile)
{
	struct caveat caveat;

	TRY(find_caveat(CONTAINER_OF(stage, struct wait_weights, stage), &profile->arena, &caveat));
	TRY_ALLOC(!caveat.text || vec_push(&profile->caveats, caveat));
	return NULL;
}

/* A live view loses a moment's short waits. */
static struct error *forget(struct stage *stage)
{
	struct wait_weights *weights = CONTAINER_OF(stage, struct wait_weights, stage);

	vec_for_each (entry, &weights->strata.entries)
		if (entry->pointer)
			stratum_destroy(entry->pointer);
	u64_map_deinit(&weights->strata);
	vec_deinit(&weights->epoch_samples);
	return NULL;
}

static void destroy(struct stage *stage)
{
	error_destroy(forget(stage));
	free(CONTAINER_OF(stage, struct wait_weights, stage));
}

struct error *wait_weights_add_stage(struct scan *scan)
{
	struct wait_weights *weights = malloc(sizeof *weights);

	TRY_ALLOC(weights);
	*weights = (struct wait_weights){
		.stage = {.run = run,
			  .contribute = contribute,
			  .forget = forget,
			  .destroy = destroy},
		.notes = scan_playback(scan)->notes,
		.live = scan_options(scan)->live,
	};
	return scan_add_stage(scan, &weights->stage);
}
