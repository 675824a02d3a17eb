#include "runtime/guided.h"

#include "base/clock.h"
#include "perfdata/records/mixed_chain.h"
#include "unwind/code/scan.h"

/* Samples may be on another clock, so a view also ends by itself. */
#define VIEW_LIFE_NS (20 * NS_PER_MS)
#define LATELY_NS NS_PER_SECOND
/* It takes a collection and a compilation. */
#define SHORTEST_REUSE_NS (15 * NS_PER_MS)
#define STRETCH_LIMIT 16
/* No frame of these runtimes is larger, so what lies further up was never on the way. */
#define FRAME_LIMIT (256 * KIB)

void late_view_deinit(struct late_view *view)
{
	vec_deinit(&view->used);
}

void late_view_update(struct late_view *view, u64 sample_time)
{
	u64 now = monotonic_ns();

	view->sample_time = sample_time;
	if (view->number && sample_time < view->taken_at && now - view->taken_at < VIEW_LIFE_NS)
		return;
	view->taken_at = now;
	view->number++;

	/* One call fetches all that the last view was asked for, which this one will be too. */
	view->used.count = 0;
	remote_list_used(view->memory, &view->used);
	remote_forget(view->memory);
	vec_for_each (block, &view->used)
		remote_expect(view->memory, *block, 1);
	remote_fetch(view->memory);
}

/* Shortly before the sample, or after it. */
static bool is_lately(const struct late_view *view, u64 time)
{
	return time && time + LATELY_NS > view->sample_time;
}

/*
 * A view is filled as it is asked, so its news may be as recent as now. If the first sample in a
 * thing is old enough to be in another, so may be all that follow. A program that is seen to drop
 * transient code may replace it within a few milliseconds.
 */
u64 late_view_trusts_news_from(const struct late_view *view, bool transient)
{
	bool reuses = is_lately(view, view->reused_at);

	if (!transient && !reuses)
		return 0;

	u64 now = monotonic_ns();
	return (transient && reuses) || now > view->sample_time + SHORTEST_REUSE_NS ? now : 0;
}

u64 late_view_note_replacement(struct late_view *view, u64 seen_at)
{
	if (!is_lately(view, seen_at))
		return late_view_trusts_news_from(view, false);
	return view->reused_at = monotonic_ns();
}

/* Where memory is being reused, something else may have come and gone in between. */
bool late_view_trusts_memory_of(const struct late_view *view, u64 seen_at, bool transient)
{
	return is_lately(view, seen_at) && !transient && !is_lately(view, view->reused_at);
}

/* Pages that a runtime has given back can still be read, as zeros, which would decode. */
static struct bytes read_code(void *context, u64 address)
{
	struct late_view *view = context;
	static const u8 zeros[sizeof view->code];
	bool read = remote_read(view->memory, address, view->code, sizeof view->code) &&
		    memcmp(view->code, zeros, sizeof zeros) != 0;

	return (struct bytes){view->code, read ? sizeof view->code : 0};
}

struct unwind_code late_view_code(struct late_view *view)
{
	return (struct unwind_code){read_code, view};
}

static bool has_room(struct guided_walk *walk, size_t words)
{
	return walk->result->capacity - walk->result->count >= words ||
	       walk_end(walk, STACK_CUT_DEPTH);
}

static void append_address(struct guided_walk *walk, bool first)
{
	walk->result->frames[walk->result->count++] =
		walk->at->pc + (walk->at->interrupted && !first);
}

bool walk_add(struct guided_walk *walk, const u64 *words, size_t count)
{
	struct unwind_result *result = walk->result;
	bool first = !result->count;

	if (!has_room(walk, count + 2))
		return false;
	for (size_t i = 0; i + 1 < count; i++)
		result->frames[result->count++] = words[i];
	result->frames[result->count++] =
		count ? words[count - 1] | LANGUAGE_REPLACES : LANGUAGE_HIDES;
	append_address(walk, first);
	return true;
}

bool walk_add_native(struct guided_walk *walk)
{
	if (!has_room(walk, 1))
		return false;
	append_address(walk, !walk->result->count);
	return true;
}

bool walk_give_up(struct guided_walk *walk, u64 needed)
{
	u64 beyond = needed - (walk->stack->start + walk->stack->size);

	return walk_end(walk, beyond - 1 < FRAME_LIMIT ? STACK_CUT_COPY : STACK_CUT_RUNTIME);
}

bool caller_by_rule(const struct guided_walk *walk, struct rule rule, struct unwind_frame *caller)
{
	const struct unwind_frame *at = walk->at;
	u64 cfa = (rule.cfa_from_fp ? at->fp : at->sp) + (u64)(i64)rule.cfa_offset;

	*caller = (struct unwind_frame){.sp = cfa, .fp = at->fp};
	return cfa > at->sp && cfa % WORD == 0 &&
	       stack_read(walk->stack, cfa + (u64)(i64)rule.return_offset, &caller->pc) &&
	       (!rule.fp_offset ||
		stack_read(walk->stack, cfa + (u64)(i64)rule.fp_offset, &caller->fp));
}

bool rule_from_code(const struct unwind_code *code, struct frame_address place, struct rule *rule)
{
	if (!scan_to_return((struct scan){&architecture_x86_64, code}, place, rule))
		return false;
	if (rule->kind == RULE_FRAME)
		*rule = RULE_OF_RECORD;
	return true;
}

static void follow_effect(struct stretch *stretch, const struct effect *effect)
{
	bool from_sp = effect->base == TRACKED_SP;

	if (effect->subject == TRACKED_SP && effect->kind != EFFECT_STORE) {
		stretch->loses_sp |=
			effect->kind != EFFECT_SET || !from_sp ||
			__builtin_sub_overflow(stretch->growth, effect->offset, &stretch->growth);
		stretch->peak = MAX(stretch->peak, stretch->growth);
	} else if (effect->subject == TRACKED_FP && effect->base != TRACKED_NONE) {
		stretch->saves_fp |= effect->kind == EFFECT_STORE && from_sp;
		stretch->sets_fp |= effect->kind == EFFECT_SET && from_sp;
		stretch->restores_fp |= effect->kind == EFFECT_LOAD && !stretch->saves_fp;
	}
}

struct stretch stretch_from(const struct unwind_code *code, u64 address)
{
	struct stretch stretch = {FLOW_NEXT};
	u64 skip_to = 0;

	for (unsigned i = 0; i < STRETCH_LIMIT && stretch.end == FLOW_NEXT; i++) {
		struct instruction instruction = {0};

		if (!architecture_x86_64.decode(code_at(code, address), &instruction))
			instruction = (struct instruction){.flow = FLOW_TRAP};
		/* A branch that only skips a jump is how assemblers spell a far one. */
		if (instruction.flow == FLOW_JUMP && skip_to == address + instruction.length)
			instruction.flow = FLOW_NEXT;
		skip_to = instruction.flow == FLOW_BRANCH ? address + (u64)instruction.target : 0;
		if (instruction.flow != FLOW_NEXT && instruction.flow != FLOW_BRANCH) {
			stretch.end = instruction.flow;
			stretch.target = address + (u64)instruction.target;
			break;
		}
		for (unsigned e = 0; e < instruction.effect_count; e++)
			follow_effect(&stretch, &instruction.effects[e]);
		address += instruction.length;
	}
	return stretch;
}
