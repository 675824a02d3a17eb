#include "model/deep/readings.h"

#include "base/clock.h"
#include "base/pool.h"
#include "base/table.h"
#include "kernel/process_memory.h"

/* How far a sample's history reaches to either side, at the usual rate. */
#define REACH_NS (HISTORY_REACH * NS_PER_MS)
#define BUDGET (64 * MIB)
#define BYTES_PER_MS MIB /* of one thread */
#define UNSTEADY_NS (10 * NS_PER_SECOND)

/* A stack may only seem deep, as under much thread-local storage. Then nobody asks for its
 * readings. */
#define UNWANTED_NS NS_PER_SECOND

typedef VEC(struct stack_reading *) reading_list;

struct read_thread {
	reading_list list; /* in time order */
	u64 wanted_at;	   /* by a sample of that time; at first, that of its first reading */
};

struct stack_readings {
	int clock;

	pthread_mutex_t lock; /* for all that follows */
	size_t size;
	struct u64_map threads;	 /* of struct read_thread, by tid */
	struct u64_map unsteady; /* by frame: until when */
};

u64 reading_rest_until(const struct reading_prompt *prompt)
{
	return prompt->time +
	       (prompt->stack_top - prompt->stack_pointer) * NS_PER_MS / BYTES_PER_MS;
}

struct error *stack_readings_create(int clock, struct stack_readings **readings)
{
	TRY_ALLOC(*readings = malloc(sizeof **readings));
	**readings = (struct stack_readings){clock, PTHREAD_MUTEX_INITIALIZER};
	return NULL;
}

void stack_readings_destroy(struct stack_readings *readings)
{
	stack_readings_expire(readings, UINT64_MAX);
	u64_map_deinit(&readings->threads);
	u64_map_deinit(&readings->unsteady);
	free(readings);
}

u64 stack_readings_now(const struct stack_readings *readings)
{
	return clock_ns(readings->clock);
}

static void free_reading(struct stack_readings *readings, struct stack_reading *reading)
{
	for (size_t i = 0; i < reading->page_count; i++) {
		/* NOLINTNEXTLINE(*NullDereference): every page is there */
		if (--reading->pages[i]->holders == 0) {
			free(reading->pages[i]);
			readings->size -= READING_PAGE;
		}
	}
	free(reading);
}

/* `last` may be NULL. So is the result, without room or memory. */
static struct reading_page *keep_page(struct stack_readings *readings,
				      const struct stack_reading *last, u64 address,
				      const u8 *bytes)
{
	const u8 *known = last ? reading_at(last, address).data : NULL;
	struct reading_page *page;

	if (known && memcmp(known, bytes, READING_PAGE) == 0) {
		page = last->pages[(address - last->start) / READING_PAGE];
		page->holders++;
	} else if ((page = readings->size < BUDGET ? malloc(sizeof *page) : NULL)) {
		page->holders = 1;
		memcpy(page->bytes, bytes, READING_PAGE);
		readings->size += READING_PAGE;
	}
	return page;
}

/* NULL without memory. */
static struct read_thread *thread_of(struct stack_readings *readings, i32 tid, u64 now)
{
	struct map_entry *entry = u64_map_put(&readings->threads, (u32)tid);

	if (entry && !entry->pointer && (entry->pointer = malloc(sizeof(struct read_thread))))
		*(struct read_thread *)entry->pointer = (struct read_thread){.wanted_at = now};
	return entry ? entry->pointer : NULL;
}

/* Gives the reading its pages, and its place in the list. */
static bool add(struct stack_readings *readings, reading_list *list, struct stack_reading *reading,
		struct bytes stack)
{
	for (size_t i = 0; i < stack.size / READING_PAGE; i++) {
		struct reading_page *page =
			keep_page(readings, list->count ? vec_last(list) : NULL,
				  reading_end(reading), stack.data + i * READING_PAGE);
		if (!page)
			return false;
		reading->pages[reading->page_count++] = page;
	}
	if (!vec_push(list, reading))
		return false;
	/* A thread that moves between CPUs may have two readers. */
	for (size_t i = list->count - 1; i && list->items[i - 1]->time > reading->time; i--)
		SWAP(list->items[i - 1], list->items[i]);
	return true;
}

