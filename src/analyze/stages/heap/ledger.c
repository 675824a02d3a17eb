/*
 * One pass finds the peak and who held it. A holder notes what it had at the latest peak only when
 * it next changes, so a new peak costs nothing.
 */
#include "analyze/stages/heap/ledger.h"

#include <search.h>

#define NO_HOLDER UINT32_MAX

struct block {
	u64 address, size, weight, born;
	u32 holder;
};

/* A tree of tsearch()'s. The maps lie apart, and their weight is their size. */
struct maps {
	void *root;
};

struct process {
	struct u64_map places; /* from an address to its place in `blocks` */
	VEC(struct block) blocks;
	struct maps maps;
	struct u64_map resizes; /* by thread: the block or map that it last took up to resize */
	u64 resident;
	i64 threads; /* beside the first */
	bool leader_exited, ended;
};

static void process_empty(struct process *process)
{
	u64_map_deinit(&process->places);
	vec_deinit(&process->blocks);
	tdestroy(TAKE(process->maps.root), free);
	vec_for_each (entry, &process->resizes.entries)
		free(entry->pointer);
	u64_map_deinit(&process->resizes);
}

void ledger_deinit(struct ledger *ledger)
{
	vec_for_each (entry, &ledger->processes.entries) {
		if (entry->pointer)
			process_empty(entry->pointer);
		free(entry->pointer);
	}
	u64_map_deinit(&ledger->processes);
	u64_map_deinit(&ledger->numbers);
	vec_deinit(&ledger->holders);
}

/* NULL without memory. */
static void *find_or_make(struct u64_map *map, i32 id, size_t size)
{
	struct map_entry *entry = u64_map_put(map, (u32)id);

	if (entry && !entry->pointer)
		entry->pointer = calloc(1, size);
	return entry ? entry->pointer : NULL;
}

static struct process *process_of(struct ledger *ledger, i32 pid)
{
	return find_or_make(&ledger->processes, pid, sizeof(struct process));
}

/* A sample that had the chance p stands for 1 / p like it, with the variance (1 - p) weight². */
static struct amount amount_of(const struct block *block)
{
	double size = (double)block->size, weight = (double)block->weight;

	return (struct amount){block->weight, size ? weight / size : 1, weight * (weight - size)};
}

struct amount ledger_peak(const struct ledger *ledger, const struct holder *holder)
{
	u64 peaks = (holder->kind == MEMORY_RESERVED ? ledger->reserved : ledger->heap).peaks;

	return !peaks			     ? (struct amount){0}
	       : holder->peaks_seen == peaks ? holder->at_peak
					     : holder->held;
}

static void raise_peak(struct memory_total *total, u64 time)
{
	if (total->bytes > total->peak)
		*total = (struct memory_total){total->bytes, total->bytes, time, total->peaks + 1};
}

void ledger_consider_peak(struct ledger *ledger, u64 time)
{
	raise_peak(&ledger->heap, time);
	raise_peak(&ledger->reserved, time);
}

/* `sign` is 1 or -1. */
static struct error *book(struct ledger *ledger, const struct block *block, int sign)
{
	struct holder *holder = &ledger->holders.items[block->holder];
	struct memory_total *total =
		holder->kind == MEMORY_RESERVED ? &ledger->reserved : &ledger->heap;
	struct amount amount = amount_of(block);

	TRY_ALLOC(!ledger->on_change || ledger->on_change(ledger, block->holder));
	holder->at_peak = ledger_peak(ledger, holder);
	holder->peaks_seen = total->peaks;
	amount = (struct amount){amount.bytes * (u64)sign, amount.objects * sign,
				 amount.variance * sign};
	amount_add(&holder->held, amount);
	total->bytes += amount.bytes;
	return NULL;
}

static struct error *release(struct ledger *ledger, const struct block *block, u64 time)
{
	if (time - block->born < SHORT_LIFE_NS)
		ledger->holders.items[block->holder].short_lived += amount_of(block).objects;
	return book(ledger, block, -1);
}

/* Makes the block for a new allocation. Without an origin it has no holder. */
static struct error *allocate(struct ledger *ledger, const struct ledger_change *change,
			      enum memory_kind kind, struct block *block)
{
	block->born = change->time;
	block->holder = NO_HOLDER;
	if (change->origin == NO_ORIGIN)
		return NULL;

	struct map_entry *number =
		u64_map_put(&ledger->numbers, (u64)change->origin * MEMORY_KINDS + kind);
	TRY_ALLOC(number);
	if (!number->value) {
		TRY_ALLOC(vec_push(&ledger->holders, (struct holder){change->origin, kind}));
		number->value = ledger->holders.count;
	}
	block->holder = (u32)number->value - 1;
	TRY_ALLOC(!ledger->on_change || ledger->on_change(ledger, block->holder));
	if (change->counts) {
		amount_add(&ledger->holders.items[block->holder].allocated, amount_of(block));
		ledger->holders.items[block->holder].samples++;
	}
	return NULL;
}

