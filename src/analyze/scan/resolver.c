#include "analyze/scan/resolver.h"

#include "analyze/scan/chain_end.h"
#include "analyze/scan/events.h"
#include "analyze/scan/usual_chain.h"
#include "model/walk.h"

/* Where an address is looked up. */
struct context {
	const struct space *space;
	bool kernel;
};

void resolver_init(struct resolver *resolver, const struct resolver_options *options)
{
	struct site_cache empty = {options->symbolizer};

	*resolver = (struct resolver){*options, .sites = empty, .callers = empty, .kernel = empty,
				      .weaver = options->weaver};
}

void resolver_deinit(struct resolver *resolver)
{
	site_cache_deinit(&resolver->sites);
	site_cache_deinit(&resolver->callers);
	site_cache_deinit(&resolver->kernel);
	walker_destroy_pointee(&resolver->walker);
	flaws_deinit(&resolver->flaws);
	weaver_deinit(&resolver->weaver);
	vec_deinit(&resolver->blames);
	vec_deinit(&resolver->needs);
	vec_deinit(&resolver->addresses);
	vec_deinit(&resolver->frames);
	vec_deinit(&resolver->calls);
}

static inline struct context host_context(const struct item *item, bool kernel)
{
	return (struct context){kernel ? item->stamp.kernel : item->stamp.user, kernel};
}

/* Either of a guest's modes lies inside the host's kernel, below the program that runs it. */
static NOINLINE struct context guest_context(const struct resolver *resolver,
					     const struct item *item, bool kernel)
{
	return (struct context){machine_guest_space(resolver->options.playback->machine,
						    item->stamp.task->pid, kernel),
				true};
}

static inline struct context context_of_mode(const struct resolver *resolver,
					     const struct item *item, u16 misc)
{
	if (unlikely(in_guest_mode(misc)))
		return guest_context(resolver, item,
				     cpu_mode(misc) == PERF_RECORD_MISC_GUEST_KERNEL);
	return host_context(item, in_kernel_mode(misc));
}

static struct context context_of_mark(const struct resolver *resolver, const struct item *item,
				      u64 mark)
{
	if (mark == (u64)PERF_CONTEXT_GUEST || mark == (u64)PERF_CONTEXT_GUEST_KERNEL ||
	    mark == (u64)PERF_CONTEXT_GUEST_USER)
		return guest_context(resolver, item, mark != (u64)PERF_CONTEXT_GUEST_USER);
	return host_context(item, mark == (u64)PERF_CONTEXT_KERNEL);
}

static inline struct site_cache *cache_for(struct resolver *resolver, struct context context,
					   bool caller)
{
	return context.kernel ? &resolver->kernel : caller ? &resolver->callers : &resolver->sites;
}

static inline const struct site *site_at(struct resolver *resolver, const struct item *item,
					 struct context context, u64 address)
{
	return site_find(cache_for(resolver, context, false), context.space, address,
			 context.kernel, item->time);
}

const struct place *resolver_place(struct resolver *resolver, const struct item *item, u64 address)
{
	/* Only a 32-bit kernel lies in the lower half. */
	bool kernel = (i64)address < 0;
	const struct site *site = site_at(resolver, item, host_context(item, kernel), address);

	if (unlikely(site && !site->place->module) && address &&
	    space_find(host_context(item, !kernel).space, address))
		site = site_at(resolver, item, host_context(item, !kernel), address);
	return site ? site->place : NULL;
}

static NOINLINE bool add_all_frames(struct resolver *resolver, const struct place *place)
{
	if (!vec_reserve(&resolver->frames, place->frame_count))
		return false;
	for (u32 i = 0; i < place->frame_count; i++)
		resolver->frames.items[resolver->frames.count++] = place->frames[i]->number;
	return true;
}

