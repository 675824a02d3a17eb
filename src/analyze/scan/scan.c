#include "analyze/scan/scan.h"

#include "analyze/scan/stamper.h"
#include "analyze/scan/worker.h"
#include "base/turns.h"
#include "perfdata/records/features.h"

/* A turn is shorter than a sleep and a wake-up, so a worker tries this often before it sleeps. */
#define SPINS 20000
#define SPINS_PER_TRY 50
#define MOST_PLACES_KEPT 100000 /* by a run without an end */

/* A worker, with what the scan keeps for it. */
struct member {
	struct worker worker;
	u64 batch_number;
	u64 renamings; /* of the scan, when its resolver was made */
};

/* The state of scan_next(). */
struct stepper {
	struct member member;
	size_t next; /* item */
	bool ended;
};

struct scan {
	struct analysis_options options;
	struct playback *playback;
	struct filter filter;
	stage_list stages;
	struct visitor visitor;
	struct symbolizer *symbolizer;
	u64 renamings; /* how often that has been replaced */
	struct stepper *stepper;
	struct clock_samples
		workers_clock; /* how each starts. Without an event, the stamper counts */

	pthread_mutex_t reading; /* for the serial pass and these fields */
	struct stamper stamper;
	struct flaws flaws;
	u64 batches;
	bool ended;

	struct postponed postponed;
	bool bursts, to_terminal;
	struct turns writing; /* one for each batch. Any failure abandons them */
};

static void start_resolver(struct member *member, const struct scan *scan)
{
	struct resolver_options resolving = {
		.playback = scan->playback,
		.filter = &scan->filter,
		.symbolizer = scan->symbolizer,
		.extent = scan->visitor.extent,
		.threads = scan->visitor.threads,
		.short_cut = scan->visitor.only_samples && scan->visitor.extent == WHOLE_STACK &&
			     !scan->filter.hides && !scan->options.max_stack,
		.max_stack = scan->options.max_stack,
		.weaver = weaver_of(&scan->options),
	};

	resolver_init(&member->worker.resolver, &resolving);
	member->renamings = scan->renamings;
}

static void member_init(struct member *member, const struct scan *scan, unsigned number)
{
	*member = (struct member){{
		.visitor = &scan->visitor,
		.batch.worker = number,
		.visit = {scan->visitor.context, number, &member->worker.resolver},
		.bursts = scan->bursts,
		.clock = scan->workers_clock,
	}};
	start_resolver(member, scan);
}

static struct error *open_filter(struct scan *scan)
{
	const struct recording *recording = scan->playback->recording;
	const struct filter_options *options = &scan->options.filter;
	struct time_range whole;

	if (!recording_sample_times(recording, &whole.first, &whole.last))
		whole = (struct time_range){0};
	TRY(filter_init(&scan->filter, options, whole));
	vec_for_each (event, &recording->events)
		if (options->cpus.count && !((*event)->attr.sample_type & PERF_SAMPLE_CPU))
			return error_hint(
				error_new("--cpu: the samples of %s do not name their CPU",
					  (*event)->name),
				"record with --sample-cpu");
	return NULL;
}

struct error *scan_open(const struct analysis_options *options, struct scan **result)
{
	AUTO_DESTROY(scan) struct scan *scan = malloc(sizeof *scan);
	struct playback_options playing = playback_options_of(options);

	TRY_ALLOC(scan);
	*scan = (struct scan){
		.options = *options,
		.reading = PTHREAD_MUTEX_INITIALIZER,
	};
	TRY(playback_open(&playing, &scan->playback));
	TRY(open_filter(scan));
	*result = TAKE(scan);
	return NULL;
}

void scan_destroy(struct scan *scan)
{
	if (scan->stepper)
		worker_deinit(&scan->stepper->member.worker);
	free(scan->stepper);
	vec_for_each (stage, &scan->stages)
		(*stage)->destroy(*stage);
	vec_deinit(&scan->stages);
	stamper_deinit(&scan->stamper);
	turns_deinit(&scan->writing);
	flaws_deinit(&scan->flaws);
	filter_deinit(&scan->filter);
	symbolizer_destroy_pointee(&scan->symbolizer);
	playback_destroy_pointee(&scan->playback);
	free(scan);
}

