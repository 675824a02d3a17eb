#include "analyze/studies/kernel/allocations.h"

#include "analyze/stages/heap/kmem.h"
#include "perfdata/records/nodes.h"
#include "tracepoint/printer.h"

#define NO_ROW UINT32_MAX
#define ANY_NODE (-1)

/* The latest allocation at one address. An address is soon used again, so its entry stays. */
struct block {
	u64 address, allocated, requested;
	u32 caller_row, address_row;
	i32 cpu;
	u8 order, migrate_type;
	bool held;
};

struct blocks {
	struct table index;
	VEC(struct block) list;
};

struct meter {
	const struct scan *scan;
	const struct filter *filter;
	struct allocations_request request;
	struct kernel_allocations *result;
	struct hit_reader reader;
	struct kmem_callers callers;
	struct blocks slabs, pages;
	struct u64_map nodes; /* by CPU */
	struct u64_map named_flags;
	struct tracing_printer *printer;
};

static void blocks_deinit(struct blocks *blocks)
{
	table_deinit(&blocks->index);
	vec_deinit(&blocks->list);
}

static void meter_deinit(struct meter *meter)
{
	tracing_printer_destroy_pointee(&meter->printer);
	hit_reader_deinit(&meter->reader);
	kmem_callers_deinit(&meter->callers);
	blocks_deinit(&meter->slabs);
	blocks_deinit(&meter->pages);
	u64_map_deinit(&meter->nodes);
	u64_map_deinit(&meter->named_flags);
}

static void usage_deinit(struct allocator_usage *usage)
{
	vec_deinit(&usage->by_caller.rows);
	table_deinit(&usage->by_caller.index);
	vec_deinit(&usage->by_address.rows);
	table_deinit(&usage->by_address.index);
}

void kernel_allocations_deinit(struct kernel_allocations *allocations)
{
	usage_deinit(&allocations->slabs);
	usage_deinit(&allocations->pages);
	vec_deinit(&allocations->flag_names);
	arena_deinit(&allocations->arena);
}

static struct block *find_block(const struct blocks *blocks, u64 address)
{
	table_for_each_match (probe, &blocks->index, hash_u64(address))
		if (blocks->list.items[probe.position].address == address)
			return &blocks->list.items[probe.position];
	return NULL;
}

/* NULL without memory. */
static struct block *find_or_add_block(struct blocks *blocks, u64 address)
{
	struct block *known = find_block(blocks, address);

	if (known)
		return known;
	return vec_push(&blocks->list,
			(struct block){address, .caller_row = NO_ROW, .address_row = NO_ROW}) &&
			       table_add(&blocks->index, hash_u64(address), blocks->list.count - 1)
		       ? &vec_last(&blocks->list)
		       : NULL;
}

static void count(struct allocation_count *count, u64 bytes)
{
	count->requests++;
	count->bytes += bytes;
}

static bool is_row(const struct allocation_table *table, u32 number,
		   const struct allocation_key *key)
{
	return number != NO_ROW && memcmp(&table->rows.items[number].key, key, sizeof *key) == 0;
}

/* `*number` starts as the row of the last allocation at that address, which it often is again. */
static struct error *find_row(struct allocation_table *table, const struct allocation_key *key,
			      const struct hit *hit, u32 *number)
{
	if (is_row(table, *number, key))
		return NULL;

	u64 hash = hash_pair(key->address + key->flags * 0x9e3779b97f4a7c15,
			     key->caller + key->order * 8ULL + key->migrate_type);
	table_for_each_match (probe, &table->index, hash) {
		if (is_row(table, probe.position, key)) {
			*number = probe.position;
			return NULL;
		}
	}

	struct allocation_row row = {*key, .kernel = hit->item->stamp.kernel};
	*number = (u32)table->rows.count;
	TRY_ALLOC(vec_push(&table->rows, row) && table_add(&table->index, hash, *number));
	return NULL;
}

/* `sign` is 1 or -1. */
static void book_in(struct allocation_table *table, u32 number, const struct block *block, int sign)
{
	if (number == NO_ROW)
		return;

	struct allocation_row *row = &table->rows.items[number];
	row->hits += (u64)sign;
	row->allocated += block->allocated * (u64)sign;
	row->requested += block->requested * (u64)sign;
}

static void book(struct meter *meter, struct allocator_usage *usage, const struct block *block,
		 int sign)
{
	book_in(&usage->by_caller, block->caller_row, block, sign);
	book_in(&usage->by_address, block->address_row, block, sign);
	if (usage == &meter->result->pages && block->order < PAGE_ORDERS)
		meter->result->by_order[block->order][block->migrate_type] += (u64)sign;
}

static void let_go(struct meter *meter, struct allocator_usage *usage, struct block *block)
{
	if (block->held && meter->request.live)
		book(meter, usage, block, -1);
	block->held = false;
}