static NOINLINE bool find_blame(struct resolver *resolver, const struct site *site)
{
	const struct flaw *flaw = flaws_find(&resolver->flaws, FLAW_UNNAMED, site->place->nameless,
					     site->place->module);

	if (!flaw || (site->frame >= resolver->blames.count &&
		      !vec_resize(&resolver->blames, site->frame + 1)))
		return false;
	resolver->blames.items[site->frame] = (u32)(flaw - resolver->flaws.list.items) + 1;
	return true;
}

/* In a stripped program this is every frame, so it must not cost a search. */
static inline bool count_nameless(struct resolver *resolver, const struct site *site)
{
	bool known = site->frame < resolver->blames.count && resolver->blames.items[site->frame];

	if (unlikely(!known) && !find_blame(resolver, site))
		return false;
	resolver->flaws.list.items[resolver->blames.items[site->frame] - 1].count +=
		resolver->weight;
	return true;
}

static inline bool add_frames(struct resolver *resolver, const struct site *site)
{
	if (!(site->realm & SITE_NAMED) && !count_nameless(resolver, site))
		return false;
	if (unlikely(!(site->realm & SITE_SINGLE)))
		return add_all_frames(resolver, site->place);
	return vec_push(&resolver->frames, site->frame);
}

/* Neither 0 nor one of the marks, which lie at the top. */
static inline bool is_address(u64 word)
{
	return word - 1 < callchain_cut_mark(STACK_CUT_KINDS - 1) - 1;
}

/*
 * The hottest loop. It takes the callers that the chain starts with, for as long as each is a
 * cached address of one frame, and returns their number.
 */
static size_t follow_plain_callers(struct resolver *resolver, struct context context,
				   struct words chain, bool unwound,
				   struct chain_address *restrict addresses)
{
	const struct site_cache sites =
		*cache_for(resolver, context, true); /* which no store below can change */
	u32 *restrict frames = resolver->frames.items + resolver->frames.count;
	uintptr_t realm = site_realm(context.space, context.kernel);
	bool returned = !context.kernel && !unwound;
	size_t count = 0;

	for (; sites.slots && count < chain.count; count++) {
		const struct site *site =
			site_slot(&sites, realm, word_at(chain, count) - !context.kernel);

		if (site->realm != realm &&
		    (site->realm != (realm ^ SITE_NAMED) || !count_nameless(resolver, site)))
			break;
		frames[count] = site->frame;
		addresses[count] =
			(struct chain_address){site->place, site->place_number, returned};
	}
	resolver->frames.count += count;
	return count;
}

/*
 * Adds the addresses, and the frames of the callers. A caller is named by the byte before its
 * return address, which after a call that ends a function lies in the next one. Kernel chains mix
 * return addresses with interrupted ones, and are taken as they are.
 */
static bool follow(struct resolver *resolver, struct resolved_sample *resolved, struct words chain,
		   bool unwound)
{
	const struct item *item = resolved->item;
	struct context context = context_of_mode(resolver, item, resolved->fields.misc);
	size_t limit = resolver->options.max_stack, count = 0;
	bool leaf_in_kernel = context.kernel, innermost = true;

	if (!vec_reserve(&resolver->addresses, chain.count))
		return false;
	resolved->addresses = resolver->addresses.items;
	for (u64 i = 0; i < chain.count; i++) {
		u64 word = word_at(chain, i);

		if (unlikely(word >= callchain_cut_mark(STACK_CUT_KINDS - 1))) {
			resolved->sample.cut = callchain_cut_of(word);
			context = context_of_mark(resolver, item, word);
			innermost = true;
			continue;
		}
		if (unlikely(count == limit) && limit) {
			resolved->sample.cut = STACK_CUT_DEPTH;
			break;
		}
		bool returned = !innermost && !context.kernel && word;
		const struct site *site =
			site_find(cache_for(resolver, context, count), context.space,
				  word - returned, context.kernel, item->time);
		if (unlikely(!site))
			return false;
		/* The sampled instruction stands in for the first address, being more exact. */
		bool repeats_leaf = !count && resolved->place && context.kernel == leaf_in_kernel;
		if (!repeats_leaf && unlikely(!add_frames(resolver, site)))
			return false;
		/* perf prints the addresses that it unwinds itself already stepped back. */
		resolver->addresses.items[count++] = (struct chain_address){
			site->place, site->place_number, returned && !unwound};
		innermost = false;

		struct words rest = {chain.data + (i + 1) * sizeof word, chain.count - i - 1};
		rest.count = limit ? MIN(rest.count, limit - count) : rest.count;
		if (!vec_reserve(&resolver->frames, rest.count))
			return false;
		size_t plain = follow_plain_callers(resolver, context, rest, unwound,
						    resolver->addresses.items + count);
		count += plain;
		i += plain;
	}
	resolved->address_count = count;
	return true;
}

