#include "analyze/repeats.h"

#include "base/sort.h"

#define FEWEST_SUMS ((size_t)1 << 12)
#define MOST_SUMS ((size_t)1 << 19)
#define RELEASED_AT_ONCE 1024
#define RECENT_SETTINGS 64
#define LOOK_AHEAD 16

/* Offsets in one event's samples. */
struct shape {
	u8 address; /* which the pid and tid follow; 0 for an event that is left alone */
	u8 period;  /* 0 when it is the event's */
	u8 size;    /* the least that holds both */
	u64 usual_period;
};

/* All that matters about a sample besides its address and its period. */
struct setting {
	struct stamp stamp;
	u64 ids;
	u32 event, mode;
};

struct recent_setting {
	u64 ids, kind; /* as the record has them */
	u64 version;
	u32 number;
};

struct sum {
	u64 address, period;
	u32 setting;
	u32 samples; /* 0 in a free slot */
};

struct repeats {
	struct machine *machine;
	struct shape *shapes;
	struct interner settings;
	struct recent_setting recent[RECENT_SETTINGS];
	u64 version; /* of the machine; the recent settings of other versions are stale */
	struct sum *sums;
	size_t mask, count;
	VEC(struct keyed) order; /* in which they are released */
};

static struct shape shape_of(const struct event *event, bool callers)
{
	u64 fields = event->attr.sample_type;
	struct shape shape = {
		.address = sample_offset_of(event, PERF_SAMPLE_IP),
		.period = sample_offset_of(event, PERF_SAMPLE_PERIOD),
		.usual_period = event->attr.sample_period,
	};

	shape.size = (u8)(MAX(shape.address + sizeof(u64), shape.period) + sizeof(u64));
	if (!(fields & PERF_SAMPLE_TID) || (callers && event_has_stacks(event)))
		shape.address = 0;
	return shape;
}

struct error *repeats_create(const struct analysis *analysis, bool callers, struct repeats **result)
{
	AUTO_DESTROY(repeats) struct repeats *repeats = calloc(1, sizeof *repeats);
	__auto_type events = &analysis->recording->events;

	TRY_ALLOC(repeats && (repeats->shapes = calloc(events->count, sizeof *repeats->shapes)) &&
		  (repeats->sums = calloc(FEWEST_SUMS, sizeof *repeats->sums)));
	repeats->mask = FEWEST_SUMS - 1;
	repeats->version = 1;
	repeats->machine = analysis->machine;
	for (size_t i = 0; i < events->count; i++)
		repeats->shapes[i] = shape_of(events->items[i], callers);
	*result = TAKE(repeats);
	return NULL;
}

void repeats_destroy(struct repeats *repeats)
{
	interner_deinit(&repeats->settings);
	vec_deinit(&repeats->order);
	free(repeats->shapes);
	free(repeats->sums);
	free(repeats);
}

void repeats_forget_threads(struct repeats *repeats)
{
	repeats->version++;
}

static const struct setting *setting_at(const struct repeats *repeats, u32 number)
{
	return (const void *)repeats->settings.entries.items[number].text;
}

static NOINLINE bool recall(struct repeats *repeats, const struct record *record, const u8 *ids,
			    struct recent_setting *recent)
{
	struct setting setting = {.ids = load_u64(ids),
				  .event = record->event,
				  .mode = record_misc(record) & PERF_RECORD_MISC_CPUMODE_MASK};

	return machine_stamp(repeats->machine, (i32)load_u32(ids), (i32)load_u32(ids + sizeof(u32)),
			     &setting.stamp) &&
	       (recent->number = interner_add(&repeats->settings, &setting, sizeof setting)) !=
		       NOT_INTERNED;
}

static bool is_crowded(const struct repeats *repeats)
{
	return repeats->count >= repeats->mask / 3;
}

/* Generated code is named by the time, and a sample without an address by its stack. */
static NOINLINE bool can_be_summed(const struct repeats *repeats, u32 setting, u64 address)
{
	const struct mapping *mapping =
		space_find(setting_at(repeats, setting)->stamp.user, address);

	return address && !is_crowded(repeats) && !(mapping && mapping->module->kind == MODULE_JIT);
}

/* It goes by the record alone, so that a slot can be fetched before the setting is known. */
static inline size_t home_of(u64 address, u64 ids)
{
	return (address + ids) * 0x9e3779b97f4a7c15 >> 40;
}

