#include "record/sources/perf/thinner.h"

#include "perfdata/records/encode.h"
#include "record/source.h"

#define YOUNG_PERIODS 3
#define RECENT_SAMPLES 1024

struct thinner *thinner_create(const struct event *main, u64 period, u32 copy_size)
{
	struct thinner *thinner = calloc(1, sizeof *thinner);

	if (!thinner)
		return NULL;
	thinner->main = main;
	thinner->period = period;
	thinner->sum = period / 2;

	struct perf_event_attr *attr = &thinner->dense.attr;
	*attr = main->attr;
	attr->sample_type |= PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
			     PERF_SAMPLE_PERIOD;
	attr->sample_stack_user = MIN(attr->sample_stack_user, copy_size);
	attr->freq = attr->context_switch = attr->enable_on_exec = 0;
	attr->disabled = 1;
	return thinner;
}

void thinner_destroy(struct thinner *thinner)
{
	buffer_deinit(&thinner->converted);
	free(thinner);
}

static u64 field_of(const struct record *sample, const struct event *event, u64 field)
{
	size_t offset = sample_offset_of(event, field);

	return offset + sizeof(u64) <= sample->size ? load_u64(sample->data + offset) : 0;
}

static i32 thread_of(const struct record *sample, const struct event *event)
{
	return (i32)load_u32(sample->data + sample_offset_of(event, PERF_SAMPLE_TID) + sizeof(u32));
}

/* A main sample may start with its address, which could equal an id, but not in two places. */
static bool is_dense(struct thinner *thinner, const struct record *record)
{
	u64 id = load_u64(identifier_in(record));

	if (!id || (record_type(record) == PERF_RECORD_SAMPLE &&
		    field_of(record, &thinner->dense, PERF_SAMPLE_ID) != id))
		return false;
	for (size_t i = 0; i < MOST_SPAWNERS; i++)
		if (thinner->ids[i] == id)
			return true;
	return false;
}

/* Some kernels skip ticks after a slow sample, and state a multiple of the period in the next. */
static void note_tick(struct thinner *thinner, struct stream *stream, u64 period)
{
	bool stretched = stream->period && period > stream->period && period % stream->period == 0;

	thinner->ticks++;
	if (stretched)
		thinner->stretched++;
	else
		stream->period = period;
}

/* How much of what the event counts the sample stands for. */
static u64 weigh(struct thinner *thinner, const struct record *sample)
{
	u64 id = field_of(sample, &thinner->dense, PERF_SAMPLE_STREAM_ID);
	u64 period = field_of(sample, &thinner->dense, PERF_SAMPLE_PERIOD);
	struct stream *stream = &thinner->streams[hash_u64(id) % THINNER_SLOTS];
	u64 youth = YOUNG_PERIODS * thinner->period;
	i32 tid = thread_of(sample, &thinner->dense);
	bool first = stream->id != id;

	if (first)
		*stream = (struct stream){.id = id};
	note_tick(thinner, stream, period);
	/* The spawner's own samples may state the period that it began with, long since changed. */
	if (id == field_of(sample, &thinner->dense, PERF_SAMPLE_ID))
		return 0;
	stream->age += period;
	if (stream->age < youth - thinner->period / 4)
		thinner->covers[(u32)tid % THINNER_SLOTS] =
			(struct cover){tid, thinner->period / 2};

	/*
	 * A sample stands for half a period on either side of it. So the first one also takes the
	 * half period from the birth on, and the first main sample takes over half a period early.
	 */
	if (first)
		return period + period / 2;
	return stream->age <= youth + thinner->period / 2 ? period : 0;
}

static bool replace(struct thinner *thinner, struct record *record)
{
	struct buffer *converted = &thinner->converted;

	if (converted->failed) {
		buffer_deinit(converted);
		return false;
	}
	*record =
		(struct record){.data = (const u8 *)converted->data, .size = (u32)converted->size};
	converted->size = 0;
	return true;
}

/* The two layouts differ only up to the period. */
static bool convert(struct thinner *thinner, struct record *sample)
{
	static const u64 copied[] = {PERF_SAMPLE_IP,   PERF_SAMPLE_TID,	      PERF_SAMPLE_TIME,
				     PERF_SAMPLE_ADDR, PERF_SAMPLE_STREAM_ID, PERF_SAMPLE_CPU};
	size_t rest = sample_offset_of(&thinner->dense, PERF_SAMPLE_PERIOD) + sizeof(u64);
	u64 fields = thinner->main->attr.sample_type;
	struct buffer *out = &thinner->converted;

	encode_begin(out, PERF_RECORD_SAMPLE, record_misc(sample));
	if (fields & PERF_SAMPLE_IDENTIFIER)
		buffer_add_u64(out, 0);
	for (size_t i = 0; i < ARRAY_SIZE(copied); i++)
		if (fields & copied[i])
			buffer_add_u64(out, field_of(sample, &thinner->dense, copied[i]));
	if (fields & PERF_SAMPLE_PERIOD)
		buffer_add_u64(out, thinner->period);
	buffer_add(out, sample->data + rest, sample->size - rest);
	encode_end(out, 0);
	return replace(thinner, sample);
}

static bool keeps_dense(struct thinner *thinner, struct record *sample)
{
	u64 weight = weigh(thinner, sample);

	thinner->counted += weight;
	thinner->sum += weight;
	if (!weight || thinner->sum < thinner->period)
		return false;
	thinner->sum -= thinner->period;
	return convert(thinner, sample);
}

/* While the kernel is finding the period for a frequency, main samples may be the denser ones. */
static bool keeps_main(struct thinner *thinner, const struct record *sample)
{
	i32 tid = thread_of(sample, thinner->main);
	struct cover *cover = &thinner->covers[(u32)tid % THINNER_SLOTS];
	u64 period = thinner->main->attr.freq ? field_of(sample, thinner->main, PERF_SAMPLE_PERIOD)
					      : thinner->period;

	if (cover->tid != tid || !cover->left)
		return true;
	cover->left -= MIN(period, cover->left);
	return false;
}

static bool count_sample(struct thinner *thinner, bool kept)
{
	thinner->kept += kept;
	if (++thinner->seen == RECENT_SAMPLES) {
		thinner->seen /= 2;
		thinner->kept /= 2;
	}
	return kept;
}

static bool thin_loss(struct thinner *thinner, struct record *record, const struct event *layout)
{
	struct sample_id origin;
	u64 count;

	if (!decode_lost(record, &count) || !decode_sample_id(record, layout, &origin))
		return false;
	origin.id = 0;
	if (thinner->seen)
		count = MAX(count * thinner->kept / thinner->seen, 1);
	encode_lost(&thinner->converted, thinner->main, PERF_RECORD_LOST, count, &origin);
	return replace(thinner, record);
}

bool thinner_keeps(struct thinner *thinner, struct record *record, const struct event **layout)
{
	const struct event *written_as = is_dense(thinner, record) ? &thinner->dense : *layout;
	bool dense = written_as == &thinner->dense;

	if (record_type(record) == PERF_RECORD_LOST) {
		*layout = thinner->main;
		return thin_loss(thinner, record, written_as);
	}
	if (record_type(record) != PERF_RECORD_SAMPLE)
		return !dense;
	if (!dense)
		return count_sample(thinner,
				    *layout != thinner->main || keeps_main(thinner, record));
	*layout = thinner->main;
	return count_sample(thinner, keeps_dense(thinner, record));
}