static inline struct error *count_stack(struct resolver *resolver,
					const struct resolved_sample *resolved, size_t count)
{
	if (unlikely(!resolver->weight))
		return NULL;
	resolver->flaws.stacks++;
	/* A cut that the user asked for is no flaw of the recording. */
	if (!resolved->sample.cut || (count && count == resolver->options.max_stack))
		return NULL;

	const struct module *module = count ? resolved->addresses[count - 1].place->module : NULL;
	TRY_ALLOC(flaws_add(&resolver->flaws,
			    (struct flaw){FLAW_TRUNCATED, resolved->sample.cut, module, 1}));
	return NULL;
}

/* The processor has room for few calls, and none from before the recording began. */
static NOINLINE struct error *resolve_kept_calls(struct resolver *resolver,
						 struct resolved_sample *resolved)
{
	TRY_ALLOC(call_stack_to_chain(&resolved->fields, &resolver->calls));
	resolved->chain = (struct words){(const u8 *)resolver->calls.items, resolver->calls.count};
	TRY_ALLOC(follow(resolver, resolved, resolved->chain, true));

	size_t count = resolved->address_count;
	if (!resolved->sample.cut && count)
		TRY_ALLOC(judge_chain_end(resolver, resolved, &count));
	if (resolved->sample.cut || branch_count(&resolved->fields) >= MOST_KEPT_CALLS)
		resolved->sample.cut = STACK_CUT_DEPTH;
	return count_stack(resolver, resolved, count);
}

static struct error *resolve_chain(struct resolver *resolver, struct resolved_sample *resolved)
{
	const struct playback *playback = resolver->options.playback;
	const struct item *item = resolved->item;
	const struct event *event = playback_event(playback, item->layout);
	bool unwound = (event->attr.sample_type & PERF_SAMPLE_STACK_USER) && !item->made &&
		       resolver->weaver.choice != FRAMES_LANGUAGE;
	struct words chain = resolved->fields.callchain;
	u8 *cut = &resolved->sample.cut;

	if (unlikely(resolved->fields.branches.count) && attr_keeps_calls(&event->attr))
		return resolve_kept_calls(resolver, resolved);
	if (unwound) {
		if (!resolver->walker)
			TRY(walker_create(playback->recording->arch, &resolver->walker));
		struct chain walked =
			walker_walk(resolver->walker, &item->stamp, event, &resolved->fields);
		chain = (struct words){(const u8 *)walked.words, walked.length};
	}
	resolved->chain = chain;
	TRY_ALLOC(follow(resolver, resolved, chain, unwound));

	size_t count = resolved->address_count;
	if (!*cut && !unwound && count) {
		TRY_ALLOC(judge_chain_end(resolver, resolved, &count));
		if (fills_chain(&event->attr, count))
			*cut = STACK_CUT_DEPTH;
	}
	return count_stack(resolver, resolved, count);
}