static bool grow(struct repeats *repeats)
{
	size_t old_size = repeats->mask + 1;
	AUTO_FREE struct sum *sums = calloc(2 * old_size, sizeof *sums);

	if (!sums)
		return false;
	SWAP(sums, repeats->sums);
	repeats->mask = 2 * old_size - 1;
	for (const struct sum *sum = sums; sum < sums + old_size; sum++) {
		if (!sum->samples)
			continue;
		size_t at = home_of(sum->address, setting_at(repeats, sum->setting)->ids);
		while (repeats->sums[at & repeats->mask].samples)
			at++;
		repeats->sums[at & repeats->mask] = *sum;
	}
	return true;
}

struct error *repeats_absorb(struct repeats *repeats, const struct record *records, size_t count,
			     size_t *absorbed)
{
	const struct record *record = records, *end = records + count;
	const struct shape shape = repeats->shapes[record->event];
	const u32 event = record->event;

	TRY_ALLOC(!is_crowded(repeats) || repeats->mask + 1 == MOST_SUMS || grow(repeats));
	struct sum *sums = repeats->sums;
	size_t mask = repeats->mask;
	for (; shape.address && record < end; record++) {
		if (record_type(record) != PERF_RECORD_SAMPLE || record->event != event ||
		    record->size < shape.size)
			break;
		if (end - record > 2 * LOOK_AHEAD && record[LOOK_AHEAD].size >= shape.size) {
			const u8 *soon = record[LOOK_AHEAD].data + shape.address;

			__builtin_prefetch(
				&sums[home_of(load_u64(soon), load_u64(soon + sizeof(u64))) &
				      mask]);
			__builtin_prefetch(record[2 * LOOK_AHEAD].data + shape.address);
		}

		const u8 *fields = record->data + shape.address;
		u64 address = load_u64(fields), ids = load_u64(fields + sizeof address);
		u64 kind = (u64)event << 16 | record_misc(record);
		struct recent_setting *recent =
			&repeats->recent[hash_pair(ids, kind) % RECENT_SETTINGS];
		if (unlikely(recent->ids != ids || recent->kind != kind ||
			     recent->version != repeats->version)) {
			*recent = (struct recent_setting){ids, kind, repeats->version};
			TRY_ALLOC(recall(repeats, record, fields + sizeof address, recent));
		}

		size_t at = home_of(address, ids);
		struct sum *sum;
		while ((sum = &sums[at++ & mask])->samples &&
		       unlikely(sum->address != address || sum->setting != recent->number))
			;
		if (unlikely(!sum->samples)) {
			if (!can_be_summed(repeats, recent->number, address))
				break;
			*sum = (struct sum){.address = address, .setting = recent->number};
			repeats->count++;
		} else if (unlikely(sum->samples == UINT32_MAX)) {
			break;
		}
		sum->samples++;
		sum->period +=
			shape.period ? load_u64(record->data + shape.period) : shape.usual_period;
	}
	*absorbed = (size_t)(record - records);
	return NULL;
}

/* Neighbouring addresses are quicker to name, and each then goes to one worker only. */
static struct error *order_by_address(struct repeats *repeats)
{
	TRY_ALLOC(vec_reserve(&repeats->order, 2 * repeats->count));
	struct keyed *order = repeats->order.items;
	for (const struct sum *sum = repeats->sums; repeats->order.count < repeats->count; sum++)
		if (sum->samples)
			order[repeats->order.count++] =
				(struct keyed){sum->address, .pointer = sum};
	sort_keyed(order, order + repeats->count, repeats->count);
	return NULL;
}

struct error *repeats_release(struct repeats *repeats, struct feed *feed)
{
	if (repeats->count > repeats->order.count)
		TRY(order_by_address(repeats));
	while (repeats->count && feed->items.count < RELEASED_AT_ONCE) {
		const struct sum *sum = repeats->order.items[--repeats->count].pointer;
		const struct setting *setting = setting_at(repeats, sum->setting);
		struct made_sample made = {.sample = {.ip = sum->address,
						      .period = sum->period,
						      .misc = (u16)setting->mode}};
		struct item *item = feed_add_made(feed, &setting->stamp, setting->event, &made);

		TRY_ALLOC(item);
		item->repeats = sum->samples - 1;
	}
	feed->last = !repeats->count;
	return NULL;
}
