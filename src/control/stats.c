#include "control/stats.h"

enum {
	MAX_TRIES = 100
};

struct gathering {
	struct stats *stats;
	enum stats_key key;
	struct region *region;
	bool alive;
};

static void books_add(struct books *sum, const struct books *more)
{
	sum->written = trace_tally_sum(sum->written, more->written);
	sum->delivered += more->delivered;
	sum->buffered += more->buffered;
	sum->overwritten += more->overwritten;
	sum->dropped += more->dropped;
	sum->torn += more->torn;
	sum->buffered_bytes += more->buffered_bytes;
	sum->capacity += more->capacity;
}

static int compare_rows(const void *left, const void *right)
{
	const struct stats_row *a = left, *b = right;

	return a->number != b->number ? COMPARE(a->number, b->number) : strcmp(a->name, b->name);
}

/* Sorts the rows, and makes one of each run of equal ones. */
static void merge_rows(struct stats *stats)
{
	size_t kept = 0;

	vec_sort(&stats->rows, compare_rows);
	vec_for_each (row, &stats->rows) {
		if (kept && compare_rows(&stats->rows.items[kept - 1], row) == 0)
			books_add(&stats->rows.items[kept - 1].books, &row->books);
		else
			stats->rows.items[kept++] = *row;
	}
	stats->rows.count = kept;
}

static struct error *add_row(struct stats *stats, const char *name, i32 number, struct books books)
{
	TRY_ALLOC(name = arena_strdup(&stats->arena, name));
	TRY_ALLOC(vec_push(&stats->rows, (struct stats_row){name, number, books}));
	return NULL;
}

static struct error *add_tally(struct stats *stats, const char *name, i32 number,
			       struct trace_tally written)
{
	return written.events ? add_row(stats, name, number, (struct books){.written = written})
			      : NULL;
}

/* A recorder moves on while we look, so each figure is held within the view. */
static struct books ring_books(const struct gathering *gathering, const struct region_ring *ring,
			       const struct ring_view *view)
{
	const struct trace_slot *slot = &gathering->region->registry->slots[ring->slot];
	struct trace_tally passed = {LOAD(slot->passed.events, RELAXED),
				     LOAD(slot->passed.bytes, RELAXED)};
	u64 skipped = LOAD(slot->skipped, RELAXED);
	struct trace_tally left = trace_tally_since(
		view->written, passed.events > view->gone.events ? passed : view->gone);
	u64 delivered = passed.events - MIN(passed.events, skipped);

	delivered = MIN(delivered, view->written.events - left.events);
	return (struct books){
		.written = view->written,
		.delivered = delivered,
		.buffered = left.events,
		.overwritten = view->written.events - left.events - delivered,
		.dropped = view->dropped,
		.torn = view->writing && !gathering->alive,
		.buffered_bytes = left.bytes,
		.capacity = (u64)ring->reader.subbuf_size * ring->reader.subbuf_count,
	};
}

static struct error *add_markers(const struct gathering *gathering,
				 const struct ring_reader *reader)
{
	size_t count = gathering->region->markers.count;
	AUTO_FREE struct trace_usage *usage = calloc(count + 1, sizeof *usage);

	TRY_ALLOC(usage);
	ring_reader_copy(reader, offsetof(struct trace_ring, by_marker), usage,
			 count * sizeof *usage);
	for (size_t i = 0; i < count; i++) {
		const struct marker *marker = gathering->region->markers.items[i];
		u64 fixed = sizeof(struct trace_event) + marker->value_count * sizeof(u64);

		TRY(add_tally(gathering->stats, marker->path, 0,
			      (struct trace_tally){usage[i].events,
						   usage[i].events * fixed + usage[i].data_bytes}));
	}
	return NULL;
}

static struct error *add_cpus(struct stats *stats, const struct ring_reader *reader,
			      const struct ring_view *view)
{
	AUTO_FREE struct trace_ring *ring = malloc(sizeof *ring);

	TRY_ALLOC(ring);
	for (int tries = 0; tries < MAX_TRIES; tries++) {
		u64 migrations;

		ring_reader_copy(reader, 0, ring, offsetof(struct trace_ring, by_marker));
		ring_reader_copy(reader, offsetof(struct trace_ring, migrations), &migrations,
				 sizeof migrations);
		if (migrations == ring->migrations && migrations % 2 == 0)
			break;
	}
	TRY(add_tally(stats, "", ring->cpu % TRACE_MAX_CPUS,
		      trace_tally_since(view->written, ring->before_cpu)));
	for (int cpu = 0; cpu < TRACE_MAX_CPUS; cpu++)
		TRY(add_tally(stats, "", cpu, ring->by_cpu[cpu]));
	return NULL;
}

