#include "analyze/stages/heap/heap.h"

#include <math.h>

#include "analyze/stages/heap/ledger.h"
#include "analyze/stages/heap/origins.h"
#include "perfdata/records/features.h"
#include "profile/memory.h"

/* The timeline has about this many steps, or steps of the second length if its end is unknown. */
#define STEPS 1000
#define UNKNOWN_STEP_NS (50 * NS_PER_MS)
#define SHORTEST_STEP_NS (100 * NS_PER_US)
/* Code, stacks and an allocator's slack explain this much, and as much again as the heap. */
#define USUAL_RESIDENT_EXTRA (64 * MIB)

struct screen {
	struct stage stage;
	bool screened[]; /* by event */
};

/* A holder as it was when the current step began. */
struct stirred {
	u32 holder;
	u64 kept, allocated;
};

struct heap {
	struct stage stage;
	const struct scan *scan;
	const struct event *allocs, *frees;
	struct ledger ledger;
	struct origins origins;
	struct unseen_programs unseen;
	struct hit_reader kernel; /* has events only if the memory is the kernel's */
	struct kmem_callers callers;
	bool slabs, pages; /* which of that counts */
	struct arena values;
	u64 now;    /* the latest time that --time covers */
	bool ended; /* the recording has gone on past that */
	bool incomplete;
	u64 most_resident; /* of any one process */

	u64 step_ns; /* 0 without a timeline */
	struct memory_size
		step; /* the highest so far in the current one, which began at its time */
	VEC(struct memory_size) sizes;
	VEC(struct stirred) stirred;
	VEC(bool) is_stirred; /* by holder */
};

static bool is_sample_of(const struct item *item, const struct event *event)
{
	return item->kind == ITEM_SAMPLE && event && item->event == event->index && !item->made;
}

static struct error *run_screen(struct stage *stage, struct feed *feed)
{
	const struct screen *screen = CONTAINER_OF(stage, struct screen, stage);

	vec_for_each (item, &feed->items)
		item->dropped |=
			item->kind == ITEM_SAMPLE && !item->made && screen->screened[item->event];
	return NULL;
}

static void destroy_screen(struct stage *stage)
{
	free(CONTAINER_OF(stage, struct screen, stage));
}

struct error *heap_add_screen(struct scan *scan)
{
	const struct recording *recording = scan_playback(scan)->recording;
	const struct analysis_options *options = scan_options(scan);
	const struct event *allocs = find_heap_event(recording, HEAP_ALLOC_EVENT);
	const struct event *frees = find_heap_event(recording, HEAP_FREE_EVENT);
	bool of_memory = view_weighs_memory(analysis_view(options));
	struct screen *screen;

	if (!allocs && !of_memory)
		return NULL;
	TRY_ALLOC(screen = calloc(1, sizeof *screen + recording->events.count));
	screen->stage = (struct stage){.run = run_screen, .destroy = destroy_screen};
	vec_for_each (each, &recording->events) {
		const struct event *event = *each;
		bool wanted =
			of_memory || (options->event && event_is_called(event, options->event));

		screen->screened[event->index] = (of_memory && kmem_event_frees(event)) ||
						 (frees && event == frees) ||
						 (allocs && event == allocs && !wanted);
	}
	return scan_add_stage(scan, &screen->stage);
}

/* `item` has the sample's time, event and weights. */
static struct error *emit(struct heap *heap, struct feed *feed, const struct holder *holder,
			  struct item item, const u64 *values)
{
	static const struct label labels[MEMORY_KINDS] = {
		{LABEL_MEMORY, "malloc"},   {LABEL_MEMORY, "mmap"}, {LABEL_MEMORY, "arena"},
		{LABEL_MEMORY, "reserved"}, {LABEL_MEMORY, "slab"}, {LABEL_MEMORY, "page"},
	};
	static const struct labels sets[MEMORY_KINDS] = {{labels, 1},	  {labels + 1, 1},
							 {labels + 2, 1}, {labels + 3, 1},
							 {labels + 4, 1}, {labels + 5, 1}};
	static const char *const frames[MEMORY_KINDS] = {
		[MEMORY_MAPS] = "[mmap]", [MEMORY_ARENAS] = "[Python arena]"};
	struct made_sample made = {.placeholder = frames[holder->kind],
				   .more_values = values,
				   .labels = &sets[holder->kind]};