void resolver_warm_up(struct resolver *resolver, const struct item *item)
{
	struct sample fields;
	u64 at = 0;

	if (!item_decode(item, resolver->options.playback, &fields))
		return;
	while (at < fields.callchain.count && word_at(fields.callchain, at++) != PERF_CONTEXT_USER)
		;
	for (u64 first = at;
	     at < fields.callchain.count && is_address(word_at(fields.callchain, at)); at++)
		site_find(&resolver->callers, item->stamp.user,
			  word_at(fields.callchain, at) - (at > first), false, item->time);
}

static struct error *resolve_placeholder(struct resolver *resolver,
					 struct resolved_sample *resolved, const char *text)
{
	if (resolver->placeholder != text || !resolver->placeholder_place)
		resolver->placeholder_place = symbolizer_label(resolver->options.symbolizer, text);
	resolver->placeholder = text;
	resolved->place = resolver->placeholder_place;
	TRY_ALLOC(resolved->place && add_all_frames(resolver, resolved->place));
	return NULL;
}

static inline __attribute__((always_inline)) struct error *
resolve_stack(struct resolver *resolver, struct resolved_sample *resolved, bool callers)
{
	const struct item *item = resolved->item;
	const struct sample *fields = &resolved->fields;
	bool stacked = fields->callchain.count || fields->user_regs.count;

	if (unlikely(item->made && item->made->placeholder)) {
		TRY(resolve_placeholder(resolver, resolved, item->made->placeholder));
		if (callers && fields->ip && item->made->keeps_leaf) {
			const struct site *site =
				site_at(resolver, item,
					context_of_mode(resolver, item, fields->misc), fields->ip);
			TRY_ALLOC(site && add_frames(resolver, site));
		}
		return stacked && callers ? resolve_chain(resolver, resolved) : NULL;
	}
	if (unlikely(!fields->ip) && !stacked && event_is_tracepoint(resolved->event))
		return resolve_placeholder(resolver, resolved, MARKER_NAME);
	if (unlikely(!fields->ip) && !stacked && event_is_dummy(resolved->event))
		return resolve_placeholder(resolver, resolved, "[unknown]");
	if (likely(fields->ip) || !stacked) {
		const struct site *site = site_at(
			resolver, item, context_of_mode(resolver, item, fields->misc), fields->ip);
		TRY_ALLOC(site && add_frames(resolver, site));
		resolved->place = site->place;
	}
	if (stacked && (callers || !resolved->place))
		TRY(resolve_chain(resolver, resolved));
	if (unlikely(!resolved->place) && !resolved->address_count)
		return resolve_placeholder(resolver, resolved, "[unknown]");
	if (unlikely(!resolved->place)) {
		resolved->place = resolved->addresses[0].place;
		if (!callers)
			resolver->frames.count = resolved->place->frame_count;
	}
	return NULL;
}

/*
 * A wait's own place is its program's innermost: see entry_own_level(). It passes a filter by any
 * of its frames, since no program waits in a function of its own.
 */
static NOINLINE struct error *resolve_wait(struct resolver *resolver,
					   struct resolved_sample *resolved)
{
	const struct filter *filter = resolver->options.filter;

	TRY(resolve_stack(resolver, resolved, true));

	const struct place *own = resolved->place;
	bool shown = !filter->hides || filter_shows_place(filter, own);
	for (size_t i = 0; i < resolved->address_count; i++) {
		const struct place *place = resolved->addresses[i].place;

		if (place_function(own)->kernel && !place_function(place)->kernel)
			own = place;
		shown = shown || filter_shows_place(filter, place);
	}
	resolved->hidden = !shown;
	if (resolver->options.extent == WHOLE_STACK)
		return NULL;
	resolver->frames.count = 0;
	resolved->sample.cut = STACK_WHOLE;
	TRY_ALLOC(add_all_frames(resolver, own));
	return NULL;
}

/*
 * Only a clock or a stage measures time. The kernel aims a hardware counter at its frequency, but
 * starts each at a period of 1, and takes many samples to get there.
 */
