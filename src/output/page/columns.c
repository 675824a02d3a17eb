/* The numbers of the page's data, laid out as data.h says. */
#include "output/encode/protobuf.h"
#include "output/page/data.h"

/* Beyond this many, marks are thinned out: a program can emit millions a second. */
#define MOST_MARKS 200000
/* But a span stays if it is at least this part of the recording, which is about a pixel. */
#define VISIBLE_PART 2000

/* Appends a column with `value` for each `item` of a vector. */
#define ADD_COLUMN(out, item, vec, value)              \
	do {                                           \
		buffer_add_varint(out, (vec)->count);  \
		vec_for_each (item, vec)               \
			buffer_add_varint(out, value); \
	} while (0)

static void add_frames(const struct page *page, struct buffer *out)
{
	ADD_COLUMN(out, frame, &page->frames, frame->function);
	ADD_COLUMN(out, frame, &page->frames, frame->source);
	ADD_COLUMN(out, frame, &page->frames, frame->line);
}

static struct error *add_stacks(const struct page *page, struct buffer *out)
{
	const struct page_entry *first = page->entries.items;
	AUTO_VEC VEC(u32) kept = {0};
	u64 added = 0;

	vec_for_each (row, &page->entries) {
		TRY_ALLOC(vec_push(&kept, row == first ? 0 : page_entries_share(row - 1, row)));
		added += page_entry_depth(row) - vec_last(&kept);
	}
	ADD_COLUMN(out, count, &kept, *count);
	ADD_COLUMN(out, count, &kept, page_entry_depth(&first[count - kept.items]) - *count);
	buffer_add_varint(out, added);
	for (size_t i = 0; i < kept.count; i++)
		for (u32 level = kept.items[i]; level < page_entry_depth(&first[i]); level++)
			buffer_add_varint(out, page_entry_frame(&first[i], level));
	return NULL;
}

static u32 event_of(const struct page *page, const struct entry *entry)
{
	bool merged =
		!page->options->comparison && page->profile->events.items[entry->event].chosen;

	return merged ? page->event : entry->event;
}

static u64 weight_of(const struct page *page, const struct entry *entry, u64 period)
{
	return period / page->scales.items[entry->event].divisor;
}

static void add_entries(const struct page *page, struct buffer *out)
{
	u32 value = view_weighs_memory(page->profile->view) ? page->profile->weight : VALUE_PERIOD;

	ADD_COLUMN(out, row, &page->entries, page->timeline.of_thread.items[row->entry->thread]);
	ADD_COLUMN(out, row, &page->entries, event_of(page, row->entry));
	ADD_COLUMN(out, row, &page->entries, row->entry->activity);
	ADD_COLUMN(out, row, &page->entries,
		   weight_of(page, row->entry, row->entry->values[value]));
	ADD_COLUMN(out, row, &page->entries, row->entry->values[VALUE_TIME]);
}

static void add_dimensions(const struct page *page, struct buffer *out)
{
	vec_for_each (found, &page->dimensions) {
		bool of_thread = dimension_scope(&found->dimension) == SCOPE_THREAD;

		ADD_COLUMN(
			out, row, &page->entries,
			found->value_of.items[of_thread ? row->entry->thread : row->entry->labels]);
	}
}

static struct error *thin_marks(struct page *page)
{
	const struct profile *profile = page->profile;
	u64 visible = (page->timeline.end - page->timeline.start) / VISIBLE_PART + 1;
	size_t stride = (profile->marks.count + MOST_MARKS - 1) / MOST_MARKS, total = 0;
	AUTO(u64_map_deinit) struct u64_map seen = {0};

	if (stride <= 1)
		return NULL;
	vec_for_each (thread, &page->timeline.threads) {
		size_t kept = 0;

		/* Counting by name keeps the first of each kind, however rare. */
		vec_for_each (position, &thread->marks) {
			const struct mark *mark = &profile->marks.items[*position];
			struct map_entry *count = u64_map_put(&seen, hash_text(mark->name));

			TRY_ALLOC(count);
			if (count->value++ % stride == 0 || mark->duration >= visible)
				thread->marks.items[kept++] = *position;
		}
		total += thread->marks.count = kept;
	}
	struct caveat caveat = {
		arena_printf(&page->arena, "the timeline shows %zu of %zu markers and spans", total,
			     profile->marks.count),
		"choose a shorter stretch with --time, or export them all with --format perfetto",
	};
	TRY_ALLOC(caveat.text && vec_push(&page->caveats, caveat));
	return NULL;
}

static u32 text_of(struct interner *texts, const char *text, struct buffer *out)
{
	u32 number = interner_add(texts, text, strlen(text));

	out->failed |= number == NOT_INTERNED;
	return number;
}

/* The difference from `*last`, which then becomes `value`. */
static u64 step_to(u64 *last, u64 value)
{
	u64 step = value - *last;

	*last = value;
	return step;
}

static void add_thread(const struct page *page, const struct history *thread, const u32 *rows,
		       struct interner *texts, struct buffer *out)
{
	const struct timed_sample *samples = page->profile->timed.items;
	const struct mark *marks = page->profile->marks.items;
	u64 start = page->timeline.start, tick = 0, time = start;

	ADD_COLUMN(out, i, &thread->samples,
		   step_to(&tick, (samples[*i].time - start) / NS_PER_US));
	ADD_COLUMN(out, i, &thread->samples, samples[*i].duration);
	ADD_COLUMN(out, i, &thread->samples,
		   weight_of(page,
			     &page->profile->entries
				      .items[history_sample(page->profile, thread, i)->entry],
			     samples[*i].period));
	ADD_COLUMN(out, i, &thread->samples, rows[samples[*i].entry]);
	ADD_COLUMN(out, i, &thread->marks, step_to(&time, marks[*i].time));
	ADD_COLUMN(out, i, &thread->marks, marks[*i].duration);
	ADD_COLUMN(out, i, &thread->marks, text_of(texts, marks[*i].name, out));
	ADD_COLUMN(out, i, &thread->marks, text_of(texts, marks[*i].fields, out));
}

static struct error *add_timeline(const struct page *page, struct buffer *out)
{
	AUTO_FREE u32 *rows = calloc(page->profile->entries.count + 1, sizeof *rows);
	AUTO(interner_deinit) struct interner texts = {0};
	AUTO(buffer_deinit) struct buffer tracks = {0};

	TRY_ALLOC(rows);
	for (u32 row = 0; row < page->entries.count; row++)
		rows[page->entries.items[row].entry - page->profile->entries.items] = row;
	vec_for_each (thread, &page->timeline.threads)
		add_thread(page, thread, rows, &texts, &tracks);

	ADD_COLUMN(out, text, &texts.entries, text->length);
	vec_for_each (text, &texts.entries)
		buffer_add(out, text->text, text->length);
	buffer_add(out, tracks.data, tracks.size);
	return buffer_check(&tracks);
}

struct error *page_add_columns(struct page *page, struct buffer *out)
{
	add_frames(page, out);
	TRY(add_stacks(page, out));
	add_entries(page, out);
	add_dimensions(page, out);
	TRY(thin_marks(page));
	return add_timeline(page, out);
}