	item.kind = ITEM_SAMPLE;
	item.cpu = -1;
	item.timed = true;
	item.made = &made;
	item.layout = heap->allocs->index;
	TRY(origins_get(&heap->origins, holder->origin, &item, &made));
	TRY_ALLOC(feed_add_copy(feed, &item));
	return NULL;
}

/* The differences of sums may come out a little below zero, and a damaged file's at anything. */
static u64 rounded(double value)
{
	return (u64)(fmin(fmax(value, 0), 0x1p62) + 0.5);
}

static void set_values(u64 *values, struct amount amount)
{
	values[MEMORY_OBJECTS] = rounded(amount.objects);
	values[MEMORY_BYTES] = amount.bytes;
	values[MEMORY_VARIANCE] = amount.bytes ? rounded(amount.variance / VARIANCE_UNIT) : 0;
}

static struct error *emit_holder(struct heap *heap, struct feed *feed, const struct holder *holder)
{
	u64 *values = arena_calloc(&heap->values, MEMORY_VALUES, sizeof *values);
	struct amount live = holder->held, peak = ledger_peak(&heap->ledger, holder);
	struct item item = {.time = heap->now, .event = heap->allocs->index};

	TRY_ALLOC(values);
	if (!heap->ended)
		amount_add(&live, holder->abandoned);
	if (holder->kind == MEMORY_RESERVED) {
		values[MEMORY_RESERVED_BYTES] = peak.bytes;
	} else {
		set_values(values + MEMORY_ALLOCATED, holder->allocated);
		set_values(values + MEMORY_LIVE, live);
		set_values(values + MEMORY_AT_PEAK, peak);
		values[MEMORY_SHORT_LIVED] = rounded(holder->short_lived);
	}
	/* On a timeline, the steps have the periods. */
	if (!heap->step_ns) {
		item.samples = (u32)MIN(holder->samples, UINT32_MAX);
		item.period = values[MEMORY_ALLOCATED + MEMORY_BYTES];
	}
	return emit(heap, feed, holder, item, values);
}

/* The end of a process frees nothing. */
static u64 kept_by(const struct holder *holder)
{
	return holder->held.bytes + holder->abandoned.bytes;
}

static bool stir(struct ledger *ledger, u32 number)
{
	struct heap *heap = CONTAINER_OF(ledger, struct heap, ledger);
	const struct holder *holder = &ledger->holders.items[number];

	if (number >= heap->is_stirred.count && !vec_resize(&heap->is_stirred, number + 1))
		return false;
	if (heap->is_stirred.items[number] || holder->kind == MEMORY_RESERVED)
		return true;
	heap->is_stirred.items[number] = true;
	return vec_push(&heap->stirred,
			(struct stirred){number, kept_by(holder), holder->allocated.bytes});
}

static struct error *emit_step(struct heap *heap, struct feed *feed, const struct holder *holder,
			       const struct event *event, u64 bytes)
{
	struct item item = {.time = heap->step.time, .event = event->index, .samples = 1};

	item.period = bytes;
	return bytes ? emit(heap, feed, holder, item, NULL) : NULL;
}

/* Each stack gets a sample of what it has allocated in the step, and one of what it has freed. */
static struct error *end_step(struct heap *heap, struct feed *feed, bool shown)
{
	vec_for_each (before, &heap->stirred) {
		const struct holder *holder = &heap->ledger.holders.items[before->holder];
		u64 gained = MAX(holder->allocated.bytes - before->allocated,
				 kept_by(holder) - MIN(before->kept, kept_by(holder)));

		heap->is_stirred.items[before->holder] = false;
		if (!shown)
			continue;
		TRY(emit_step(heap, feed, holder, heap->allocs, gained));
		TRY(emit_step(heap, feed, holder, heap->frees,
			      before->kept + gained - kept_by(holder)));
	}
	heap->stirred.count = 0;
	TRY_ALLOC(!shown || vec_push(&heap->sizes, heap->step));
	return NULL;
}

