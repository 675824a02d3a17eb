#include "output/export/folded.h"

#include "base/escape.h"
#include "base/turns.h"
#include "output/common/call_tree.h"

#define LINES_AT_ONCE 512
#define LATE_PART 200 /* of a clock's time, below which late ticks count once */

const struct profile_request folded_request = {.by_name = true};

/* Each frame's name as it stands in a line, separator first. */
struct frame_texts {
	struct buffer text;
	VEC(size_t) starts;
};

static void frame_texts_deinit(struct frame_texts *texts)
{
	buffer_deinit(&texts->text);
	vec_deinit(&texts->starts);
}

/* Whether a reader would take the byte at `at` for something other than part of the name. */
static bool needs_escape(const char *name, const char *at)
{
	switch (*at) {
	case ';':
		return true;
	case '\\':
		return at[1] == 'x';
	case ' ': /* padding, or the space before a weight */
		return at == name || !at[1 + strspn(at + 1, "0123456789.")];
	case '_': /* the suffix of a kind of frame */
		return at[1] == '[' && at[2] && same_text(at + 3, "]");
	case '#': /* a comment */
		return at == name && (at[1] == ' ' || !at[1]);
	default:
		return at == name && starts_with(at, "\xef\xbb\xbf");
	}
}

/* `is_thread` names may end in a number, since frames follow them. */
static void add_name(struct buffer *out, const char *name, bool is_thread)
{
	size_t start = out->size;

	for (const char *at = name; *at; at++) {
		if (needs_escape(name, at) && !(is_thread && *at == ' ' && at > name && at[1]))
			buffer_printf(out, "\\x%02x", (u8)*at);
		else
			buffer_add_char(out, *at);
	}
	escape_terminal_from(out, start);
}

static struct error *make_frame_texts(const struct profile *profile, struct frame_texts *texts)
{
	vec_for_each (frame, &profile->frames) {
		TRY_ALLOC(vec_push(&texts->starts, texts->text.size));
		buffer_add_char(&texts->text, ';');
		add_name(&texts->text, frame->function->name, false);
	}
	TRY_ALLOC(vec_push(&texts->starts, texts->text.size));
	return buffer_check(&texts->text);
}

/* The last line's frames. The stacks are sorted, so the next one mostly starts the same. */
struct line {
	const struct entry *entry;
	struct buffer text;
	VEC(size_t) ends; /* of the thread's part, and then of each frame */
};

static void line_deinit(struct line *line)
{
	buffer_deinit(&line->text);
	vec_deinit(&line->ends);
}

static struct error *retype(struct line *line, const struct profile *profile,
			    const struct frame_texts *texts, const struct entry *entry)
{
	const struct entry *last = line->entry;
	u32 shared = 0;

	TRY_ALLOC(line->ends.count > entry->depth ||
		  vec_resize(&line->ends, (size_t)entry->depth + 1));
	if (last && last->thread == entry->thread && !last->cut == !entry->cut) {
		while (shared < MIN(last->depth, entry->depth) &&
		       last->stack[shared] == entry->stack[shared])
			shared++;
		line->text.size = line->ends.items[shared];
	} else {
		line->text.size = 0;
		add_name(&line->text, profile->threads.items[entry->thread].name, true);
		buffer_add_text(&line->text, entry->cut ? ";" TRUNCATED_NAME : "");
		line->ends.items[0] = line->text.size;
	}
	for (u32 i = shared; i < entry->depth; i++) {
		const size_t *start = &texts->starts.items[entry->stack[i]];

		buffer_add(&line->text, texts->text.data + start[0], start[1] - start[0]);
		line->ends.items[i + 1] = line->text.size;
	}
	line->entry = entry;
	return buffer_check(&line->text);
}

struct folding {
	const struct profile *profile;
	struct frame_texts texts;
	weighted_stacks stacks;
	u64 divisor;
};

static void folding_deinit(struct folding *folding)
{
	frame_texts_deinit(&folding->texts);
	vec_deinit(&folding->stacks);
}

static struct error *add_lines(void *context, struct row_turn *turn)
{
	struct buffer *out = &turn->text;
	const struct folding *folding = context;
	AUTO(line_deinit) struct line line = {0};
	size_t skipped = profile_is_threadless(folding->profile); /* the separator after no name */

	for (size_t i = turn->first; i < turn->end; i++) {
		const struct weighted_stack *stack = &folding->stacks.items[i];

		TRY(retype(&line, folding->profile, &folding->texts, stack->entry));
		buffer_add(out, line.text.data + skipped, line.text.size - skipped);
		buffer_add_char(out, ' ');
		buffer_add_decimal(out, stack->weight / folding->divisor, 0, ' ');
		buffer_add_char(out, '\n');
		TRY(turns_spill(turn->turns, turn->turn, out));
	}
	return NULL;
}

/*
 * A tick of a clock that comes late has the periods of those that it missed. The text has no unit,
 * so that must not turn its counts into nanoseconds. Returns the divisor of the weights.
 */
static u64 weigh_in_ticks(struct profile *profile)
{
	u64 tick = UINT64_MAX, samples = 0, total = 0;

	vec_for_each (entry, &profile->entries) {
		const struct profile_event *event = &profile->events.items[entry->event];
		u64 weight = profile_weight(profile, entry), count = entry->values[VALUE_SAMPLES];

		if (!weight)
			continue;
		if (!count || weight < count || !event->counts_time || event->summed)
			return 1;
		tick = MIN(tick, weight / count);
		if (event->interval && weight % event->interval == 0)
			tick = MIN(tick, event->interval);
		samples += count;
		total += weight;
	}
	if (total - tick * samples <= total / LATE_PART) {
		profile->weight = VALUE_SAMPLES;
		return 1;
	}
	vec_for_each (entry, &profile->entries) {
		if (profile_weight(profile, entry) % tick)
			return 1;
	}
	return tick;
}

struct error *folded_write(const struct profile *profile, int fd)
{
	AUTO(folding_deinit)
	struct folding folding = {profile, .divisor = profile_scale(profile).divisor};
	struct profile weighed = *profile;

	if (folding.divisor == 1 && profile_weighs_events(profile))
		folding.divisor = weigh_in_ticks(&weighed);
	TRY(make_frame_texts(profile, &folding.texts));
	TRY(profile_stacks(&weighed, &folding.stacks));
	return write_rows(MAX(profile->jobs, 1),
			  (struct rows){folding.stacks.count, LINES_AT_ONCE, add_lines, &folding},
			  fd);
}