struct error *ring_each_tenant(const struct ring_reader *reader, const struct ring_view *view,
			       tenant_visitor *visit, void *context)
{
	struct trace_tenant tenants[TRACE_TENANTS];
	u64 count;

	ring_reader_copy(reader, offsetof(struct trace_ring, tenant_count), &count, sizeof count);
	ring_reader_copy(reader, offsetof(struct trace_ring, tenants), tenants, sizeof tenants);
	/* The oldest entry of a full table may be in the middle of being replaced. */
	for (u64 i = count - MIN(count, TRACE_TENANTS - 1); i < count; i++) {
		struct trace_tenant *tenant = &tenants[i % TRACE_TENANTS];
		struct trace_tally end =
			i + 1 < count ? tenants[(i + 1) % TRACE_TENANTS].before : view->written;

		tenant->name[sizeof tenant->name - 1] = '\0';
		TRY(visit(context, tenant, trace_tally_since(end, tenant->before)));
	}
	return NULL;
}

struct thread_gathering {
	const struct gathering *gathering;
	struct trace_tally forgotten;
};

static struct error *add_tenant(void *context, const struct trace_tenant *tenant,
				struct trace_tally written)
{
	struct thread_gathering *threads = context;
	const struct gathering *gathering = threads->gathering;

	threads->forgotten = trace_tally_since(threads->forgotten, written);
	return add_tally(gathering->stats, tenant->name,
			 region_translate_tid(gathering->region, tenant->tid), written);
}

static struct error *add_threads(const struct gathering *gathering,
				 const struct ring_reader *reader, const struct ring_view *view)
{
	struct thread_gathering threads = {gathering, view->written};

	TRY(ring_each_tenant(reader, view, add_tenant, &threads));
	return add_tally(gathering->stats, "(earlier threads)", 0, threads.forgotten);
}

static struct error *add_ring(const struct gathering *gathering, const struct region_ring *ring)
{
	struct stats *stats = gathering->stats;
	struct ring_view view;

	if (!ring_reader_look(&ring->reader, &view))
		return error_hint(
			error_new("process %d: a ring of channel %s is damaged",
				  gathering->region->pid,
				  gathering->region->channels.items[ring->channel]),
			"something else wrote to that memory; start anew with --destroy-trace");
	struct books books = ring_books(gathering, ring, &view);

	books_add(&stats->total, &books);
	switch (gathering->key) {
	case STATS_PER_CHANNEL:
		return add_row(stats, gathering->region->channels.items[ring->channel], 0, books);
	case STATS_PER_CPU:
		return add_cpus(stats, &ring->reader, &view);
	case STATS_PER_MARKER:
		return add_markers(gathering, &ring->reader);
	case STATS_PER_THREAD:
		return add_threads(gathering, &ring->reader, &view);
	default:
		return NULL;
	}
}

static struct error *add_unplaced(const struct gathering *gathering)
{
	const struct region *region = gathering->region;

	for (size_t i = 0; region->trace && i < region->markers.count; i++) {
		struct books books = {.dropped =
					      LOAD(region->registry->markers[i].unplaced, RELAXED)};

		books_add(&gathering->stats->total, &books);
		if (books.dropped && gathering->key == STATS_PER_CHANNEL)
			TRY(add_row(gathering->stats, region->markers.items[i]->channel, 0, books));
	}
	return NULL;
}

struct error *stats_gather(const struct tracee *tracee, enum stats_key key, struct stats *stats)
{
	vec_for_each (region, &tracee->regions) {
		struct gathering gathering = {stats, key, *region, region_alive(*region)};

		TRY(region_refresh(*region));
		vec_for_each (ring, &(*region)->rings)
			TRY(add_ring(&gathering, ring));
		TRY(add_unplaced(&gathering));
	}
	merge_rows(stats);
	return NULL;
}

void stats_deinit(struct stats *stats)
{
	vec_deinit(&stats->rows);
	arena_deinit(&stats->arena);
}

const struct stats_row *stats_find(const struct stats *stats, const struct stats_row *like)
{
	return stats->rows.count ? bsearch(like, stats->rows.items, stats->rows.count, sizeof *like,
					   compare_rows)
				 : NULL;
}
