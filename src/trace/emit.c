/* The fast path: from an enabled marker to an event in the thread's ring. */
#include <errno.h>
#include <sched.h>
#include <stdarg.h>

#include "trace/library.h"

#include <perch/trace.h>

#define ALWAYS_INLINE inline __attribute__((always_inline))

/* An event's values, when some of them are text or bytes. */
struct payload {
	u64 size;
	unsigned count;
	struct {
		u64 word;
		const u8 *data; /* NULL for a number */
	} values[TRACE_MAX_VALUES];
};

static u32 site_marker(const struct perch_site *site)
{
	return LOAD(site->gate, RELAXED) - perch_registry->gates;
}

static ALWAYS_INLINE struct writer *writer_with_room(u32 marker, u64 size)
{
	struct writer *writer = writer_take(perch_shapes[marker].channel);

	if (likely(writer && writer->epoch == LOAD(perch_registry->header.epoch, RELAXED) &&
		   perch_fork_page->own_memory && size <= writer->ring.room))
		return writer;
	return perch_writer_prepare(writer, marker, size);
}

static ALWAYS_INLINE void tally_add(struct trace_tally *tally, u64 size)
{
	STORE(tally->events, LOAD(tally->events, RELAXED) + 1, RELAXED);
	STORE(tally->bytes, LOAD(tally->bytes, RELAXED) + size, RELAXED);
}

/* Gives the address for the event's values. */
static ALWAYS_INLINE u64 *event_begin(struct writer *writer)
{
	return ring_begin(&writer->ring) + sizeof(struct trace_event) / sizeof(u64);
}

static ALWAYS_INLINE void event_finish(struct writer *writer, u32 marker, u64 size)
{
	struct trace_event *event = (struct trace_event *)writer->ring.next;
	u32 cpu = (u32)sched_getcpu() % TRACE_MAX_CPUS;

	STORE(event->label, trace_label(size, marker, cpu, writer->tid), RELAXED);
	STORE(event->time, event_clock_now(&writer->clock), RELAXED);
	ring_commit(&writer->ring, size);
	tally_add(&writer->ring.ring->by_marker[marker], size);
	tally_add(&writer->ring.ring->by_cpu[cpu], size);
	writer_release(writer);
}

static void payload_add_word(struct payload *payload, u64 word)
{
	payload->values[payload->count].word = word;
	payload->values[payload->count++].data = NULL;
	payload->size += sizeof word;
}

static void payload_add_bytes(struct payload *payload, const void *data, u64 size)
{
	u64 kept = data ? MIN(size, TRACE_MAX_VALUE_SIZE) : 0;

	payload_add_word(payload, kept | (kept < size ? TRACE_VALUE_CUT : 0));
	payload->values[payload->count - 1].data = data;
	payload->size += align_up(kept, sizeof(u64));
}

/* As in printf, a negative precision sets no limit. */
static void payload_add_text(struct payload *payload, const char *text, int precision)
{
	text = text ? text : "(null)";
	payload_add_bytes(payload, text,
			  strnlen(text, MIN((unsigned)precision, TRACE_MAX_VALUE_SIZE + 1u)));
}

/* Word by word, since a reader may be copying what this overwrites. */
static u64 *store_bytes(u64 *to, const u8 *from, size_t size)
{
	for (; size >= sizeof(u64); from += sizeof(u64), size -= sizeof(u64))
		STORE(*to++, load_u64(from), RELAXED);
	if (size) {
		u64 last = 0;

		for (size_t i = 0; i < size; i++)
			last |= (u64)from[i]
				<< 8 * (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? 7 - i : i);
		STORE(*to++, last, RELAXED);
	}
	return to;
}

static void payload_emit(const struct payload *payload, u32 marker)
{
	u64 size = sizeof(struct trace_event) + payload->size;
	struct writer *writer = writer_with_room(marker, size);

	if (!writer)
		return;
	u64 *to = event_begin(writer);
	for (unsigned i = 0; i < payload->count; i++) {
		STORE(*to++, payload->values[i].word, RELAXED);
		if (payload->values[i].data)
			to = store_bytes(to, payload->values[i].data, (u32)payload->values[i].word);
	}
	event_finish(writer, marker, size);
}

static NOINLINE void emit_with_data(u32 marker, const u64 *words)
{
	const struct shape *shape = &perch_shapes[marker];
	struct payload payload;

	payload.size = payload.count = 0;
	for (unsigned i = 0; i < shape->value_count; i++) {
		u64 word = *words++;

		if (shape->types[i] == VALUE_TEXT)
			payload_add_text(&payload, (const char *)(uintptr_t)word, AMOUNT_ABSENT);
		else if (shape->types[i] == VALUE_BYTES)
			payload_add_bytes(&payload, (const void *)(uintptr_t)word, *words++);
		else
			payload_add_word(&payload, word);
	}
	payload_emit(&payload, marker);
}

void perch_trace_emit(const struct perch_site *site, const uint64_t *words)
{
	u32 marker = site_marker(site);
	const struct shape *shape = &perch_shapes[marker];

	if (!shape->fixed_size) {
		emit_with_data(marker, words);
		return;
	}
	unsigned count = shape->value_count;
	u64 size = sizeof(struct trace_event) + count * sizeof(u64);
	struct writer *writer = writer_with_room(marker, size);

	if (unlikely(!writer))
		return;
	u64 *to = event_begin(writer);
	for (unsigned i = 0; i < count; i++)
		STORE(to[i], words[i], RELAXED);
	event_finish(writer, marker, size);
}

static u64 argument_word(enum argument type, va_list *arguments)
{
	/* NOLINTBEGIN(bugprone-branch-clone): the check does not look at the types in va_arg. */
	switch (type) {
	case ARGUMENT_INT:
		return va_arg(*arguments, int);
	case ARGUMENT_LONG:
		return va_arg(*arguments, long);
	case ARGUMENT_LONG_LONG:
		return va_arg(*arguments, long long);
	case ARGUMENT_DOUBLE:
		return perch_double_word_(va_arg(*arguments, double));
	case ARGUMENT_LONG_DOUBLE:
		return perch_double_word_(va_arg(*arguments, long double));
	case ARGUMENT_ERRNO:
		return errno;
	default:
		return perch_pointer_word_(va_arg(*arguments, void *));
	}
	/* NOLINTEND(bugprone-branch-clone) */
}

/* The format was parsed when the site was registered. It is passed for the compiler's checks. */
void perch_trace_printf(const struct perch_site *site, const char *format, ...)
{
	u32 marker = site_marker(site);
	const struct shape *shape = &perch_shapes[marker];
	struct payload payload;
	va_list arguments;
	u64 word = 0;

	payload.size = payload.count = 0;
	va_start(arguments, format);
	for (unsigned i = 0; i < shape->value_count; i++) {
		int precision =
			shape->precisions[i] == AMOUNT_STAR ? (int)word : shape->precisions[i];

		word = argument_word(shape->types[i], &arguments);
		if (shape->types[i] == ARGUMENT_TEXT)
			payload_add_text(&payload, (const char *)(uintptr_t)word, precision);
		else
			payload_add_word(&payload, word);
	}
	va_end(arguments);
	payload_emit(&payload, marker);
}
