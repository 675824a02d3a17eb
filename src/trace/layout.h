/*
 * The memory that a traced program shares with the tool. docs/marker-layout.md explains it.
 *
 * Programs carry their copy of the library for years, so a change that an older side would misread
 * needs a new TRACE_VERSION. Reserved bytes are zero, and may gain a meaning without one.
 *
 * Each field has one writer, the program or the tool, unless it says otherwise. Neither side ever
 * waits for the other, and neither takes an address or a length from here unchecked.
 */
#pragma once

#include "base/base.h"

#define TRACE_MAGIC UINT64_C(0x4b524d4843524550) /* "PERCHMRK" */
#define TRACE_VERSION 1
#define TRACE_MEMORY_NAME "perch-trace"
#define TRACE_FILE_SUFFIX ".markers"
#define TRACE_RULES_VARIABLE "PERCH_MARKERS"
/* "ADDRESS KEY GLOBS": the recorder that a program hands its memory to when it starts. */
#define TRACE_RECORDER_VARIABLE "PERCH_RECORDER"

enum {
	TRACE_MAX_CHANNELS = 256,
	TRACE_MAX_MARKERS = 4096,
	TRACE_MAX_RINGS = 8192,
	TRACE_MAX_VALUES = 12,	     /* in one event */
	TRACE_MAX_VALUE_SIZE = 4096, /* of text or bytes */
	TRACE_MAX_CPUS = 1024,	     /* higher numbers wrap around */
	TRACE_TENANTS = 128,
	TRACE_NAME_SIZE = 64,
	TRACE_RULES_SIZE = 4096,
	TRACE_TEXT_SIZE = 512 << 10,
	TRACE_ALIGNMENT = 64 << 10, /* of rings: the largest page size */

	TRACE_MIN_SUBBUF_SIZE = 4 << 10,
	TRACE_MAX_SUBBUF_SIZE = 64 << 20,
	TRACE_MIN_SUBBUF_COUNT = 2,
	TRACE_MAX_SUBBUF_COUNT = 1024,
	TRACE_DEFAULT_SUBBUF_SIZE = 128 << 10,
	TRACE_DEFAULT_SUBBUF_COUNT = 8,
	TRACE_RECORDING_SUBBUF_COUNT = 256, /* the default under a recorder, which may be held up */
};

/* The bytes of the memory's file that are held with open-file-description locks. */
enum trace_lock {
	TRACE_LOCK_PROGRAM,  /* until it exits or executes another program */
	TRACE_LOCK_CONTROL,  /* by a tool, while it changes settings */
	TRACE_LOCK_RECORDER, /* by the one tool that consumes events */
};

enum trace_state {
	TRACE_NONE,
	TRACE_CREATED,
	TRACE_ALLOCATED, /* from here on, sizes and the buffer path are fixed */
	TRACE_RUNNING,
	TRACE_STOPPED,
};

/* What a full ring does. */
enum trace_mode {
	TRACE_MODE_AUTO, /* discards while a recorder is attached, and otherwise overwrites */
	TRACE_MODE_DISCARD,
	TRACE_MODE_OVERWRITE,
};

/* Set by the tool. A zero stands for the default. */
struct trace_buffering {
	u32 subbuf_size, subbuf_count;
	u32 mode;
	u32 reserved;
};

/* Where the program, and each child that it forks, sends its memory. */
struct trace_recorder {
	u64 address; /* names an abstract socket; 0 when nobody records */
	u64 key;     /* shows the recorder that the sender was invited */
};

struct trace_header {
	u64 magic; /* stored last */
	u32 version;

	/* By the program. The counts only grow, and are stored after what they count. */
	i32 pid; /* in its own namespace */
	char name[16];
	u32 channel_count, marker_count, ring_count;
	u32 refused_markers; /* for which the tables had no room */
	i32 file_descriptor; /* of the buffer file, or -1 */
	i32 file_error;	     /* the errno value that last kept something out of that file */
	u64 reserved_by_program;

