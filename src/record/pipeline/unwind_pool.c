/* Turns stack copies into callchains. */
#include "record/pipeline/unwind_pool.h"

#include "base/pool.h"
#include "model/walk.h"

#define HAND_ON_SIZE (256 * KIB)

struct job {
	struct record record;
	struct stamp stamp;
	bool shortened;
};

typedef VEC(struct job) job_list;

struct worker {
	struct walker *walker; /* these two are made when they are first needed */
	struct mixer *mixer;
	struct buffer out;
	VEC(u64) chain;
	u64 stacks[STACK_CUT_KINDS];
};

struct unwind_pool {
	struct unwind_pool_options options;
	VEC(job_list) lanes;
	VEC(struct worker) workers;
	size_t waiting;
};

struct error *unwind_pool_create(const struct unwind_pool_options *options,
				 struct unwind_pool **unwinders)
{
	AUTO_DESTROY(unwind_pool) struct unwind_pool *created = calloc(1, sizeof *created);

	TRY_ALLOC(created);
	created->options = *options;
	TRY_ALLOC(vec_resize(&created->lanes, output_lane_count(options->output)));
	TRY_ALLOC(vec_resize(&created->workers, options->jobs));
	*unwinders = TAKE(created);
	return NULL;
}

void unwind_pool_forget_spaces(struct unwind_pool *unwinders)
{
	vec_for_each (worker, &unwinders->workers) {
		if (worker->walker)
			walker_destroy(TAKE(worker->walker));
		if (worker->mixer)
			mixer_destroy(TAKE(worker->mixer));
	}
}

void unwind_pool_destroy(struct unwind_pool *unwinders)
{
	unwind_pool_forget_spaces(unwinders);
	vec_for_each (lane, &unwinders->lanes)
		vec_deinit(lane);
	vec_for_each (worker, &unwinders->workers) {
		buffer_deinit(&worker->out);
		vec_deinit(&worker->chain);
	}
	vec_deinit(&unwinders->lanes);
	vec_deinit(&unwinders->workers);
	free(unwinders);
}

struct error *unwind_pool_add(struct unwind_pool *unwinders, unsigned lane,
			      const struct queued_record *sample, const struct stamp *stamp)
{
	TRY_ALLOC(vec_push(&unwinders->lanes.items[lane],
			   (struct job){sample->record, *stamp, sample->shortened}));
	unwinders->waiting++;
	return NULL;
}

/* The walker cannot know that it was the intake, and not the kernel, that ended the copy. */
static struct error *blame_pressure(struct worker *worker, struct chain *chain)
{
	if (chain->cut != STACK_CUT_COPY && chain->cut != STACK_CUT_UNTOUCHED)
		return NULL;
	TRY_ALLOC(vec_resize(&worker->chain, chain->length));
	memcpy(worker->chain.items, chain->words, chain->length * sizeof(u64));
	vec_last(&worker->chain) = callchain_cut_mark(STACK_CUT_PRESSURE);
	chain->words = worker->chain.items;
	chain->cut = STACK_CUT_PRESSURE;
	return NULL;
}

static struct error *unwind(const struct unwind_pool *unwinders, struct worker *worker,
			    const struct job *job, const struct planned_event *planned,
			    const struct sample *sample)
{
	const struct event *event = &planned->event;

	if (!worker->walker) {
		TRY(walker_create(ARCH_HOST, &worker->walker));
		walker_follow_live(worker->walker);
		walker_use_readings(worker->walker, unwinders->options.readings);
	}
	if (!worker->mixer)
		TRY(mixer_create(unwinders->options.runtimes, &worker->mixer));

	struct chain chain = mixer_walk(worker->mixer, worker->walker, &job->stamp, event, sample);
	if (job->shortened)
		TRY(blame_pressure(worker, &chain));
	worker->stacks[chain.cut]++;
	symbol_capture_addresses(unwinders->options.capture, &job->stamp, chain.words,
				 chain.length);
	(planned->keeps_registers ? sample_replace_stack_copy : sample_replace_callchain)(
		&worker->out, &job->record, event, chain.words, chain.length);
	return NULL;
}

static struct error *do_job(const struct unwind_pool *unwinders, struct worker *worker,
			    const struct job *job)
{
	const struct plan *plan = unwinders->options.plan;
	const struct planned_event *planned = plan->events.items[job->record.event];
	struct symbol_capture *capture = unwinders->options.capture;
	struct sample sample;

	if (!decode_sample(&job->record, &planned->event, &sample))
		return error_new("a sample of %s is cut short", planned->spec.name);
	if (sample.ip)
		symbol_capture_addresses(capture, &job->stamp, &sample.ip, 1);
	for (u64 i = 0; i < sample.branches.count; i += 3)
		symbol_capture_addresses(capture, &job->stamp,
					 sample.branches.data + i * sizeof(u64), 2);
	if (copies_stacks(planned) && !plan->options->sampling.no_unwind)
		return unwind(unwinders, worker, job, planned, &sample);
	if (sample.callchain.count)
		symbol_capture_addresses(capture, &job->stamp, sample.callchain.data,
					 sample.callchain.count);
	buffer_add(&worker->out, job->record.data, job->record.size);
	return NULL;
}

static struct error *work_lane(void *context, size_t lane, unsigned worker_number)
{
	struct unwind_pool *unwinders = context;
	struct worker *worker = &unwinders->workers.items[worker_number];
	job_list *jobs = &unwinders->lanes.items[lane];

	vec_for_each (job, jobs) {
		TRY(do_job(unwinders, worker, job));
		if (worker->out.size < HAND_ON_SIZE && job != &vec_last(jobs))
			continue;
		TRY(buffer_check(&worker->out));
		TRY(output_write(unwinders->options.output, (unsigned)lane,
				 buffer_bytes(&worker->out)));
		worker->out.size = 0;
	}
	jobs->count = 0;
	return NULL;
}

struct error *unwind_pool_work(struct unwind_pool *unwinders, struct account *account)
{
	size_t worthwhile = 1 + unwinders->waiting / SAMPLES_PER_WORKER;

	TRY(pool_for((unsigned)MIN(unwinders->options.jobs, worthwhile), unwinders->lanes.count,
		     work_lane, unwinders));
	account->items[ACCOUNT_SAMPLES] += unwinders->waiting;
	account->items[ACCOUNT_READ_STACKS] = unwinders->options.readings != NULL;
	unwinders->waiting = 0;
	vec_for_each (worker, &unwinders->workers) {
		for (size_t cut = 0; cut < STACK_CUT_KINDS; cut++)
			account->stacks[cut] += worker->stacks[cut];
		memset(worker->stacks, 0, sizeof worker->stacks);
	}
	return NULL;
}