/* For a moment that --time covers, before and after what happens in it. */
static struct error *observe(struct heap *heap, struct feed *feed, u64 time)
{
	struct memory_size *step = &heap->step;

	heap->now = time;
	ledger_consider_peak(&heap->ledger, time);
	if (heap->step_ns && (!step->time || time >= step->time + heap->step_ns)) {
		TRY(end_step(heap, feed, step->time));
		*step = (struct memory_size){time};
	}
	step->heap = MAX(step->heap, step->heap_after = heap->ledger.heap.bytes);
	step->resident = heap->ledger.resident;
	return NULL;
}

static struct error *take_sample(struct heap *heap, const struct item *item, bool covered)
{
	const struct task *task = item->stamp.task;
	struct ledger_change change = {.time = item->time, .origin = NO_ORIGIN, .counts = covered};
	struct sample fields;

	if (!item_decode(item, scan_playback(heap->scan), &fields) ||
	    !heap_record_decode(fields.raw, &change.record))
		return NULL;
	change.weight = fields.period;
	change.pid = task->pid;
	change.tid = task->tid;
	heap->incomplete |= change.record.change == HEAP_INCOMPLETE;
	if (change.record.change == HEAP_SEEN)
		unseen_programs_see(&heap->unseen, task->pid);

	bool shown = filter_shows_task(scan_filter(heap->scan), task);
	if (covered && change.record.change == HEAP_RESIDENT)
		heap->most_resident = MAX(heap->most_resident, change.record.size);
	if (shown && is_sample_of(item, heap->allocs))
		TRY(origins_add(&heap->origins, item, &change.origin));
	return shown || change.record.change != HEAP_RESIDENT ? ledger_apply(&heap->ledger, &change)
							      : NULL;
}

/* To the ledger, each of the kernel's allocators is a process that never ends. */
static struct error *take_kernel_hit(struct heap *heap, const struct hit *hit, bool covered)
{
	unsigned kind = hit->event->kind;
	bool of_slabs = kind == KMEM_SLAB_ALLOC || kind == KMEM_SLAB_FREE;
	struct ledger_change change = {
		.record = {.change = HEAP_FREE,
			   .address = hit_number(hit, of_slabs ? SLAB_POINTER : PAGE_FRAME)},
		.time = hit->item->time,
		.pid = of_slabs,
		.origin = NO_ORIGIN,
		.counts = covered,
		.block_kind = of_slabs ? MEMORY_SLABS : MEMORY_PAGES,
	};

	if (of_slabs ? !heap->slabs : !heap->pages)
		return NULL;
	if (kind == KMEM_SLAB_FREE || kind == KMEM_PAGE_FREE)
		return ledger_apply(&heap->ledger, &change);
	if (kmem_failed(hit))
		return NULL;
	change.record.change = HEAP_BLOCK;
	change.record.size = kmem_bytes(&heap->kernel, hit);
	if (filter_shows_task(scan_filter(heap->scan), hit->item->stamp.task))
		TRY(origins_add_kernel(&heap->origins, &heap->callers, hit, &change.origin));
	/* Those pages would count a second time as the slab allocator hands them out. */
	if (heap->slabs && change.origin != NO_ORIGIN &&
	    heap->origins.trimmed.items[change.origin].for_slabs)
		change.origin = NO_ORIGIN;
	return ledger_apply(&heap->ledger, &change);
}

static struct error *take_item(struct heap *heap, const struct item *item, bool covered)
{
	const struct task *task = item->stamp.task;
	struct hit hit;