bool stack_readings_take(struct stack_readings *readings, const struct reading_prompt *prompt,
			 struct buffer *scratch)
{
	u64 start = prompt->stack_pointer - prompt->stack_pointer % READING_PAGE;
	size_t size = align_up(prompt->stack_top - start, READING_PAGE);
	u8 *copy = (u8 *)buffer_room(scratch, size);

	scratch->failed = false;
	if (!copy)
		return true;
	size = process_memory_read_once(prompt->tid, start, copy, size);

	struct stack_reading *reading =
		size ? malloc(sizeof *reading + size / READING_PAGE * sizeof *reading->pages)
		     : NULL;
	if (!reading)
		return size;
	*reading = (struct stack_reading){*prompt, stack_readings_now(readings), start};

	LOCK_SCOPE(&readings->lock);
	struct read_thread *thread = thread_of(readings, prompt->tid, reading->time);
	bool wanted = !thread || reading->time < thread->wanted_at + UNWANTED_NS;

	if (!thread || !wanted ||
	    !add(readings, &thread->list, reading, (struct bytes){copy, size}))
		free_reading(readings, reading);
	return wanted;
}

u64 stack_readings_horizon(struct stack_readings *readings)
{
	LOCK_SCOPE(&readings->lock);
	return readings->size ? stack_readings_now(readings) - REACH_NS : UINT64_MAX;
}

static void drop_older(struct stack_readings *readings, reading_list *list, u64 time)
{
	size_t kept = 0;

	vec_for_each (reading, list) {
		if ((*reading)->time >= time)
			list->items[kept++] = *reading;
		else
			free_reading(readings, *reading);
	}
	list->count = kept;
}

void stack_readings_expire(struct stack_readings *readings, u64 time)
{
	LOCK_SCOPE(&readings->lock);
	for (size_t i = readings->threads.entries.count; i-- > 0;) {
		struct map_entry entry = readings->threads.entries.items[i];
		struct read_thread *thread = entry.pointer;

		if (thread) {
			drop_older(readings, &thread->list, time - MIN(time, REACH_NS));
			if (thread->list.count)
				continue;
			vec_deinit(&thread->list);
		}
		free(thread);
		u64_map_remove(&readings->threads, entry.key);
	}
	for (size_t i = readings->unsteady.entries.count; i-- > 0;)
		if (readings->unsteady.entries.items[i].value < time)
			u64_map_remove(&readings->unsteady,
				       readings->unsteady.entries.items[i].key);
}

void stack_readings_around(struct stack_readings *readings, i32 tid, u64 time,
			   struct stack_history *history)
{
	history->count = history->first_after = 0;
	LOCK_SCOPE(&readings->lock);
	const struct map_entry *entry = u64_map_find(&readings->threads, (u32)tid);
	struct read_thread *thread = entry ? entry->pointer : NULL;

	if (!thread)
		return;
	thread->wanted_at = MAX(thread->wanted_at, time);

	const reading_list *list = &thread->list;
	size_t count = list->count, after = 0;
	while (after < count && list->items[after]->time < time)
		after++;
	history->first_after = MIN(after, HISTORY_REACH);
	for (size_t i = after - history->first_after; i < MIN(count, after + HISTORY_REACH); i++)
		history->all[history->count++] = list->items[i];
}

void stack_readings_note_unsteady(struct stack_readings *readings, u64 frame, u64 time)
{
	LOCK_SCOPE(&readings->lock);
	struct map_entry *entry = u64_map_put(&readings->unsteady, frame);
	if (entry)
		entry->value = MAX(entry->value, time + UNSTEADY_NS);
}

bool stack_readings_is_unsteady(struct stack_readings *readings, u64 frame, u64 time)
{
	LOCK_SCOPE(&readings->lock);
	const struct map_entry *entry = u64_map_find(&readings->unsteady, frame);

	return entry && entry->value >= time;
}