static u64 nanoseconds_of(const struct resolved_sample *resolved)
{
	if (resolved->item->timed)
		return resolved->item->nanoseconds;
	return event_counts_time(resolved->event) ? resolved->fields.period : 0;
}

/* A sample whose event gives it no period is one occurrence. A wait is none. */
static u64 period_of(const struct resolved_sample *resolved)
{
	const struct item *item = resolved->item;

	return resolved->fields.period ?: item->activity == ACTIVITY_RUNNING ? item->samples : 0;
}

/* All but the stack. In place, since copying a struct that was just built stalls the CPU. */
static void start_sample(const struct resolver *resolver, struct resolved_sample *resolved)
{
	const struct item *item = resolved->item;
	const struct sample *fields = &resolved->fields;
	struct profile_sample *sample = &resolved->sample;
	bool by_name = resolver->options.threads == THREADS_BY_NAME;

	sample->time = fields->time;
	sample->cgroup = fields->cgroup;
	sample->thread = by_name ? resolved->task->namesake : resolved->task->number;
	sample->event = item->event;
	sample->cpu = fields->cpu;
	sample->activity = item->activity;
	sample->cut = STACK_WHOLE;
	sample->values[VALUE_SAMPLES] = item->samples;
	sample->values[VALUE_PERIOD] = period_of(resolved);
	sample->values[VALUE_TIME] = nanoseconds_of(resolved);
	sample->more_values = item->made ? item->made->more_values : NULL;
	sample->descriptor = item->made ? item->made->target.descriptor : NULL;
	sample->labels = item->made ? item->made->labels : NULL;
}

struct error *resolver_resolve(struct resolver *resolver, const struct item *item,
			       struct resolved_sample *resolved)
{
	const struct filter *filter = resolver->options.filter;
	const struct sample *fields = &resolved->fields;

	resolved->item = NULL;
	if (unlikely(!item_decode(item, resolver->options.playback, &resolved->fields))) {
		resolver->flaws.damaged++;
		return NULL;
	}
	/* The critical path repeats stacks whose flaws have been counted. */
	resolver->weight =
		unlikely(item->activity == ACTIVITY_CRITICAL) ? 0 : MAX(item->samples, 1);
	resolver->flaws.samples += resolver->weight;
	if (unlikely(filter->narrows) && !filter_covers(filter, fields->time, fields->cpu))
		return NULL;
	resolved->item = item;
	resolved->event = playback_event(resolver->options.playback, item->event);
	resolved->task = item->stamp.task;
	start_sample(resolver, resolved);
	resolved->hidden = unlikely(filter->hides) && !filter_shows_task(filter, resolved->task);
	if (resolved->hidden)
		return NULL;

	resolved->place = NULL;
	resolved->address_count = 0;
	resolved->chain = (struct words){0};
	resolver->frames.count = 0;
	/* A stage that gave a sample its callchain has chosen the frames already. */
	if (unlikely(weaver_changes(&resolver->weaver, fields)) &&
	    !(item->made && fields->callchain.count))
		TRY_ALLOC(weaver_weave(&resolver->weaver, &resolved->fields));
	/* On the critical path, a wait is a sample whose last frame names a cause. */
	if (unlikely(item->activity != ACTIVITY_RUNNING) &&
	    (activity_waits(item->activity) || item->made->placeholder)) {
		TRY(resolve_wait(resolver, resolved));
	} else if (!resolver->options.short_cut || !follow_usual_chain(resolver, resolved)) {
		TRY(resolve_stack(resolver, resolved, resolver->options.extent == WHOLE_STACK));
		resolved->hidden =
			unlikely(filter->hides) && !filter_shows_place(filter, resolved->place);
	}
	resolved->sample.frames = resolver->frames.items;
	resolved->sample.depth = (u32)resolver->frames.count;
	if (likely(!resolved->place || resolved->place != resolver->placeholder_place))
		resolver->flaws.frames += resolver->frames.count * resolver->weight;
	return NULL;
}
