/* Captures the frames that lie on the heap, and keeps them until their samples are unwound. */
#include <sys/syscall.h>

#include "base/pool.h"
#include "kernel/task_status.h"
#include "runtime/attached.h"

/* A thread's habits are forgotten after this long without a capture. */
#define IDLE_NS (5 * NS_PER_SECOND)
#define DESCRIPTOR_SIZE KIB /* as far as we look */
#define POINTS_AT_DESCRIPTOR (ARCH_HOST == ARCH_X86_64)
/* The kernel steps back over a system call that it will restart. */
#define SYSCALL_SIZE (ARCH_HOST == ARCH_X86_64 ? 2 : 4)

static void let_go(struct capturer *capturer)
{
	attached_release(TAKE(capturer->process));
}

void capturer_deinit(struct capturer *capturer)
{
	let_go(capturer);
	vec_deinit(&capturer->capture.frames);
	vec_deinit(&capturer->used);
}

/* With the lock held. NULL without memory. */
static struct thread_captures *captures_of(struct runtimes *runtimes, i32 tid)
{
	struct map_entry *entry = u64_map_put(&runtimes->threads, (u32)tid);

	if (entry && !entry->pointer)
		entry->pointer = calloc(1, sizeof(struct thread_captures));
	return entry ? entry->pointer : NULL;
}

/* A stack changes little between samples, so one call reads most of what this capture needs. Gives
 * the thread pointer that it last had. */
static u64 recall_thread(struct runtimes *runtimes, i32 tid, struct remote *memory)
{
	LOCK_SCOPE(&runtimes->lock);
	const struct map_entry *entry = u64_map_find(&runtimes->threads, (u32)tid);
	struct thread_captures *captures = entry ? entry->pointer : NULL;

	if (!captures)
		return 0;
	remote_expect_all(memory, &captures->habits);
	return captures->thread_pointer;
}

/*
 * Only a stop tells the register. But the kernel knows of a list that glibc keeps in its descriptor
 * of the thread, and on x86-64 the pointer is where that starts: with its own address.
 */
static u64 find_thread_pointer(i32 tid, struct remote *memory)
{
	size_t size;
	u64 list;

	if (!POINTS_AT_DESCRIPTOR || syscall(SYS_get_robust_list, tid, &list, &size) != 0 ||
	    list < DESCRIPTOR_SIZE)
		return 0;
	remote_expect(memory, list - DESCRIPTOR_SIZE, DESCRIPTOR_SIZE);
	for (u64 at = list - list % sizeof(u64); at > list - DESCRIPTOR_SIZE; at -= sizeof(u64))
		if (remote_u64(memory, at) == at &&
		    remote_u64(memory, at + 2 * sizeof(u64)) == at && at != list)
			return at;
	return 0;
}

static void prepare(struct capturer *capturer, struct remote *memory)
{
	struct still_thread *thread = &capturer->thread;

	memory->pid = thread->tid; /* the first thread may have ended */
	remote_forget(memory);

	u64 last_pointer = recall_thread(capturer->runtimes, thread->tid, memory);
	remote_fetch(memory);
	if (!thread->thread_pointer)
		thread->thread_pointer = find_thread_pointer(thread->tid, memory) ?: last_pointer;
	if (!thread->thread_pointer)
		thread->own_tid = thread_own_id(thread->tid);
}

bool capturer_read(struct capturer *capturer, const struct still_thread *thread)
{
	let_go(capturer);
	capturer->process = runtimes_find(capturer->runtimes, thread->pid, FRAMES_ON_HEAP);
	if (!capturer->process)
		return false;

	struct attached *process = capturer->process;
	LOCK_SCOPE(&process->lock);
	if (!process->state)
		return false;
	capturer->thread = *thread;
	capturer->capture.frames.count = 0;
	capturer->capture.cut = false;
	prepare(capturer, &process->memory);
	capturer->proved = process->detection->runtime->capture(process->state, &capturer->thread,
								&capturer->capture);
	remote_list_used(&process->memory, &capturer->used);
	return true;
}

