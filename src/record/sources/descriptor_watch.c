#include "record/sources/descriptor_watch.h"

#include "kernel/proc.h"

/* A reading that came at a bad moment is repeated this much later, if the descriptor is in use. */
#define REREAD_NS (50 * NS_PER_MS)
/* The reader must keep up with the rings, so a busy program gets some names late or never. */
#define MOST_DUE 256
#define MOST_LISTED 64
#define MOST_REMEMBERED 65536
#define ALL (-1)

void descriptor_watch_deinit(struct descriptor_watch *watch)
{
	free(watch->calls);
	u64_map_deinit(&watch->asked_at);
	vec_deinit(&watch->due);
}

static struct error *list_all(struct descriptor_watch *watch, i32 pid)
{
	AUTO_VEC number_list fds = {0};

	error_destroy(proc_list_descriptors(pid, MOST_LISTED, &fds));
	vec_for_each (fd, &fds)
		TRY_ALLOC(vec_push(&watch->due, (struct descriptor_place){pid, *fd}));
	return NULL;
}

/* Unless that was done less than `patience` before. */
static struct error *ask(struct descriptor_watch *watch, struct descriptor_place place, u64 time,
			 u64 patience)
{
	if (watch->due.count >= MOST_DUE)
		return NULL;
	if (watch->asked_at.entries.count > MOST_REMEMBERED)
		u64_map_deinit(&watch->asked_at);

	struct map_entry *last =
		u64_map_put(&watch->asked_at, (u64)(u32)place.pid << 32 | (u32)place.fd);
	TRY_ALLOC(last);
	if (last->value && MAX(time, last->value) - MIN(time, last->value) < patience)
		return NULL;
	last->value = time;
	if (place.fd == ALL)
		return list_all(watch, place.pid);
	vec_for_each (due, &watch->due)
		if (due->pid == place.pid && due->fd == place.fd)
			return NULL;
	TRY_ALLOC(vec_push(&watch->due, place));
	return NULL;
}

struct error *descriptor_watch_enter(struct descriptor_watch *watch, i32 pid, u64 time, u64 number,
				     const u64 *arguments)
{
	struct watched_call call = watch->calls[number];

	TRY(ask(watch, (struct descriptor_place){pid, ALL}, time, UINT64_MAX));
	if (call.effect == EFFECT_ADDRESSES && (i32)*arguments >= 0)
		return ask(watch, (struct descriptor_place){pid, (i32)*arguments}, time, 0);
	for (unsigned i = 0; call.effect != EFFECT_CLOSES && call.descriptors >> i; i++)
		if (call.descriptors >> i & 1 && (i32)arguments[i] >= 0)
			TRY(ask(watch, (struct descriptor_place){pid, (i32)arguments[i]}, time,
				REREAD_NS));
	return NULL;
}

struct error *descriptor_watch_leave(struct descriptor_watch *watch, i32 pid, u64 time, u64 number,
				     i64 result)
{
	enum descriptor_effect effect = watch->calls[number].effect;

	if (result < 0 || effect == EFFECT_NONE || effect == EFFECT_CLOSES ||
	    effect == EFFECT_ADDRESSES)
		return NULL;
	if (effect == EFFECT_MAKES_TWO || effect == EFFECT_CLOSES_ANY)
		return ask(watch, (struct descriptor_place){pid, ALL}, time, 0);
	return ask(watch, (struct descriptor_place){pid, (i32)result}, time, 0);
}
