#include "analyze/scan/sums.h"

#include "analyze/scan/events.h"
#include "base/prefetch.h"
#include "base/sort.h"
#include "perfdata/records/container.h"
#include "perfdata/records/mixed_chain.h"

#define MOST_SUMS ((size_t)1 << 18)
#define FEWEST_SLOTS 512
#define RELEASED_AT_ONCE 1024
#define LOOK_AHEAD 12

/* Offsets in one event's samples. */
struct shape {
	u8 address; /* 0 for an event that is left alone */
	u8 period;  /* 0 when it is the event's */
	u8 size;    /* the least that holds both */
	u64 usual_period;
};

/* All that matters about a sample besides its address and its period. */
struct setting {
	struct stamp stamp;
	u32 event, mode;
};

struct sum {
	u64 address, period;
	u32 setting, samples; /* none in a free slot */
};

struct sums {
	struct sums_options options;
	struct shape *shapes;
	VEC(struct setting) settings;
	struct table setting_index;
	const struct module *last_module;
	struct sum *slots;
	size_t mask, count;
	unsigned shift; /* that leaves of a hash as many bits as the mask has */
	VEC(struct keyed) order;
	size_t next, released; /* in that */
};

static struct shape shape_of(const struct event *event, bool callers)
{
	struct shape shape = {
		.address = sample_offset_of(event, PERF_SAMPLE_IP),
		.period = sample_offset_of(event, PERF_SAMPLE_PERIOD),
		.usual_period = event->attr.sample_period,
	};

	shape.size = (u8)(MAX(shape.address, shape.period) + sizeof(u64));
	if (event_carries_counters(event) || (callers && event_has_stacks(event)))
		shape.address = 0;
	return shape;
}

struct error *sums_create(const struct sums_options *options, struct sums **result)
{
	AUTO_FREE struct sums *sums = calloc(1, sizeof *sums);
	__auto_type events = &options->playback->recording->events;

	TRY_ALLOC(sums && (sums->shapes = calloc(events->count, sizeof *sums->shapes)));
	sums->options = *options;
	for (size_t i = 0; i < events->count; i++)
		sums->shapes[i] = shape_of(events->items[i], options->callers);
	*result = TAKE(sums);
	return NULL;
}

void sums_destroy(struct sums *sums)
{
	free(sums->shapes);
	vec_deinit(&sums->settings);
	table_deinit(&sums->setting_index);
	free(sums->slots);
	vec_deinit(&sums->order);
	free(sums);
}

/* The process says which guest it was. */
static u32 thread_of(const struct sums *sums, const struct setting *setting)
{
	const struct task *task = setting->stamp.task;

	return sums->options.by_thread || in_guest_mode((u16)setting->mode) ? task->number
									    : task->namesake;
}

/* NOT_INTERNED without memory. */
static u32 find_setting(struct sums *sums, const struct item *burst, u16 mode)
{
	struct setting wanted = {burst->stamp, burst->event, mode};
	u32 thread = thread_of(sums, &wanted);
	u64 hash = hash_pair((uintptr_t)wanted.stamp.user + (uintptr_t)wanted.stamp.kernel,
			     (u64)thread << 32 | wanted.event << 3 | mode);

	table_for_each_match (probe, &sums->setting_index, hash) {
		const struct setting *known = &sums->settings.items[probe.position];

		if (known->stamp.user == wanted.stamp.user &&
		    known->stamp.kernel == wanted.stamp.kernel && known->event == wanted.event &&
		    known->mode == mode && thread_of(sums, known) == thread)
			return probe.position;
	}
	if (sums->count == MOST_SUMS || sums->settings.count == MOST_SUMS ||
	    !vec_reserve(&sums->settings, 1) ||
	    !table_add(&sums->setting_index, hash, sums->settings.count))
		return NOT_INTERNED;
	sums->settings.items[sums->settings.count] = wanted;
	return (u32)sums->settings.count++;
}

static inline struct sum *home_of(const struct sums *sums, u64 address, u32 setting)
{
	return &sums->slots[(address + ((u64)setting << 20)) * 0x9e3779b97f4a7c15 >> sums->shift];
}

/* The sum, or the free slot where it belongs. */
static inline struct sum *slot_of(const struct sums *sums, u64 address, u32 setting)
{
	struct sum *sum = home_of(sums, address, setting);

	while (unlikely(sum->address != address || sum->setting != setting) && sum->samples)
		sum = &sums->slots[(size_t)(sum + 1 - sums->slots) & sums->mask];
	return sum;
}

static bool make_room(struct sums *sums)
{
	size_t size = sums->slots ? sums->mask + 1 : 0, wanted = MAX(4 * size, FEWEST_SLOTS);

	if (2 * sums->count < size)
		return true;

	AUTO_FREE struct sum *old = sums->count < MOST_SUMS ? calloc(wanted, sizeof *old) : NULL;
	if (!old)
		return false;
	SWAP(old, sums->slots);
	sums->mask = wanted - 1;
	sums->shift = (unsigned)__builtin_clzll(sums->mask);
	for (const struct sum *sum = old; size--; sum++)
		if (sum->samples)
			*slot_of(sums, sum->address, sum->setting) = *sum;
	return true;
}