const struct analysis_options *scan_options(const struct scan *scan)
{
	return &scan->options;
}

const struct playback *scan_playback(const struct scan *scan)
{
	return scan->playback;
}

const struct filter *scan_filter(const struct scan *scan)
{
	return &scan->filter;
}

struct symbolizer *scan_symbolizer(const struct scan *scan)
{
	return scan->symbolizer;
}

bool scan_shows(const struct scan *scan, const struct item *item)
{
	return filter_covers(&scan->filter, item->time, item->cpu) &&
	       filter_shows_task(&scan->filter, item->stamp.task);
}

struct error *scan_require_accesses(const struct scan *scan)
{
	vec_for_each (event, &scan->playback->recording->events)
		if ((*event)->attr.sample_type & PERF_SAMPLE_DATA_SRC)
			return NULL;
	return error_hint(error_new("%s has no memory accesses", scan->playback->name),
			  "record with 'perch mem record' or 'perch c2c record'");
}

struct error *scan_add_stage(struct scan *scan, struct stage *stage)
{
	if (vec_push(&scan->stages, stage))
		return NULL;
	stage->destroy(stage);
	return error_no_memory();
}

const stage_list *scan_stages(const struct scan *scan)
{
	return &scan->stages;
}

struct time_range scan_times(const struct scan *scan)
{
	return (struct time_range){scan->stamper.first_time, scan->stamper.last_time};
}

struct error *scan_quality(const struct scan *scan, struct quality *quality)
{
	struct account account =
		account_with_losses(&scan->stamper.recorded, &scan->stamper.counted);

	return quality_assess(&scan->flaws, &account, &scan->stamper.clock, quality);
}

static pthread_mutex_t *await_serial_pass(struct scan *scan)
{
	for (int spins = 0; spins < SPINS;) {
		if (pthread_mutex_trylock(&scan->reading) == 0)
			return &scan->reading;
		do
			cpu_relax();
		while (++spins % SPINS_PER_TRY);
	}
	return lock_mutex(&scan->reading);
}

static struct error *read_batch(struct scan *scan, struct worker *worker, bool polling)
{
	pthread_mutex_t *guard = scan->visitor.guard;

	if (guard)
		pthread_mutex_unlock(guard);
	struct error *error =
		(polling ? reader_poll : reader_next)(scan->playback->reader, &worker->batch);
	if (guard)
		pthread_mutex_lock(guard);
	worker->feed.last = !polling && !worker->batch.records.count;
	return error;
}

static struct error *fill_feed(struct scan *scan, struct member *member, bool polling)
{
	const struct playback *playback = scan->playback;
	struct worker *worker = &member->worker;
	u64 done, total;

	TRY(read_batch(scan, worker, polling));
	if (member->renamings != scan->renamings) {
		resolver_deinit(&worker->resolver);
		start_resolver(member, scan);
	}
	member->batch_number = scan->batches++;
	TRY(stamper_stamp(&scan->stamper, &worker->batch, &worker->feed));
	vec_for_each (stage, &scan->stages)
		TRY((*stage)->run(*stage, &worker->feed));

	reader_progress(playback->reader, &done, &total);
	if (total)
		note_progress(playback->notes, "reading", done, total);
	return NULL;
}

/* The serial pass. `taken` is false once another worker has met the end. */
static struct error *take_batch(struct scan *scan, struct member *member, bool polling, bool *taken)
{
	TRY_ALLOC(flaws_take(&scan->flaws, &member->worker.resolver.flaws));
	*taken = !scan->ended && !scan->writing.abandoned;
	if (!*taken)
		return NULL;
	scan->ended = true; /* unless all goes well */
	TRY(fill_feed(scan, member, polling));
	scan->ended = member->worker.feed.last;
	return NULL;
}