/* One that is still held at the address was freed unseen, as those freed in bulk are. */
static struct error *start_block(struct meter *meter, struct allocator_usage *usage,
				 struct blocks *blocks, u64 address, struct block **block)
{
	TRY_ALLOC(*block = find_or_add_block(blocks, address));
	let_go(meter, usage, *block);
	(*block)->held = true;
	return NULL;
}

static bool is_remote(const struct meter *meter, const struct hit *hit)
{
	i32 node = (i32)hit_number(hit, SLAB_NODE);

	if (node == ANY_NODE || !hit->event->fields[SLAB_NODE])
		return false;

	const struct map_entry *own = u64_map_find(&meter->nodes, (u32)hit->item->cpu);
	return own && (i32)own->value != node;
}

static struct error *allocate_slab(struct meter *meter, const struct hit *hit)
{
	struct allocator_usage *usage = &meter->result->slabs;
	u64 pointer = hit_number(hit, SLAB_POINTER);
	struct block *block;

	TRY(start_block(meter, usage, &meter->slabs, pointer, &block));
	block->allocated = hit_number(hit, SLAB_ALLOCATED);
	block->requested = hit_number(hit, SLAB_REQUESTED);
	block->cpu = hit->item->cpu;
	count(&usage->allocated, block->allocated);
	meter->result->slab_bytes_requested += block->requested;
	meter->result->remote_slabs += is_remote(meter, hit);
	if (meter->request.by_caller)
		TRY(find_row(&usage->by_caller,
			     &(struct allocation_key){.caller = hit_number(hit, SLAB_CALL_SITE)},
			     hit, &block->caller_row));
	if (meter->request.by_address)
		TRY(find_row(&usage->by_address, &(struct allocation_key){pointer}, hit,
			     &block->address_row));
	book(meter, usage, block, 1);
	if (unlikely(kmem_failed(hit)))
		let_go(meter, usage, block);
	return NULL;
}

static void free_slab(struct meter *meter, const struct hit *hit)
{
	struct allocator_usage *usage = &meter->result->slabs;
	struct block *block = find_block(&meter->slabs, hit_number(hit, SLAB_POINTER));

	if (!block || !block->held)
		return;
	count(&usage->freed, block->allocated);
	if (block->cpu != hit->item->cpu && block->caller_row != NO_ROW)
		usage->by_caller.rows.items[block->caller_row].ping_pongs++;
	if (block->cpu != hit->item->cpu && block->address_row != NO_ROW)
		usage->by_address.rows.items[block->address_row].ping_pongs++;
	let_go(meter, usage, block);
}

/* The bits differ between kernels, so the names come from the tracepoint's own format. */
static struct error *name_flags(struct meter *meter, const struct hit *hit, u64 flags)
{
	static const char label[] = "gfp_flags=";
	struct kernel_allocations *result = meter->result;
	AUTO(buffer_deinit) struct buffer text = {0};

	if (!meter->printer)
		TRY(tracing_printer_create(
			&(struct tracing_printer_options){&meter->reader.tracing},
			&meter->printer));
	tracing_print(meter->printer, &text, hit->event->tracepoint, hit->raw);

	const char *start = strstr(buffer_text(&text), label);
	TRY(buffer_check(&text));
	start = start ? start + strlen(label) : "";

	struct flag_names named = {flags, arena_text(&result->arena, start, strcspn(start, " "))};
	TRY_ALLOC(named.names && vec_push(&result->flag_names, named) &&
		  u64_map_put(&meter->named_flags, flags));
	return NULL;
}

static struct error *find_page_caller(struct meter *meter, const struct hit *hit, u64 *address)
{
	struct kmem_caller caller;

	TRY(kmem_find_caller(&meter->callers, hit, hit->callchain, &caller));
	*address = caller.address;
	if (!caller.address || meter->request.exact_callers)
		return NULL;

	const struct place *place =
		kmem_place(&meter->callers, hit->item->stamp.kernel, caller.address);
	TRY_ALLOC(place);
	if (place_function(place)->named)
		*address -= place->address - place_function(place)->start;
	return NULL;
}

static struct error *find_page_rows(struct meter *meter, const struct hit *hit, struct block *block)
{
	struct allocator_usage *usage = &meter->result->pages;
	struct allocation_key key = {.flags = hit_number(hit, PAGE_FLAGS),
				     .order = block->order,
				     .migrate_type = block->migrate_type};

	if (!u64_map_find(&meter->named_flags, key.flags))
		TRY(name_flags(meter, hit, key.flags));
	TRY(find_page_caller(meter, hit, &key.caller));
	if (meter->request.by_caller)
		TRY(find_row(&usage->by_caller, &key, hit, &block->caller_row));
	key.address = hit_number(hit, PAGE_FRAME);
	return meter->request.by_address
		       ? find_row(&usage->by_address, &key, hit, &block->address_row)
		       : NULL;
}