	if (heap->kernel.events)
		return hit_read(&heap->kernel, item, &hit) ? take_kernel_hit(heap, &hit, covered)
							   : NULL;
	switch (item->kind) {
	case ITEM_SAMPLE:
		return is_sample_of(item, heap->allocs) || is_sample_of(item, heap->frees)
			       ? take_sample(heap, item, covered)
			       : NULL;
	case ITEM_BIRTH:
		return ledger_birth(&heap->ledger, item->subject.pid, item->subject.tid);
	case ITEM_EXEC:
		TRY_ALLOC(unseen_programs_exec(&heap->unseen, task->pid, task->comm));
		return ledger_exec(&heap->ledger, task->pid);
	case ITEM_EXIT:
		TRY_ALLOC(item->subject.pid != item->subject.tid ||
			  unseen_programs_exit(&heap->unseen, item->subject.pid));
		return ledger_exit(&heap->ledger, item->subject.pid, item->subject.tid);
	default:
		return NULL;
	}
}

/* The end of the last range of --time. */
static u64 last_time(const struct filter *filter)
{
	u64 last = filter->times.count ? 0 : UINT64_MAX;

	vec_for_each (range, &filter->times)
		last = MAX(last, range->last);
	return last;
}

static struct error *run(struct stage *stage, struct feed *feed)
{
	struct heap *heap = CONTAINER_OF(stage, struct heap, stage);
	const struct filter *filter = scan_filter(heap->scan);
	u64 last = last_time(filter);

	for (size_t i = 0, count = feed->items.count; i < count; i++) {
		struct item item = feed->items.items[i]; /* the feed grows under it */
		bool covered =
			item.time && (!filter->narrows || filter_covers(filter, item.time, -1));

		feed->items.items[i].dropped |= item.kind == ITEM_SAMPLE;
		if (item.time > last && !heap->ended)
			TRY(observe(heap, feed, last));
		heap->ended |= item.time > last;
		if (heap->ended)
			continue;
		TRY(covered ? observe(heap, feed, item.time) : NULL);
		TRY(take_item(heap, &item, covered));
		TRY(covered ? observe(heap, feed, item.time) : NULL);
	}
	if (!feed->last)
		return NULL;
	if (heap->step_ns)
		TRY(end_step(heap, feed, heap->step.time));
	vec_for_each (holder, &heap->ledger.holders)
		TRY(emit_holder(heap, feed, holder));
	return NULL;
}

static struct error *add_caveat(const struct heap *heap, struct profile *profile,
				struct caveat caveat)
{
	note_warning(scan_playback(heap->scan)->notes, "%s; %s", caveat.text, caveat.cure);
	return profile_add_caveat(profile, caveat);
}

static bool explains_too_little(const struct heap *heap)
{
	return !scan_filter(heap->scan)->hides &&
	       heap->most_resident > 2 * heap->ledger.heap.peak + USUAL_RESIDENT_EXTRA;
}

static struct error *contribute(struct stage *stage, struct profile *profile)
{
	struct heap *heap = CONTAINER_OF(stage, struct heap, stage);
	AUTO(buffer_deinit) struct buffer text = {0};

	for (u32 i = 0; i < profile->events.count; i++)
		profile->events.items[i].chosen = i == heap->allocs->index;
	vec_for_each (size, &heap->sizes)
		TRY_ALLOC(vec_push(&profile->memory_sizes, *size));
	/* A program that has just started when --time ends is still to be heard from. */
	if (heap->ended)
		u64_map_deinit(&heap->unseen.silent);
	unseen_programs_describe(&heap->unseen, &text);
	if (!text.size && explains_too_little(heap))
		buffer_printf(
			&text,
			"a process had %.0f MB resident, but what was seen peaks at %.0f MB: the "
			"rest may be mapped files, or reserved maps that an allocator built in "
			"fills",
			(double)heap->most_resident / 1e6, (double)heap->ledger.heap.peak / 1e6);
	TRY(buffer_check(&text));
	if (text.size)
		TRY(add_caveat(heap, profile, (struct caveat){buffer_text(&text), UNSEEN_CURE}));
	else if (!heap->ledger.holders.count && !scan_filter(heap->scan)->hides &&
		 !heap->kernel.events)
		TRY(add_caveat(
			heap, profile,
			(struct caveat){"too little was allocated for any sample",
					"record with a smaller interval, such as --heap=1"}));
	return heap->incomplete ? add_caveat(heap, profile,
					     (struct caveat){INCOMPLETE_TEXT, INCOMPLETE_CURE})
				: NULL;
}

