#include "record/sources/timer/emitter.h"

#include <errno.h>

#include "perfdata/records/encode.h"
#include "record/pipeline/describe.h"

struct emitter emitter_begin(struct follower *follower, struct tracee *tracee)
{
	return (struct emitter){follower, tracee, outbox_promise(&follower->outbox)};
}

void emitter_end(struct emitter *emitter)
{
	if (!emitter->follower->taken)
		outbox_fulfil(&emitter->follower->outbox);
}

static struct sample_id trailer(const struct emitter *emitter, const struct planned_event *planned)
{
	const struct tracee *tracee = emitter->tracee;

	return (struct sample_id){tracee->process->pid, tracee->tid, tracee->activity.cpu,
				  emitter->time, planned->id};
}

static const struct planned_event *first_event(const struct emitter *emitter)
{
	return emitter->follower->context->plan->events.items[0];
}

static struct error *post(const struct emitter *emitter, const struct planned_event *planned)
{
	return outbox_post(&emitter->follower->outbox, &planned->event, emitter->time,
			   emitter->tracee->activity.cpu);
}

struct error *emit_task(const struct emitter *emitter, u32 type)
{
	const struct tracee *tracee = emitter->tracee;
	struct sample_id id = trailer(emitter, first_event(emitter));
	i32 parent =
		id.tid == id.pid || type == PERF_RECORD_EXIT ? tracee->process->parent : id.pid;

	encode_task(&emitter->follower->outbox.draft, &first_event(emitter)->event, type,
		    &(struct task_record){id.pid, parent, id.tid, parent, id.time}, &id);
	return post(emitter, first_event(emitter));
}

struct error *emit_name(const struct emitter *emitter, bool exec)
{
	struct followed_thread *thread = emitter->tracee->data;
	struct sample_id id = trailer(emitter, first_event(emitter));

	memcpy(thread->name, emitter->tracee->activity.name, sizeof thread->name);
	thread->share.heir = false;
	encode_comm(&emitter->follower->outbox.draft, &first_event(emitter)->event,
		    &(struct comm_record){id.pid, id.tid, exec, thread->name}, &id);
	return post(emitter, first_event(emitter));
}

struct error *emit_switch(const struct emitter *emitter, enum thread_state state)
{
	static const u16 flags[] = {
		[THREAD_ASLEEP] = PERF_RECORD_MISC_SWITCH_OUT,
		[THREAD_READY] = PERF_RECORD_MISC_SWITCH_OUT | PERF_RECORD_MISC_SWITCH_OUT_PREEMPT,
		[THREAD_RUNNING] = 0,
	};
	const struct planned_event *planned = emitter->follower->events.switches;
	struct buffer *out = &emitter->follower->outbox.draft;
	struct followed_thread *thread = emitter->tracee->data;
	struct sample_id id = trailer(emitter, planned);
	size_t start = encode_begin(out, PERF_RECORD_SWITCH, flags[state]);

	thread->state = state;
	encode_sample_id(out, &planned->event, &id);
	encode_end(out, start);
	return post(emitter, planned);
}

static struct error *emit_map(void *context, const struct proc_map *map)
{
	const struct emitter *emitter = context;
	const struct source_context *recorder = emitter->follower->context;
	struct followed_process *process = emitter->tracee->process->data;
	struct buffer *out = &emitter->follower->outbox.draft;
	struct sample_id id = trailer(emitter, first_event(emitter));
	struct mmap_record mmap = mmap_record_of(map, id.pid);

	encode_mmap(out, &first_event(emitter)->event, &mmap, &id);
	TRY(buffer_check(out));
	recorder->notice_map(recorder,
			     &(struct record){(const u8 *)out->data, id.time, (u32)out->size});
	process->interpreted |= runtimes_notice_map(recorder->runtimes, &mmap);
	return post(emitter, first_event(emitter));
}

/* A process that is gone or closed to us costs only its own names. */
struct error *emit_maps(struct emitter *emitter)
{
	const struct traced_process *traced = emitter->tracee->process;
	struct followed_process *process = traced->data;
	AUTO_DESTROY(error)
	struct error *error = process_maps_read(
		&process->maps, traced->pid,
		wants_data_maps(emitter->follower->context->plan->options), emit_map, emitter);
	int number = error ? error_number(error) : 0;

	return proc_is_gone(error) || number == EACCES || number == EPERM ? NULL : TAKE(error);
}

struct error *emit_maps_if_stale(struct emitter *emitter)
{
	const struct traced_process *traced = emitter->tracee->process;
	struct followed_process *process = traced->data;

	return process_maps_are_stale(&process->maps, traced->pid, 0) ? emit_maps(emitter) : NULL;
}
