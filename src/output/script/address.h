/* How perf script shows an address. Each distinct one is formatted once, and then copied. */
#pragma once

#include "analyze/scan/resolver.h"
#include "output/script/fields.h"

/* The fields that bear on the text. */
#define PLACE_FIELDS (SHOW_SYM | SHOW_SYMOFF | SHOW_DSO | SHOW_SRCLINE)

enum place_form {
	AS_TAIL,    /* what follows the address of a sample without a callchain */
	AS_ADDRESS, /* whole lines of a callchain */
	AS_RETURN,  /* the same, for a return address */
	PLACE_FORMS
};

struct text_span {
	u32 start; /* plus one; 0 until it is made */
	u32 length;
};

#define COPIED_AT_ONCE 64 /* which is quicker than a call. Both buffers have that much to spare */

/*
 * One thread's texts for one choice of fields. Set the first two members and leave the rest zero.
 */
struct place_texts {
	u32 fields;
	bool full_source_path;
	VEC(struct text_span) spans[PLACE_FORMS]; /* by place number */
	struct buffer text;
};

void place_texts_deinit(struct place_texts *texts);

/* NULL without memory. */
const struct text_span *place_texts_make(struct place_texts *texts, const struct place *place,
					 enum place_form form);

/* `number` is the place's, so one that has its text need not be looked at. */
static inline void place_add_numbered(struct buffer *out, struct place_texts *texts,
				      const struct place *place, u32 number, enum place_form form)
{
	const struct text_span *span =
		likely(number < texts->spans[form].count && texts->spans[form].items[number].start)
			? &texts->spans[form].items[number]
			: place_texts_make(texts, place, form);
	char *room = span ? buffer_room(out, span->length + COPIED_AT_ONCE) : NULL;

	if (unlikely(!room)) {
		out->failed = true;
		return;
	}

	const char *text = texts->text.data + span->start - 1;
	size_t length = span->length;
	for (size_t at = 0; at < length; at += COPIED_AT_ONCE)
		memcpy(room + at, text + at, COPIED_AT_ONCE);
	out->size += length;
}

static inline void place_add(struct buffer *out, struct place_texts *texts,
			     const struct place *place, enum place_form form)
{
	place_add_numbered(out, texts, place, place->number, form);
}

/* "name+0x12", and "(path)". */
void place_add_symbol(struct buffer *out, const struct place *place, bool with_offset);
void place_add_module(struct buffer *out, const struct place *place);