	/* By the tool; by the program only before it stores the magic. */
	u32 epoch; /* grows after every change to what follows, or to the rules */
	u32 trace; /* the number of the present trace, from 1 */
	u32 state;
	u32 switches; /* grows to make every writer start a new sub-buffer */
	u32 active_rules;
	u32 reserved_by_tool[3];
	struct trace_recorder recorder;
	struct trace_buffering defaults;
	u8 reserved[896];
	char buffer_path[3072];
};

struct trace_channel {
	char name[TRACE_NAME_SIZE];
	struct trace_buffering buffering;
};

struct trace_marker {
	u32 text_offset, text_length; /* of its description: see description.h */
	u64 unplaced; /* events dropped for want of a ring. The tool zeroes it for a new trace */
};

/* A number of events, and their size with headers. */
struct trace_tally {
	u64 events, bytes;
};

/* Says where a ring is, and how far it has been consumed. */
struct trace_slot {
	u32 trace; /* stored last; the slot is in use if this is the present trace */
	u16 channel;
	u16 in_file; /* the offset is one in the buffer file */
	u32 subbuf_size, subbuf_count;
	u64 offset;
	u64 reserved;

	/* By the recorder. */
	u64 reading; /* the sub-buffer that a discarding writer must not reuse yet */
	struct trace_tally passed;
	u64 skipped; /* of the passed events, those that it never saw */
};

/* The start of the shared memory, and of a buffer file. */
struct trace_registry {
	struct trace_header header;
	char rules[2][TRACE_RULES_SIZE]; /* see rules.h. The tool fills the idle one, then swaps */
	char gates[TRACE_MAX_MARKERS];	 /* by both sides: see trace_refresh_gate() */
	struct trace_channel channels[TRACE_MAX_CHANNELS];
	struct trace_marker markers[TRACE_MAX_MARKERS];
	struct trace_slot slots[TRACE_MAX_RINGS];
	char text[TRACE_TEXT_SIZE];
};

#define TRACE_RINGS_START align_up(sizeof(struct trace_registry), TRACE_ALIGNMENT)

/* One of the threads that have had a ring in turn. */
struct trace_tenant {
	struct trace_tally before; /* what the ring had taken when it moved in */
	char name[16];
	u32 tid;
	u32 reserved;
};

/* A marker's share of a ring. The rest of its size follows from its description. */
struct trace_usage {
	u64 events;
	u64 data_bytes; /* of its text and bytes values, with their padding */
};

/* The head of a ring, which its sub-buffers follow. Only the ring's one writer stores to it. */
struct trace_ring {
	u64 sequence; /* of the sub-buffer being filled, from 1 */
	u64 dropped;
	u64 tenant_count;
	u64 migrations; /* twice their number; odd while the next two and `by_cpu` change */
	u64 cpu;
	struct trace_tally before_cpu; /* what came later is on `cpu`, and not yet in `by_cpu` */
	u8 reserved[3016];
	struct trace_tenant tenants[TRACE_TENANTS]; /* the latest ones, circularly */
	struct trace_tally by_cpu[TRACE_MAX_CPUS];
	struct trace_usage by_marker[TRACE_MAX_MARKERS];
};

/* The head of a sub-buffer, which its events follow. */
struct trace_subbuf {
	u64 sequence; /* 0 while it is being reused */
	u64 commit;   /* events << 32 | bytes | TRACE_WRITING. One store publishes an event */
	struct trace_tally before;
	u64 dropped_before;
	u64 reserved;
};

#define TRACE_WRITING UINT64_C(1)

/*
 * The head of an event, which one word for each value follows. That of text or bytes holds their
 * size and TRACE_VALUE_CUT, and is followed by them, padded to a whole word.
 */
struct trace_event {
	u64 time;  /* CLOCK_MONOTONIC */
	u64 label; /* from the top: 16 bits of size, 16 of marker, 10 of CPU, 22 of thread id */
};

#define TRACE_VALUE_CUT (UINT64_C(1) << 32)

_Static_assert(sizeof(struct trace_header) == 4096 && offsetof(struct trace_header, epoch) == 64 &&
		       sizeof(struct trace_registry) == 1150976 &&
		       sizeof(struct trace_slot) == 64 && sizeof(struct trace_ring) == 90112 &&
		       sizeof(struct trace_subbuf) == 48,
	       "the layout is fixed by its version");

