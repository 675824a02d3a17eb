#include "runtime/code_index.h"

#define HINT_SHIFT 6

static void piece_destroy(const struct code_index *index, struct code_piece *piece)
{
	if (index->reader->deinit)
		index->reader->deinit(piece);
	vec_for_each (site, &piece->sites.entries)
		free(site->pointer);
	u64_map_deinit(&piece->sites);
	free(piece);
}

void code_index_clear(struct code_index *index)
{
	vec_for_each (entry, &index->by_start.entries)
		piece_destroy(index, entry->pointer);
	u64_map_deinit(&index->by_start);
	u64_map_deinit(&index->hints);
	*index = (struct code_index){index->reader, index->view};
}

static struct code_piece *known_at(const struct code_index *index, u64 start)
{
	const struct map_entry *entry = u64_map_find(&index->by_start, start);

	return entry ? entry->pointer : NULL;
}

static struct code_piece *if_it_holds(struct code_piece *piece, u64 address)
{
	return piece && piece->start <= address && address < piece->end ? piece : NULL;
}

/* Drops the pieces whose memory a new one has, and doubts it for as long as they may have run. */
static void displace(struct code_index *index, struct code_piece *piece)
{
	piece->doubted_until = late_view_trusts_news_from(index->view, piece->transient);
	for (size_t i = index->by_start.entries.count; i-- > 0;) {
		const struct map_entry *entry = &index->by_start.entries.items[i];
		struct code_piece *earlier = entry->pointer;

		if (piece->end <= entry->key || earlier->end <= piece->start)
			continue;
		u64 doubt = late_view_note_replacement(index->view, earlier->seen_at);
		piece->doubted_until = MAX(piece->doubted_until, doubt);
		u64_map_remove(&index->by_start, earlier->start);
		piece_destroy(index, earlier);
	}
}

static struct code_piece *add_piece(struct code_index *index, u64 start)
{
	struct code_piece *piece = index->reader->read(index, start);
	struct map_entry *entry = NULL;

	if (!piece)
		return NULL;
	if (piece->end > start) {
		displace(index, piece);
		entry = u64_map_put(&index->by_start, start);
	}
	if (entry)
		return entry->pointer = piece;
	piece_destroy(index, piece);
	return NULL;
}

static struct code_piece *mark_seen(const struct code_index *index, struct code_piece *piece)
{
	if (piece) {
		piece->view = index->view->number;
		piece->seen_at = index->view->taken_at;
	}
	return piece;
}

static struct code_piece *find_present(struct code_index *index, u64 address)
{
	u64 start = index->reader->locate(index, address);
	struct code_piece *piece = known_at(index, start);

	if (!start)
		return NULL;
	if (!piece ||
	    (!code_is_present(index, piece) && index->reader->check(index, piece) != CODE_PRESENT))
		piece = add_piece(index, start);
	if (!if_it_holds(mark_seen(index, piece), address))
		return NULL;

	struct map_entry *hint = u64_map_put(&index->hints, address >> HINT_SHIFT);
	if (hint)
		hint->value = start;
	return piece;
}

static struct code_piece *recall(const struct code_index *index, u64 address)
{
	const struct map_entry *hint = u64_map_find(&index->hints, address >> HINT_SHIFT);

	return hint ? if_it_holds(known_at(index, hint->value), address) : NULL;
}

static struct code_piece *find_latest(struct code_index *index, u64 address)
{
	struct code_piece *piece = recall(index, address);

	if (piece && (piece->permanent || code_is_present(index, piece)))
		return piece;

	enum code_fate fate = piece ? index->reader->check(index, piece) : CODE_REPLACED;
	if (fate == CODE_PRESENT)
		return mark_seen(index, piece);
	if (piece && (fate == CODE_REPLACED || piece->transient))
		late_view_note_replacement(index->view, piece->seen_at);
	if ((piece = find_present(index, address)) || fate != CODE_GONE)
		return piece;
	piece = recall(index, address);
	return piece && late_view_trusts_memory_of(index->view, piece->seen_at, piece->transient)
		       ? piece
		       : NULL;
}

struct code_piece *code_index_find(struct code_index *index, u64 address)
{
	struct code_piece *piece = find_latest(index, address);

	return piece && index->view->sample_time >= piece->doubted_until ? piece : NULL;
}

void *code_keep_site(struct code_piece *piece, struct frame_address place, const void *site,
		     size_t size)
{
	AUTO_FREE void *copy = malloc(size);
	struct map_entry *entry =
		copy ? u64_map_put(&piece->sites, place.address << 1 | place.interrupted) : NULL;

	return entry ? entry->pointer = memcpy(TAKE(copy), site, size) : NULL;
}
