#include "perfdata/read/piece.h"

#include "base/prefetch.h"
#include "perfdata/records/container.h"
#include "perfdata/records/sample.h"
#include "perfdata/records/swap.h"

#define RECENT_IDS 64

struct listing {
	struct piece *piece;
	const struct piece_format *format;
	const u8 *at, *until, *end;
	struct last_id last, recent[RECENT_IDS];
	size_t open_spans[2]; /* of records and of bursts: the position plus one, or 0 */
};

void piece_destroy(struct piece *piece)
{
	buffer_deinit(&piece->bytes);
	buffer_deinit(&piece->frame);
	vec_deinit(&piece->records);
	vec_deinit(&piece->bursts);
	vec_deinit(&piece->spans);
	free(piece);
}

void piece_rewind(struct piece *piece, size_t first)
{
	piece->records.count = piece->bursts.count = piece->spans.count = 0;
	piece->omissions = (struct omissions){0};
	piece->first = piece->next = first;
}

void piece_clear(struct piece *piece)
{
	piece->bytes.size = piece->frame.size = 0;
	piece->expanded = piece->listed = piece->guessed = false;
	piece_rewind(piece, 0);
}

static struct error *expand_frame(struct piece *piece, ZSTD_DCtx **expander)
{
	size_t size = ZSTD_getFrameContentSize(piece->frame.data, piece->frame.size);
	char *room = buffer_room(&piece->bytes, size);

	TRY_ALLOC(room && (*expander || (*expander = ZSTD_createDCtx())));
	if (ZSTD_decompressDCtx(*expander, room, size, piece->frame.data, piece->frame.size) ==
	    size)
		piece->bytes.size = size;
	else
		piece->omissions.broken_frames++;
	return NULL;
}

bool record_is_envelope(u32 type)
{
	switch (type) {
	case RECORD_ATTR:
	case RECORD_EVENT_TYPE:
	case RECORD_TRACING_DATA:
	case RECORD_BUILD_ID:
	case RECORD_FINISHED_ROUND:
	case RECORD_FEATURE:
	case RECORD_COMPRESSED:
	case RECORD_FINISHED_INIT:
	case RECORD_COMPRESSED2:
		return true;
	default:
		return false;
	}
}

static const struct event *event_of(const struct listing *listing, const struct record *record)
{
	return listing->format->locator->recording->events.items[record->event];
}

/* What a counter has grown by depends on the sample before, on whichever CPU. */
static bool starts_burst(const struct listing *listing, const struct record *record)
{
	return listing->format->bursts && record_type(record) == PERF_RECORD_SAMPLE &&
	       (event_of(listing, record)->attr.sample_type &
		(PERF_SAMPLE_TID | PERF_SAMPLE_READ)) == PERF_SAMPLE_TID;
}

/* False for a record to leave out. */
static bool classify(struct listing *listing, struct record *record, enum span_kind *kind)
{
	const struct locator *locator = listing->format->locator;
	struct omissions *omissions = &listing->piece->omissions;
	u32 type = record_type(record);

	if (!record_type_name(type)) {
		omissions->unknown_records++;
		omissions->unknown_type = type;
		*kind = SPAN_ENVELOPE;
		return listing->format->keep_unknown;
	}
	if (type >= RECORD_ATTR) {
		*kind = record_is_envelope(type) ? SPAN_ENVELOPE : SPAN_UNTIMED;
		return true;
	}
	if (!locator_identify(locator, &listing->last, record)) {
		omissions->stray_samples++;
		return false;
	}
	listing->recent[listing->last.id % RECENT_IDS] = listing->last;
	*kind = !record->time || !locator->sortable ? SPAN_UNTIMED
		: starts_burst(listing, record)	    ? SPAN_BURSTS
						    : SPAN_SORTED;
	return true;
}

/* Returns its span, or NULL without memory. Records and bursts do not end each other's spans. */
static struct span *add_record(struct listing *listing, const struct record *record,
			       enum span_kind kind)
{
	__auto_type spans = &listing->piece->spans;
	bool timed = span_is_timed(kind), burst = kind == SPAN_BURSTS;
	record_list *list = burst ? &listing->piece->bursts : &listing->piece->records;
	size_t *open = &listing->open_spans[burst], *other = &listing->open_spans[!burst];
	struct span *span = *open ? &spans->items[*open - 1] : NULL;

	if (!span || span->kind != kind || (timed && record->time < span->last_time)) {
		if (*other && (!timed || !span_is_timed(spans->items[*other - 1].kind)))
			*other = 0;
		if (!vec_push(spans, (struct span){kind, (u32)list->count, (u32)list->count}))
			return NULL;
		*open = spans->count;
		span = &vec_last(spans);
	}
	span->end++;
	span->last_time = record->time;
	return vec_push(list, *record) ? span : NULL;
}

/* Whether a whole sample of at least `smallest` bytes is next, and is no older than `time`. */
static inline bool sample_follows(const struct listing *listing, const u8 *at, size_t smallest,
				  size_t time_at, u64 time)
{
	size_t left = (size_t)(listing->end - at);

	return at < listing->until && left >= smallest && load_u32(at) == PERF_RECORD_SAMPLE &&
	       stored_size(at, false) >= smallest && stored_size(at, false) <= left &&
	       load_u64(at + time_at) >= time && load_u64(at + time_at) != UINT64_MAX;
}