static bool name_frames(struct capturer *capturer)
{
	struct attached *process = capturer->process;
	LOCK_SCOPE(&process->lock);

	remote_forget(&process->memory);
	return process->detection->runtime->name(process->state, &capturer->capture);
}

void capturer_keep(struct capturer *capturer, u64 since, u64 until)
{
	const struct capture *capture = &capturer->capture;
	bool proved = capturer->proved && name_frames(capturer);
	size_t count = proved ? capture->frames.count : 0;
	struct kept_capture *kept = malloc(sizeof *kept + count * sizeof *kept->frames);

	let_go(capturer);
	if (!kept)
		return;
	*kept = (struct kept_capture){
		.since = since,
		.until = until,
		.instruction = capturer->thread.instruction,
		.stack_pointer = capturer->thread.stack_pointer,
		.proved = proved,
		.cut = capture->cut,
		.count = (u32)count,
	};
	for (size_t i = 0; i < count; i++) {
		const struct captured_frame *frame = &capture->frames.items[i];

		kept->frames[i] =
			(struct placed_frame){frame->word, frame->anchor, frame->ends_group};
	}

	LOCK_SCOPE(&capturer->runtimes->lock);
	struct thread_captures *captures = captures_of(capturer->runtimes, capturer->thread.tid);
	if (!captures || !vec_push(&captures->kept, kept)) {
		free(kept);
		return;
	}
	for (size_t i = captures->kept.count - 1; i && captures->kept.items[i - 1]->until > until;
	     i--)
		SWAP(captures->kept.items[i - 1], captures->kept.items[i]);
	captures->last_time = until;
	captures->thread_pointer = capturer->thread.thread_pointer;
	SWAP(captures->habits, capturer->used);
}

static bool stands_at(const struct kept_capture *kept, const struct still_thread *thread)
{
	return kept->stack_pointer == thread->stack_pointer &&
	       (kept->instruction == thread->instruction ||
		kept->instruction + SYSCALL_SIZE == thread->instruction);
}

const struct kept_capture *runtimes_capture_at(struct runtimes *runtimes,
					       const struct still_thread *thread, u64 time)
{
	LOCK_SCOPE(&runtimes->lock);
	const struct map_entry *entry = u64_map_find(&runtimes->threads, (u32)thread->tid);
	const struct thread_captures *captures = entry ? entry->pointer : NULL;
	size_t count = captures ? captures->kept.count : 0, low = 0;

	for (size_t high = count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (captures->kept.items[middle]->until < time)
			low = middle + 1;
		else
			high = middle;
	}
	/* The thread may have been captured for a wait and for a stop at once. */
	for (size_t i = low; i < MIN(count, low + 2); i++)
		if (captures->kept.items[i]->since <= time &&
		    stands_at(captures->kept.items[i], thread))
			return captures->kept.items[i];
	return NULL;
}

static void expire_of_thread(struct thread_captures *captures, u64 time)
{
	size_t count = 0;

	vec_for_each (kept, &captures->kept) {
		if ((*kept)->until < time)
			free(*kept);
		else
			captures->kept.items[count++] = *kept;
	}
	captures->kept.count = count;
}

void expire_captures(struct runtimes *runtimes, u64 time)
{
	for (size_t i = runtimes->threads.entries.count; i-- > 0;) {
		struct map_entry entry = runtimes->threads.entries.items[i];
		struct thread_captures *captures = entry.pointer;

		if (captures) {
			expire_of_thread(captures, time);
			if (captures->last_time + IDLE_NS > time)
				continue;
			vec_deinit(&captures->kept);
			vec_deinit(&captures->habits);
		}
		free(captures);
		u64_map_remove(&runtimes->threads, entry.key);
	}
}