/* `taken` has no holder if the block is unknown, as in a forked child those of its parent are. */
static struct error *take_block(struct ledger *ledger, struct process *process, u64 address,
				u64 time, struct block *taken)
{
	const struct map_entry *place = u64_map_find(&process->places, address);

	taken->holder = NO_HOLDER;
	if (!place)
		return NULL;

	struct block last = process->blocks.items[--process->blocks.count];
	*taken = process->blocks.items[place->value];
	process->blocks.items[place->value] = last;
	u64_map_find(&process->places, last.address)->value = place->value;
	u64_map_remove(&process->places, address);
	return release(ledger, taken, time);
}

/* One that has the same address was freed unseen. */
static struct error *put_block(struct ledger *ledger, struct process *process, struct block block)
{
	struct map_entry *place;
	struct block old;

	TRY(take_block(ledger, process, block.address, block.born, &old));
	if (block.holder == NO_HOLDER)
		return NULL;
	TRY_ALLOC(vec_reserve(&process->blocks, 1) &&
		  (place = u64_map_put(&process->places, block.address)));
	place->value = process->blocks.count;
	process->blocks.items[process->blocks.count++] = block;
	return book(ledger, &block, 1);
}

static u64 end_of(const struct block *map)
{
	return map->address + map->size;
}

static struct block part_of(struct block map, u64 start, u64 end)
{
	map.address = start;
	map.size = map.weight = end - start;
	return map;
}

/* Those that overlap are equal. */
static int compare_maps(const void *left, const void *right)
{
	const struct block *a = left, *b = right;

	return end_of(a) <= b->address ? -1 : end_of(b) <= a->address;
}

/* The lowest that reaches into the range, or NULL. */
static struct block *first_map_in(const struct maps *maps, u64 start, u64 end)
{
	struct block *first = NULL, **found;

	while (start < end &&
	       (found = tfind(&(struct block){start, end - start}, &maps->root, compare_maps))) {
		first = *found;
		end = first->address;
	}
	return first;
}

/* Its addresses must be free. */
static struct error *put_map(struct ledger *ledger, struct maps *maps, struct block map)
{
	if (map.holder == NO_HOLDER || !map.size)
		return NULL;

	AUTO_FREE struct block *kept = malloc(sizeof *kept);
	TRY_ALLOC(kept);
	*kept = map;
	TRY_ALLOC(tsearch(kept, &maps->root, compare_maps));
	return book(ledger, TAKE(kept), 1);
}

/* Takes what lies in the range from one of the maps, and leaves the rest. */
static struct error *cut_map(struct ledger *ledger, struct maps *maps, struct block *kept,
			     const struct block *range, struct block *taken)
{
	struct block map = *kept;

	*taken = part_of(map, MAX(map.address, range->address), MIN(end_of(&map), end_of(range)));
	tdelete(kept, &maps->root, compare_maps);
	free(kept);
	TRY(taken->size == map.size ? release(ledger, &map, range->born) : book(ledger, &map, -1));
	TRY(put_map(ledger, maps, part_of(map, map.address, taken->address)));
	return put_map(ledger, maps, part_of(map, end_of(taken), end_of(&map)));
}

/* `taken` is the whole range, with the holder of its last part, or with none. */
static struct error *unmap(struct ledger *ledger, struct maps *maps, const struct block *range,
			   struct block *taken)
{
	taken->holder = NO_HOLDER;
	for (struct block *map; (map = first_map_in(maps, range->address, end_of(range)));)
		TRY(cut_map(ledger, maps, map, range, taken));
	*taken = part_of(*taken, range->address, end_of(range));
	return NULL;
}

static struct error *replace_map(struct ledger *ledger, struct maps *maps, struct block map)
{
	struct block old = {0};

	TRY(unmap(ledger, maps, &(struct block){map.address, map.size}, &old));
	return put_map(ledger, maps, map);
}

/* What is reserved in the range becomes memory of the change's origin, or the reverse. */
static struct error *convert(struct ledger *ledger, struct maps *maps, const struct block *range,
			     const struct ledger_change *change, enum memory_kind kind)
{
	u64 from = range->address;

	for (struct block *map; (map = first_map_in(maps, from, end_of(range)));) {
		struct block part = *map;
		bool reserved = ledger->holders.items[part.holder].kind == MEMORY_RESERVED;

		from = end_of(&part);
		if (reserved == (kind == MEMORY_RESERVED))
			continue;
		TRY(cut_map(ledger, maps, map, range, &part));
		TRY(allocate(ledger, change, kind, &part));
		TRY(put_map(ledger, maps, part));
	}
	return NULL;
}