/*
 * The fast paths. Each extends a span that ends in a sample over those that follow in order. This
 * one takes any whose ids are among the recent ones.
 */
static void extend_records(struct listing *listing, struct span *span)
{
	const struct locator *locator = listing->format->locator;
	record_list *records = &listing->piece->records;
	struct record *out = records->items + records->count;
	const struct record *full = records->items + records->capacity;
	struct last_id last = listing->last;
	size_t id_at = locator->id.in_sample, time_at = locator->time[last.event].in_sample;
	size_t smallest = MAX(id_at, time_at) + sizeof(u64);
	const u8 *at = listing->at;
	u64 time = span->last_time;

	while (out < full && sample_follows(listing, at, smallest, time_at, time)) {
		if (id_at && load_u64(at + id_at) != last.id) {
			last = listing->recent[load_u64(at + id_at) % RECENT_IDS];
			if (last.id != load_u64(at + id_at) ||
			    locator->time[last.event].in_sample != time_at)
				break;
		}
		prefetch(at + KIB);
		time = load_u64(at + time_at);
		*out = (struct record){at, time, (u32)stored_size(at, false), last.event};
		at += out++->size;
	}
	records->count = span->end = (u32)(out - records->items);
	span->last_time = time;
	listing->at = at;
}

/* This one takes those with the same id, and starts a burst where the thread changes. */
static void extend_bursts(struct listing *listing, struct span *span)
{
	const struct locator *locator = listing->format->locator;
	record_list *bursts = &listing->piece->bursts;
	struct record *burst = &vec_last(bursts);
	const struct record *last_room = bursts->items + bursts->capacity - 1;
	size_t id_at = locator->id.in_sample, time_at = locator->time[burst->event].in_sample;
	size_t smallest = MAX(id_at, time_at) + sizeof(u64);
	size_t thread_at = time_at - sizeof(u64);
	u64 id = listing->last.id, thread = load_u64(burst->data + thread_at), time = burst->time;
	const u8 *at = listing->at;

	for (; sample_follows(listing, at, smallest, time_at, time); at += stored_size(at, false)) {
		if (id_at && load_u64(at + id_at) != id)
			break;
		if (unlikely(load_u64(at + thread_at) != thread)) {
			if (burst == last_room)
				break;
			thread = load_u64(at + thread_at);
			burst->size = (u32)(at - burst->data);
			burst[1] =
				(struct record){at, load_u64(at + time_at), .event = burst->event};
			burst++;
		}
		prefetch(at + KIB);
		time = load_u64(at + time_at);
	}
	burst->size = (u32)(at - burst->data);
	bursts->count = span->end = (u32)(burst + 1 - bursts->items);
	span->last_time = time;
	listing->at = at;
}

static struct error *list_records(struct piece *piece, const struct piece_format *format,
				  size_t until, bool plain)
{
	const u8 *start = (const u8 *)piece->bytes.data;
	struct listing listing = {piece, format, start + piece->next, start + until,
				  start + piece->bytes.size};

	while (listing.at < listing.until) {
		size_t left = (size_t)(listing.end - listing.at);
		u64 size = stored_extent(listing.at, left, format->swap);
		struct record record = {.data = listing.at, .size = (u32)size};
		enum span_kind kind;

		if (size < RECORD_HEADER_SIZE || size > left ||
		    (plain && is_compressed(stored_type(record.data, format->swap))))
			break;
		if (format->swap)
			swap_record(format->locator, (u8 *)record.data,
				    stored_size(record.data, true));
		listing.at += size;
		if (!classify(&listing, &record, &kind))
			continue;

		struct span *span = add_record(&listing, &record, kind);
		TRY_ALLOC(span);
		if (format->swap || record_type(&record) != PERF_RECORD_SAMPLE)
			continue;
		if (kind == SPAN_BURSTS)
			extend_bursts(&listing, span);
		else if (kind == SPAN_SORTED && !format->bursts)
			extend_records(&listing, span);
	}
	piece->next = (size_t)(listing.at - start);
	piece->listed = true;
	return NULL;
}

struct error *piece_list_plain(struct piece *piece, const struct piece_format *format, size_t until)
{
	return list_records(piece, format, until, true);
}

struct error *piece_prepare(struct piece *piece, const struct piece_format *format,
			    ZSTD_DCtx **expander)
{
	if (piece->frame.size)
		TRY(expand_frame(piece, expander));
	if (piece->listed || !piece->bytes.size)
		return NULL;
	TRY(list_records(piece, format, piece->bytes.size, false));
	piece->omissions.broken_frames += piece->next < piece->bytes.size;
	return NULL;
}

u64 piece_earliest(const struct piece *piece)
{
	u64 earliest = UINT64_MAX;

	vec_for_each (span, &piece->spans) {
		const struct record *first = span_records(piece, span);

		/* perf ends a file with its counts of lost samples, which are in no hurry. */
		if (span->kind == SPAN_UNTIMED && record_type(first) != PERF_RECORD_LOST_SAMPLES)
			return 0;
		if (span_is_timed(span->kind))
			earliest = MIN(earliest, first->time);
	}
	return earliest;
}