static struct error *allocate_pages(struct meter *meter, const struct hit *hit)
{
	struct allocator_usage *usage = &meter->result->pages;
	u64 order = hit_number(hit, PAGE_ORDER), type = hit_number(hit, PAGE_MIGRATE_TYPE);
	u64 bytes = kmem_bytes(&meter->reader, hit);
	struct block *block;

	count(&usage->allocated, bytes);
	if (kmem_failed(hit)) {
		count(&meter->result->failed_pages, bytes);
		return NULL;
	}
	TRY(start_block(meter, usage, &meter->pages, hit_number(hit, PAGE_FRAME), &block));
	block->allocated = bytes;
	block->order = (u8)MIN(order, UINT8_MAX);
	block->migrate_type = (u8)MIN(type, MIGRATE_CMA_OR_ISOLATED);
	if (meter->request.by_caller || meter->request.by_address)
		TRY(find_page_rows(meter, hit, block));
	book(meter, usage, block, 1);
	return NULL;
}

static void free_pages(struct meter *meter, const struct hit *hit)
{
	struct allocator_usage *usage = &meter->result->pages;
	struct block *block = find_block(&meter->pages, hit_number(hit, PAGE_FRAME));
	u64 bytes = kmem_bytes(&meter->reader, hit);

	count(&usage->freed, bytes);
	if (block && block->held)
		let_go(meter, usage, block);
	else
		count(&meter->result->unknown_pages, bytes);
}

/* A block belongs to the thread that allocated it, whichever frees it. */
static struct error *take_item(struct meter *meter, const struct item *item)
{
	const struct kernel_allocations *result = meter->result;
	const struct filter *filter = meter->filter;
	struct hit hit;

	if (!hit_read(&meter->reader, item, &hit) ||
	    (filter->narrows && !filter_covers(filter, item->time, -1)))
		return NULL;

	bool shown = !filter->hides || scan_shows(meter->scan, item);
	switch (hit.event->kind) {
	case KMEM_SLAB_ALLOC:
		return result->has_slabs && shown ? allocate_slab(meter, &hit) : NULL;
	case KMEM_PAGE_ALLOC:
		return result->has_pages && shown ? allocate_pages(meter, &hit) : NULL;
	case KMEM_SLAB_FREE:
		free_slab(meter, &hit);
		return NULL;
	default:
		if (result->has_pages)
			free_pages(meter, &hit);
		return NULL;
	}
}

static struct error *take_feed(void *meter, const struct feed *feed)
{
	vec_for_each (item, &feed->items)
		TRY(take_item(meter, item));
	return NULL;
}

static struct error *choose_allocators(struct meter *meter)
{
	struct kernel_allocations *result = meter->result;
	const char *name = meter->reader.playback->name;
	bool slabs = hit_reader_find(&meter->reader, KMEM_SLAB_ALLOC);
	bool pages = hit_reader_find(&meter->reader, KMEM_PAGE_ALLOC);

	result->has_pages = meter->request.pages || (!meter->request.slabs && !slabs && pages);
	result->has_slabs = meter->request.slabs || !result->has_pages;
	if (result->has_slabs && !slabs)
		return error_hint(error_new("%s holds no slab allocations", name),
				  "record with 'perch kmem record --slab'");
	if (result->has_pages && !pages)
		return error_hint(error_new("%s holds no page allocations", name),
				  "record with 'perch kmem record --page'");
	return NULL;
}

/* It comes last, so that the running kernel can list its names during the scan. */
static struct error *name_callers(struct meter *meter, struct allocation_table *table)
{
	vec_for_each (row, &table->rows)
		if (row->key.caller)
			TRY_ALLOC(row->caller = kmem_place(&meter->callers, row->kernel,
							   row->key.caller));
	return NULL;
}

static int compare_flags(const void *a, const void *b)
{
	return COMPARE(((const struct flag_names *)a)->flags,
		       ((const struct flag_names *)b)->flags);
}

struct error *kernel_allocations_measure(struct scan *scan,
					 const struct allocations_request *request,
					 struct kernel_allocations *allocations)
{
	const struct playback *playback = scan_playback(scan);
	AUTO(meter_deinit)
	struct meter meter = {scan, scan_filter(scan), *request, allocations, .callers.scan = scan};

	TRY(hit_reader_init(&meter.reader, playback, kmem_shapes));
	TRY(choose_allocators(&meter));
	TRY(recording_cpu_nodes(playback->recording, &meter.nodes));
	TRY(scan_each_feed(scan, take_feed, &meter));
	vec_sort(&allocations->flag_names, compare_flags);
	TRY(name_callers(&meter, &allocations->slabs.by_caller));
	TRY(name_callers(&meter, &allocations->pages.by_caller));
	return name_callers(&meter, &allocations->pages.by_address);
}