static struct error *abandon(struct ledger *ledger, const struct block *block)
{
	TRY(book(ledger, block, -1));
	amount_add(&ledger->holders.items[block->holder].abandoned, amount_of(block));
	return NULL;
}

static struct error *end_program(struct ledger *ledger, struct process *process, bool for_good)
{
	TRY_ALLOC(process);
	vec_for_each (block, &process->blocks)
		TRY(abandon(ledger, block));
	for (const struct block *map = NULL;
	     (map = first_map_in(&process->maps, map ? end_of(map) : 0, UINT64_MAX));)
		TRY(abandon(ledger, map));
	ledger->resident -= process->resident;
	process_empty(process);
	*process = (struct process){.ended = for_good};
	return NULL;
}

struct error *ledger_exec(struct ledger *ledger, i32 pid)
{
	return end_program(ledger, process_of(ledger, pid), false);
}

struct error *ledger_birth(struct ledger *ledger, i32 pid, i32 tid)
{
	struct process *process = process_of(ledger, pid);

	if (!process || pid == tid)
		return end_program(ledger, process, false);
	process->threads++;
	return NULL;
}

/* The first thread may go before the others. */
struct error *ledger_exit(struct ledger *ledger, i32 pid, i32 tid)
{
	struct process *process = process_of(ledger, pid);

	TRY_ALLOC(process);
	process->leader_exited |= pid == tid;
	process->threads -= pid != tid;
	return process->leader_exited && process->threads <= 0 ? end_program(ledger, process, true)
							       : NULL;
}

struct resize {
	struct block old;
	bool is_map, pending;
};

static struct error *apply_resize(struct ledger *ledger, struct process *process,
				  const struct ledger_change *change, struct block block)
{
	struct resize *resize = find_or_make(&process->resizes, change->tid, sizeof *resize);
	enum heap_change what = change->record.change;

	TRY_ALLOC(resize);
	if (what == HEAP_RESIZE_BLOCK || what == HEAP_RESIZE_MAP) {
		*resize = (struct resize){.is_map = what == HEAP_RESIZE_MAP, .pending = true};
		return resize->is_map ? unmap(ledger, &process->maps, &block, &resize->old)
				      : take_block(ledger, process, block.address, block.born,
						   &resize->old);
	}

	bool known = resize->pending && resize->old.holder != NO_HOLDER;
	resize->pending = false;
	if (what == HEAP_REMAP) {
		if (known && resize->is_map)
			TRY(allocate(ledger, change, ledger->holders.items[resize->old.holder].kind,
				     &block));
		return replace_map(ledger, &process->maps, block);
	}
	return !known		? NULL
	       : resize->is_map ? replace_map(ledger, &process->maps, resize->old)
				: put_block(ledger, process, resize->old);
}

struct error *ledger_apply(struct ledger *ledger, const struct ledger_change *change)
{
	static const enum memory_kind kinds[] = {
		[HEAP_MAP] = MEMORY_MAPS,	   [HEAP_ARENA] = MEMORY_ARENAS,
		[HEAP_RESERVE] = MEMORY_RESERVED,  [HEAP_COMMIT] = MEMORY_MAPS,
		[HEAP_DECOMMIT] = MEMORY_RESERVED,
	};
	enum heap_change what = change->record.change;
	u64 address = change->record.address, size = MIN(change->record.size, ~address);
	struct block block = {address, size, size, change->time, NO_HOLDER}, old = {0};
	struct process *process = process_of(ledger, change->pid);

	TRY_ALLOC(process);
	process->ended &= what != HEAP_START && what != HEAP_FORKED;
	if (process->ended)
		return NULL;
	switch (what) {
	case HEAP_BLOCK:
		block.weight = MAX(change->weight, size);
		TRY(allocate(ledger, change, change->block_kind, &block));
		return put_block(ledger, process, block);
	case HEAP_FREE:
		return take_block(ledger, process, address, change->time, &old);
	case HEAP_MAP:
	case HEAP_ARENA:
	case HEAP_RESERVE:
		TRY(allocate(ledger, change, kinds[what], &block));
		return replace_map(ledger, &process->maps, block);
	case HEAP_COMMIT:
	case HEAP_DECOMMIT:
		return convert(ledger, &process->maps, &block, change, kinds[what]);
	case HEAP_UNMAP:
		return unmap(ledger, &process->maps, &block, &old);
	case HEAP_RESIZE_BLOCK:
	case HEAP_RESIZE_MAP:
	case HEAP_UNDO_RESIZE:
	case HEAP_REMAP:
		return apply_resize(ledger, process, change, block);
	case HEAP_RESIDENT:
		ledger->resident += size - process->resident;
		process->resident = size;
		return NULL;
	default:
		return NULL;
	}
}