static void destroy(struct stage *stage)
{
	struct heap *heap = CONTAINER_OF(stage, struct heap, stage);

	ledger_deinit(&heap->ledger);
	origins_deinit(&heap->origins);
	unseen_programs_deinit(&heap->unseen);
	hit_reader_deinit(&heap->kernel);
	kmem_callers_deinit(&heap->callers);
	arena_deinit(&heap->values);
	vec_deinit(&heap->sizes);
	vec_deinit(&heap->stirred);
	vec_deinit(&heap->is_stirred);
	free(heap);
}

static u64 choose_step(const struct scan *scan)
{
	const struct filter *filter = scan_filter(scan);
	u64 first, last;

	if (!recording_sample_times(scan_playback(scan)->recording, &first, &last))
		return UNKNOWN_STEP_NS;
	last = MIN(last, last_time(filter));
	if (filter->times.count == 1)
		first = MAX(first, filter->times.items->first);
	return MAX((last - MIN(first, last)) / STEPS, SHORTEST_STEP_NS);
}

/* --event chooses an allocator by its tracepoint. Without that, both count. */
static struct error *follow_kernel(struct heap *heap)
{
	const struct playback *playback = scan_playback(heap->scan);
	const char *wanted = scan_options(heap->scan)->event;
	const struct hit_reader *reader = &heap->kernel;

	TRY(hit_reader_init(&heap->kernel, playback, kmem_shapes));
	heap->allocs = NULL;
	vec_for_each (event, &playback->recording->events) {
		unsigned kind = reader->events[(*event)->index].kind;

		if ((kind != KMEM_SLAB_ALLOC && kind != KMEM_PAGE_ALLOC) ||
		    (wanted && !event_is_called(*event, wanted)))
			continue;
		heap->slabs |= kind == KMEM_SLAB_ALLOC;
		heap->pages |= kind == KMEM_PAGE_ALLOC;
		heap->allocs = heap->allocs ?: *event;
		heap->frees = hit_reader_find(reader, kind == KMEM_SLAB_ALLOC ? KMEM_SLAB_FREE
									      : KMEM_PAGE_FREE);
		if (!heap->frees)
			return error_hint(error_new("%s holds %s, but not the frees",
						    playback->name, (*event)->name),
					  "record with 'perch kmem record'");
	}
	return heap->allocs
		       ? NULL
		       : error_hint(error_new("%s holds no allocations", playback->name),
				    "record with --heap, or the kernel's with 'perch kmem record'");
}

struct error *heap_add_stage(struct scan *scan, bool timeline)
{
	const struct playback *playback = scan_playback(scan);
	const struct event *allocs = find_heap_event(playback->recording, HEAP_ALLOC_EVENT);
	const struct event *frees = find_heap_event(playback->recording, HEAP_FREE_EVENT);
	const char *wanted = scan_options(scan)->event;
	struct heap *heap;

	if (!view_weighs_memory(analysis_view(scan_options(scan))))
		return NULL;
	TRY_ALLOC(heap = malloc(sizeof *heap));
	*heap = (struct heap){
		.stage = {run, contribute, destroy, memory_values, MEMORY_VALUES},
		.scan = scan,
		.allocs = allocs,
		.frees = frees,
		.ledger.on_change = timeline ? stir : NULL,
		.origins.stacks.scan = scan,
		.callers.scan = scan,
		.step_ns = timeline ? choose_step(scan) : 0,
	};
	TRY(scan_add_stage(scan, &heap->stage));
	return !allocs || !frees || (wanted && starts_with(wanted, "kmem:")) ? follow_kernel(heap)
									     : NULL;
}