#define LOAD(place, order) __atomic_load_n(&(place), __ATOMIC_##order)
#define STORE(place, value, order) __atomic_store_n(&(place), value, __ATOMIC_##order)

static inline u64 trace_label(u64 size, u64 marker, u64 cpu, u64 tid)
{
	return size << 48 | marker << 32 | cpu << 22 | tid;
}

static inline u32 trace_label_size(u64 label)
{
	return label >> 48;
}

static inline u32 trace_label_marker(u64 label)
{
	return (u16)(label >> 32);
}

static inline u32 trace_label_cpu(u64 label)
{
	return (u32)label >> 22;
}

static inline u32 trace_label_tid(u64 label)
{
	return label & ((1 << 22) - 1);
}

static inline struct trace_tally trace_commit_tally(u64 commit)
{
	return (struct trace_tally){commit >> 32, (u32)(commit & ~UINT64_C(7))};
}

static inline struct trace_tally trace_tally_sum(struct trace_tally a, struct trace_tally b)
{
	return (struct trace_tally){a.events + b.events, a.bytes + b.bytes};
}

static inline void trace_tally_store(struct trace_tally *to, struct trace_tally tally)
{
	STORE(to->events, tally.events, RELAXED);
	STORE(to->bytes, tally.bytes, RELAXED);
}

/* What `later` has more than `earlier`, if anything. */
static inline struct trace_tally trace_tally_since(struct trace_tally later,
						   struct trace_tally earlier)
{
	return (struct trace_tally){later.events - MIN(later.events, earlier.events),
				    later.bytes - MIN(later.bytes, earlier.bytes)};
}

static inline bool trace_subbuf_size_valid(u64 size)
{
	return size >= TRACE_MIN_SUBBUF_SIZE && size <= TRACE_MAX_SUBBUF_SIZE &&
	       !(size & (size - 1));
}

static inline bool trace_subbuf_count_valid(u64 count)
{
	return count >= TRACE_MIN_SUBBUF_COUNT && count <= TRACE_MAX_SUBBUF_COUNT;
}

static inline u64 trace_ring_size(u32 subbuf_size, u32 subbuf_count)
{
	return sizeof(struct trace_ring) + (u64)subbuf_size * subbuf_count;
}

/* From the start of the ring. */
static inline u64 trace_subbuf_offset(u32 subbuf_size, u32 subbuf_count, u64 sequence)
{
	return sizeof(struct trace_ring) + (sequence - 1) % subbuf_count * subbuf_size;
}

/* A channel's settings with the defaults filled in, valid whatever the memory holds. */
static inline struct trace_buffering trace_buffering_of(const struct trace_registry *registry,
							u32 channel)
{
	const struct trace_buffering *layers[] = {&registry->header.defaults,
						  &registry->channels[channel].buffering};
	bool recorded = LOAD(registry->header.recorder.address, RELAXED);
	struct trace_buffering result = {
		.subbuf_size = TRACE_DEFAULT_SUBBUF_SIZE,
		.subbuf_count =
			recorded ? TRACE_RECORDING_SUBBUF_COUNT : TRACE_DEFAULT_SUBBUF_COUNT,
		.mode = recorded ? TRACE_MODE_DISCARD : TRACE_MODE_OVERWRITE,
	};

	for (size_t i = 0; i < ARRAY_SIZE(layers); i++) {
		u32 size = LOAD(layers[i]->subbuf_size, RELAXED);
		u32 count = LOAD(layers[i]->subbuf_count, RELAXED);
		u32 mode = LOAD(layers[i]->mode, RELAXED);

		if (trace_subbuf_size_valid(size))
			result.subbuf_size = size;
		if (trace_subbuf_count_valid(count))
			result.subbuf_count = count;
		if (mode == TRACE_MODE_DISCARD || mode == TRACE_MODE_OVERWRITE)
			result.mode = mode;
	}
	return result;
}
