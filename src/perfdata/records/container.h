/* The layout of the container around the records, and the limits on what is accepted. */
#pragma once

#include "perfdata/records/record.h"

#define MAGIC "PERFILE2"
#define MAGIC_SWAPPED "2ELIFREP"
#define MAGIC_OLD "PERFFILE"
#define MAGIC_SIZE 8

struct extent {
	u64 offset, size;
};

/* A stream has the first two fields alone. */
struct file_header {
	char magic[MAGIC_SIZE];
	u64 size;
	u64 attr_entry_size; /* an attr, and the extent of its ids */
	struct extent attrs, data, unused;
	u64 features[FEATURE_LIMIT / 64];
};

#define STREAM_HEADER_SIZE offsetof(struct file_header, attr_entry_size)

static inline bool is_magic(const void *bytes)
{
	return memcmp(bytes, MAGIC, MAGIC_SIZE) == 0 ||
	       memcmp(bytes, MAGIC_SWAPPED, MAGIC_SIZE) == 0 ||
	       memcmp(bytes, MAGIC_OLD, MAGIC_SIZE) == 0;
}

/* The names of the files in a directory form. A part's name ends in its number. */
struct folder_names {
	const char *head, *part_prefix;
};

static inline struct folder_names folder_names(enum form form)
{
	return form == FORM_MULTI ? (struct folder_names){"perf.header", "perf.data."}
				  : (struct folder_names){"data", "data."};
}

/* False for a name that is not one of that form's parts. */
static inline bool part_number(enum form form, const char *name, u32 *number)
{
	const char *prefix = folder_names(form).part_prefix;

	if (!starts_with(name, prefix))
		return false;

	const char *digits = name + strlen(prefix);
	size_t count = strspn(digits, "0123456789");
	*number = (u32)strtoul(digits, NULL, 10);
	return count > 0 && count < 10 && !digits[count];
}

/*
 * perch starts each frame of COMPRESSED records with a skippable zstd frame. It pads the record to
 * whole words, and promises that the one frame after it holds whole records, so it can be expanded
 * alone. With the tag of a long frame, that goes on in the next COMPRESSED records, which have no
 * mark.
 */
struct frame_mark {
	u32 skippable; /* FRAME_MARK_SKIPPABLE */
	u32 size;      /* of the tag and the padding */
	u32 tag;       /* FRAME_MARK_TAG */
};

#define FRAME_MARK_SKIPPABLE 0x184d2a5c
#define FRAME_MARK_TAG 0x31464350      /* "PCF1": the last byte is the version */
#define LONG_FRAME_MARK_TAG 0x314c4350 /* "PCL1" */
#define FRAME_MAX_CONTENT (512 * KIB)

/* docs/formats.md lists these. */
#define MAX_EVENTS 65536
#define MAX_IDS (4 * MIB)
#define MAX_ATTR_SIZE 4096
#define MAX_PARTS 4000
#define MAX_FEATURE_BYTES (128 * MIB) /* of all together */
#define MAX_PAYLOAD (128 * MIB)	      /* that follows an AUXTRACE or TRACING_DATA record */
#define MAX_ATTACHMENTS MIB
#define MAX_ATTACHMENT_BYTES (16 * GIB) /* of all together */
#define MAX_EXPANSION 4096		/* times the compressed size, beyond FREE_EXPANSION */
#define FREE_EXPANSION (64 * MIB)

static inline u32 stored_type(const u8 *record, bool swap)
{
	return swap ? __builtin_bswap32(load_u32(record)) : load_u32(record);
}

static inline size_t stored_size(const u8 *record, bool swap)
{
	u16 size = load_u16(record + offsetof(struct perf_event_header, size));

	return swap ? __builtin_bswap16(size) : size;
}

static inline bool is_compressed(u32 type)
{
	return type == RECORD_COMPRESSED || type == RECORD_COMPRESSED2;
}

/*
 * How many bytes the record takes, with the payload that follows some types. If that is more than
 * `available`, it is a lower bound. Less than RECORD_HEADER_SIZE means damage.
 */
static inline u64 stored_extent(const u8 *record, size_t available, bool swap)
{
	if (available < RECORD_HEADER_SIZE)
		return RECORD_HEADER_SIZE;

	size_t size = stored_size(record, swap);
	u32 type = stored_type(record, swap);
	if (likely(type != RECORD_AUXTRACE && type != RECORD_TRACING_DATA) || size > available ||
	    size < RECORD_HEADER_SIZE)
		return size;

	struct cursor body = cursor_over(record + RECORD_HEADER_SIZE, size - RECORD_HEADER_SIZE);
	body.swap = swap;
	u64 payload = type == RECORD_AUXTRACE ? cursor_u64(&body) : cursor_u32(&body);
	return size + MIN(payload, UINT32_MAX);
}