static struct error *write_in_turn(struct scan *scan, struct member *member)
{
	struct worker *worker = &member->worker;

	/* The text may go to the terminal that shows the progress. */
	if (worker->visit.out.size && scan->to_terminal)
		note_progress(scan->playback->notes, NULL, 0, 0);
	return turns_end(&scan->writing, member->batch_number, &worker->visit.out);
}

static struct error *refill(struct scan *scan, struct member *member, bool *taken)
{
	struct worker *worker = &member->worker;

	worker->feed.items.count = 0;
	arena_deinit(&worker->feed.arena);
	if (scan->visitor.order == VISIT_IN_TIME_ORDER)
		return take_batch(scan, member, false, taken);

	/* Each reads a piece for each turn, so none is read in the serial pass. */
	bool has_read = reader_read_ahead(scan->playback->reader, &worker->batch);
	AUTO(unlock_pointee) pthread_mutex_t *held = await_serial_pass(scan);
	return take_batch(scan, member, has_read && worker->bursts, taken);
}

static struct error *finish(struct scan *scan, struct worker *worker)
{
	TRY(worker_finish(worker, &scan->postponed));
	LOCK_SCOPE(&scan->reading);
	scan->stamper.clock.count += worker->clock.count;
	scan->stamper.clock.period += worker->clock.period;
	TRY_ALLOC(flaws_take(&scan->flaws, &worker->resolver.flaws));
	return NULL;
}

static bool wants_inlines(const struct scan *scan)
{
	return scan->visitor.naming == NAME_INLINES && !scan->options.no_inline;
}

/* Only where some samples can be summed. */
static struct error *start_sums(const struct scan *scan, struct worker *worker)
{
	const struct visitor *visitor = &scan->visitor;
	struct sums_options summing = {
		.playback = scan->playback,
		.worker = worker->visit.worker,
		.callers = visitor->extent == WHOLE_STACK,
		.by_thread = visitor->threads == THREADS_APART || scan->filter.hides,
		.by_symbol = visitor->naming != NAME_NOTHING && !wants_inlines(scan) &&
			     visitor->detail == DETAIL_FUNCTION && !visitor->addresses,
	};
	bool some_stackless = !summing.callers;

	vec_for_each (event, &scan->playback->recording->events)
		some_stackless |= !event_has_stacks(*event);
	if (visitor->order != VISIT_SUMS || !some_stackless || !scan->bursts ||
	    scan->filter.narrows)
		return NULL;
	return sums_create(&summing, &worker->sums);
}

static struct error *go_round(struct scan *scan, struct member *member)
{
	struct worker *worker = &member->worker;

	TRY(start_sums(scan, worker));
	for (bool taken;;) {
		TRY(refill(scan, member, &taken));
		if (!taken)
			return finish(scan, worker);
		TRY(worker_visit(worker));
		if (scan->visitor.fd)
			TRY(write_in_turn(scan, member));
	}
}

static struct error *work(void *context, size_t index, unsigned thread)
{
	struct scan *scan = context;
	struct member member;

	/* The thread that lists the kernel's names has the last one's CPU. */
	if (index && index + 1 == scan->playback->jobs)
		machine_await_kernel_names(scan->playback->machine);
	member_init(&member, scan, (unsigned)index);
	struct error *error = go_round(scan, &member);
	if (error)
		turns_abandon(&scan->writing);
	worker_deinit(&member.worker);
	return error;
}

static struct error *start_symbolizer(struct scan *scan)
{
	struct symbolizer_options naming = {
		.detail = scan->visitor.detail,
		.addresses = scan->visitor.addresses,
		.inlines = wants_inlines(scan),
		.mangled = scan->options.no_demangle,
		.nameless = scan->visitor.naming == NAME_NOTHING,
	};
	struct symbolizer *made;

	TRY(symbolizer_create(&naming, &made));
	symbolizer_destroy_pointee(&scan->symbolizer);
	scan->symbolizer = made;
	scan->renamings++;
	return NULL;
}