/* The symbol in a program's file that a sum lies in. Otherwise it has no name. */
static struct symbol symbol_of(const struct sums *sums, const struct sum *sum)
{
	const struct setting *setting = &sums->settings.items[sum->setting];
	const struct mapping *mapping = space_find(setting->stamp.user, sum->address);

	if (setting->mode != PERF_RECORD_MISC_USER || !mapping || !mapping->module ||
	    mapping->module->kind != MODULE_FILE)
		return (struct symbol){0};
	return module_locate(mapping->module, sum->address - mapping->start + mapping->offset, 0)
		.symbol;
}

/* Generated code is named by the time, and a sample without an address by its stack. */
static NOINLINE struct sum *start_sum(struct sums *sums, u64 address, u32 setting)
{
	const struct mapping *mapping =
		space_find(sums->settings.items[setting].stamp.user, address);

	if (!address || (mapping && mapping->module->kind == MODULE_JIT) || !make_room(sums))
		return NULL;

	struct sum *sum = slot_of(sums, address, setting);
	*sum = (struct sum){address, .setting = setting};
	sums->count++;
	/* One worker reads each binary's symbols now, while the others can go on. */
	if (!sums->options.worker && sums->options.by_symbol && mapping &&
	    mapping->module != sums->last_module) {
		sums->last_module = mapping->module;
		symbol_of(sums, sum);
	}
	return sum;
}

const u8 *sums_absorb(struct sums *sums, const struct item *burst, const u8 *at, const u8 *end)
{
	const struct shape shape = sums->shapes[burst->layout];

	while (shape.address && at < end) {
		/* Neighbours mostly have the same header, and then need no closer look. */
		struct record record = {at, .size = (u32)stored_size(at, false)};
		u64 header = load_u64(at);
		u32 setting = find_setting(sums, burst, cpu_mode(record_misc(&record)));
		size_t ahead = LOOK_AHEAD * (size_t)record.size;

		if (record.size < shape.size || setting == NOT_INTERNED ||
		    (!sums->slots && !make_room(sums)))
			break;
		do {
			u64 address = load_u64(at + shape.address);
			struct sum *sum = slot_of(sums, address, setting);

			if ((size_t)(end - at) >= ahead + shape.size)
				prefetch(home_of(sums, load_u64(at + ahead + shape.address),
						 setting));
			if (unlikely(may_have_language_words(&record) ||
				     sum->samples == UINT32_MAX ||
				     (!sum->samples && !(sum = start_sum(sums, address, setting)))))
				return at;
			sum->samples++;
			sum->period +=
				shape.period ? load_u64(at + shape.period) : shape.usual_period;
			record.data = at += record.size;
		} while (at < end && load_u64(at) == header);
	}
	return at;
}

/* Finding its symbol is a small part of what it takes to name and count an address. */
static void join_by_symbol(struct sums *sums)
{
	struct symbol before = {0};
	struct sum *kept = NULL;
	size_t count = 0;

	vec_for_each (each, &sums->order) {
		struct sum *sum = (struct sum *)each->pointer;
		struct symbol symbol = symbol_of(sums, sum);

		if (kept && symbol.name && symbol.name == before.name &&
		    symbol.start == before.start && sum->setting == kept->setting &&
		    sum->samples <= UINT32_MAX - kept->samples) {
			kept->samples += sum->samples;
			kept->period += sum->period;
			continue;
		}
		before = symbol;
		kept = sum;
		sums->order.items[count++] = *each;
	}
	sums->order.count = count;
}

/*
 * Neighbouring addresses are quicker to name. Each worker starts at another place among them, and
 * so finds the rest named by the others.
 */
struct error *sums_close(struct sums *sums)
{
	size_t count = sums->count;

	TRY_ALLOC(vec_reserve(&sums->order, 2 * count + 1));
	struct keyed *order = sums->order.items;
	for (const struct sum *sum = sums->slots; sums->order.count < count; sum++)
		if (sum->samples)
			order[sums->order.count++] = (struct keyed){sum->address, .pointer = sum};
	sort_keyed(order, order + count, count);
	if (sums->options.by_symbol)
		join_by_symbol(sums);
	sums->next = sums->order.count * sums->options.worker / sums->options.playback->jobs;
	return NULL;
}

struct error *sums_release(struct sums *sums, struct feed *feed)
{
	for (; sums->released < sums->order.count && feed->items.count < RELEASED_AT_ONCE;
	     sums->released++) {
		const struct sum *sum = sums->order.items[sums->next++ % sums->order.count].pointer;
		const struct setting *setting = &sums->settings.items[sum->setting];
		struct made_sample made = {{.ip = sum->address, .misc = (u16)setting->mode}};
		struct item item = {
			.stamp = setting->stamp,
			.event = setting->event,
			.cpu = -1,
			.kind = ITEM_SAMPLE,
			.samples = sum->samples,
			.period = sum->period,
			.made = &made,
			.layout = setting->event,
		};

		TRY_ALLOC(feed_add_copy(feed, &item));
	}
	return NULL;
}
