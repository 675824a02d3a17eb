#include "analyze/aggregate/marks.h"

#include <inttypes.h>

#include "analyze/stages/spans.h"
#include "tracepoint/printer.h"

/* Of spans and of other marks, each. More would swamp any viewer, and our memory. */
#define MAX_MARKS 1000000

struct pending_mark {
	struct mark mark;
	const struct task *task;
	bool open; /* a span whose end has not come */
};

struct marks {
	struct stage stage;
	const struct scan *scan;
	const struct playback *playback;
	struct span_pairing pairing;
	struct tracing tracing;
	struct tracing_printer *printer;
	VEC(struct pending_mark) pending; /* by time */
	u64 span_count, point_count;
	struct buffer text;
	struct arena arena;
};

/* `earlier` is what the span's beginning said, or "". NULL without memory. */
static const char *describe(struct marks *marks, const struct item *item, struct bytes raw,
			    const char *earlier)
{
	const struct tracepoint *tracepoint =
		tracing_for_event(&marks->tracing, playback_event(marks->playback, item->event));

	if (!tracepoint || !tracepoint->field_count)
		return earlier;
	marks->text.size = 0;
	buffer_add_text(&marks->text, earlier);
	if (*earlier)
		buffer_add_char(&marks->text, ' ');
	tracing_print(marks->printer, &marks->text, tracepoint, raw);
	return arena_strdup(&marks->arena, buffer_text(&marks->text));
}

/* A span's tag is its mark's position plus one. */
static struct error *add_mark(struct marks *marks, const struct item *item, struct span *span)
{
	const struct event *event = playback_event(marks->playback, item->event);
	struct bytes raw;

	if (!scan_shows(marks->scan, item) || !item_payload(item, marks->playback, &raw) ||
	    ++*(span ? &marks->span_count : &marks->point_count) > MAX_MARKS)
		return NULL;
	struct mark mark = {
		.time = item->time,
		.name = span ? marks->pairing.names.entries.items[span->name].text : event->name,
		.fields = describe(marks, item, raw, ""),
	};

	TRY_ALLOC(mark.fields &&
		  vec_push(&marks->pending, (struct pending_mark){mark, item->stamp.task, span}));
	if (span)
		span->tag = marks->pending.count;
	return NULL;
}

static struct error *close_mark(struct marks *marks, const struct item *item,
				const struct span *span)
{
	struct pending_mark *pending = &marks->pending.items[span->tag - 1];
	struct bytes raw;

	pending->open = false;
	pending->mark.duration = MAX(span->end - span->start, 1);
	if (item_payload(item, marks->playback, &raw))
		TRY_ALLOC(pending->mark.fields = describe(marks, item, raw, pending->mark.fields));
	return NULL;
}

static struct error *run(struct stage *stage, struct feed *feed)
{
	struct marks *marks = CONTAINER_OF(stage, struct marks, stage);

	vec_for_each (item, &feed->items) {
		struct span_news news;

		TRY(span_pairing_take(&marks->pairing, item, &news));
		if (news.ended)
			TRY(news.ended->tag ? close_mark(marks, item, news.ended) : NULL);
		else if (item->kind == ITEM_SAMPLE && !item->dropped && !item->made &&
			 item->activity == ACTIVITY_RUNNING &&
			 event_is_tracepoint(playback_event(marks->playback, item->event)))
			TRY(add_mark(marks, item, news.begun));
	}
	return NULL;
}

static struct error *contribute(struct stage *stage, struct profile *profile)
{
	struct marks *marks = CONTAINER_OF(stage, struct marks, stage);
	AUTO(interner_deinit) struct interner names = {0};

	vec_for_each (pending, &marks->pending) {
		struct profile_thread thread = profile_thread_of(pending->task);
		struct mark mark = pending->mark;

		mark.thread = profile_find_thread(profile, &thread);
		if (mark.thread == UINT32_MAX)
			continue;
		if (pending->open)
			TRY_ALLOC(mark.name = arena_printf(&marks->arena, "%s (unfinished)",
							   mark.name));
		TRY_ALLOC((mark.name = intern_text(&names, mark.name)) &&
			  vec_push(&profile->marks, mark));
	}
	if (marks->span_count > MAX_MARKS || marks->point_count > MAX_MARKS) {
		const char *text = arena_printf(
			&marks->arena,
			"the timeline has only the first %zu of %" PRIu64 " markers and spans",
			marks->pending.count, marks->span_count + marks->point_count);

		TRY_ALLOC(text &&
			  vec_push(&profile->caveats,
				   (struct caveat){text, "choose a part of the run with --time"}));
	}
	arena_adopt(&profile->arena, &names.arena);
	arena_adopt(&profile->arena, &marks->arena);
	return NULL;
}

static void destroy(struct stage *stage)
{
	struct marks *marks = CONTAINER_OF(stage, struct marks, stage);

	tracing_printer_destroy_pointee(&marks->printer);
	tracing_deinit(&marks->tracing);
	span_pairing_deinit(&marks->pairing);
	vec_deinit(&marks->pending);
	buffer_deinit(&marks->text);
	arena_deinit(&marks->arena);
	free(marks);
}

struct error *marks_add_stage(struct scan *scan)
{
	const struct playback *playback = scan_playback(scan);
	bool needed = false;

	vec_for_each (event, &playback->recording->events)
		needed |= event_is_tracepoint(*event);
	if (!needed)
		return NULL;
	struct marks *marks = malloc(sizeof *marks);

	TRY_ALLOC(marks);
	*marks = (struct marks){{run, contribute, destroy}, scan, playback};
	TRY(scan_add_stage(scan, &marks->stage));
	TRY(span_pairing_init(&marks->pairing, playback->recording, NULL));
	note_error(playback->notes, tracing_load(playback->recording, &marks->tracing));
	return tracing_printer_create(&(struct tracing_printer_options){.tracing = &marks->tracing},
				      &marks->printer);
}