struct error *scan_forget_the_past(struct scan *scan)
{
	struct machine *machine = scan->playback->machine;
	u64 collections = machine_collections(machine);
	struct flaws kept = {.samples = scan->flaws.samples, .damaged = scan->flaws.damaged};

	if (!scan->symbolizer)
		return NULL; /* it is yet to start */
	TRY(machine_collect(machine));
	if (machine_collections(machine) == collections &&
	    symbolizer_place_count(scan->symbolizer) < MOST_PLACES_KEPT)
		return NULL;
	flaws_deinit(&scan->flaws);
	scan->flaws = kept;
	TRY(start_symbolizer(scan));
	vec_for_each (stage, &scan->stages)
		if ((*stage)->forget)
			TRY((*stage)->forget(*stage));
	return NULL;
}

static struct error *prepare(struct scan *scan, const struct visitor *visitor, bool stepping)
{
	bool wants_all = visitor->other || scan->stages.count;

	scan->bursts = !stepping && !wants_all && visitor->order >= VISIT_IN_ANY_ORDER;
	scan->visitor = *visitor;
	scan->to_terminal = visitor->fd && isatty(visitor->fd);
	turns_init(&scan->writing, visitor->fd);
	stamper_init(&scan->stamper, scan->playback, wants_all);
	if (!stepping && !wants_all && visitor->order != VISIT_IN_TIME_ORDER)
		scan->workers_clock = scan->stamper.clock;
	scan->stamper.leaves_clock = scan->workers_clock.event;
	if (scan->bursts)
		TRY(reader_allow_bursts(scan->playback->reader));
	return start_symbolizer(scan);
}

static struct error *run_workers(struct scan *scan, const struct visitor *visitor)
{
	unsigned jobs = visitor->order == VISIT_IN_TIME_ORDER ? 1 : scan->playback->jobs;

	TRY(prepare(scan, visitor, false));
	if (jobs > 1)
		reader_expect_help(scan->playback->reader);
	struct error *error = pool_for(jobs, jobs, work, scan);
	postponed_deinit(&scan->postponed);
	note_progress(scan->playback->notes, NULL, 0, 0);
	return error;
}

struct error *scan_run_quietly(struct scan *scan, const struct visitor *visitor)
{
	if (!visitor->guard)
		return run_workers(scan, visitor);
	LOCK_SCOPE(visitor->guard);
	return run_workers(scan, visitor);
}

static struct error *warn(const struct scan *scan)
{
	AUTO(quality_deinit) struct quality quality = {0};

	TRY(scan_quality(scan, &quality));
	vec_for_each (caveat, &quality.caveats)
		note_warning(scan->playback->notes, "%s; %s", caveat->text, caveat->cure);
	return NULL;
}

struct error *scan_run(struct scan *scan, const struct visitor *visitor)
{
	TRY(scan_run_quietly(scan, visitor));
	return warn(scan);
}

struct error *scan_start(struct scan *scan, const struct visitor *visitor)
{
	TRY(prepare(scan, visitor, true));
	TRY_ALLOC(scan->stepper = calloc(1, sizeof *scan->stepper));
	member_init(&scan->stepper->member, scan, 0);
	return NULL;
}

struct error *scan_next(struct scan *scan, struct resolved_sample *resolved)
{
	struct stepper *stepper = scan->stepper;
	struct worker *worker = &stepper->member.worker;

	for (resolved->item = NULL; !stepper->ended && (!resolved->item || resolved->hidden);) {
		bool taken;

		resolved->item = NULL;
		if (stepper->next < worker->feed.items.count) {
			const struct item *item = &worker->feed.items.items[stepper->next++];

			if (item->kind == ITEM_SAMPLE && !item->dropped)
				TRY(resolver_resolve(&worker->resolver, item, resolved));
			continue;
		}
		stepper->next = 0;
		stepper->ended = true; /* unless there is more */
		TRY(refill(scan, &stepper->member, &taken));
		if (!taken)
			return warn(scan);
		stepper->ended = false;
	}
	return NULL;
}
