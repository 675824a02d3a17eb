#include "output/script/address.h"

#include "base/escape.h"
#include "base/file.h"

#define MOST_TEXT (64 * MIB) /* past this they are all made anew */

void place_texts_deinit(struct place_texts *texts)
{
	for (size_t form = 0; form < PLACE_FORMS; form++)
		vec_deinit(&texts->spans[form]);
	buffer_deinit(&texts->text);
}

/* Such a frame has no address. */
static bool is_of_language(const struct place *place)
{
	return place->module && place->module->kind == MODULE_LANGUAGE;
}

/* Inlined calls too are placed by their distance from the start of the function that holds them. */
static void add_symbol(struct buffer *out, const struct place *place,
		       const struct function *function, bool with_offset, bool returned)
{
	const struct function *holder = place_function(place);

	escape_terminal(out, function->named ? function->name : "[unknown]");
	if (with_offset && function->named && place->module && !is_of_language(place)) {
		buffer_add_text(out, "+0x");
		buffer_add_hex(out, place->address + returned - holder->start, 0, ' ');
	}
}

void place_add_symbol(struct buffer *out, const struct place *place, bool with_offset)
{
	add_symbol(out, place, place_function(place), with_offset, false);
}

void place_add_module(struct buffer *out, const struct place *place)
{
	buffer_add_char(out, '(');
	escape_terminal(out, place->module ? place->module->path : "[unknown]");
	buffer_add_char(out, ')');
}

static void add_frame(struct place_texts *texts, const struct place *place,
		      const struct frame *frame, bool returned)
{
	struct buffer *out = &texts->text;
	bool inlined = frame->function->inlined;

	if (texts->fields & SHOW_SYM) {
		buffer_add_char(out, ' ');
		add_symbol(out, place, frame->function, texts->fields & SHOW_SYMOFF, returned);
	}
	if ((texts->fields & SHOW_DSO) && !inlined) {
		buffer_add_char(out, ' ');
		place_add_module(out, place);
	}
	if ((texts->fields & SHOW_SRCLINE) && frame->file) {
		buffer_add_text(out, "\n  ");
		escape_terminal(out,
				texts->full_source_path ? frame->file : path_base(frame->file));
		buffer_add_char(out, ':');
		buffer_add_decimal(out, frame->line, 0, ' ');
	}
	if (inlined)
		buffer_add_text(out, " (inlined)");
}

const struct text_span *place_texts_make(struct place_texts *texts, const struct place *place,
					 enum place_form form)
{
	if (texts->text.size > MOST_TEXT)
		place_texts_deinit(texts);

	__auto_type spans = &texts->spans[form];
	size_t start = texts->text.size;

	if (place->number >= spans->count && !vec_resize(spans, (size_t)place->number + 1))
		return NULL;
	if (form == AS_TAIL) {
		struct frame whole = *place->frames[0];

		whole.function = place_function(place);
		add_frame(texts, place, &whole, false);
	}
	for (u32 i = 0; form != AS_TAIL && i < place->frame_count; i++) {
		buffer_add_char(&texts->text, '\t');
		buffer_add_hex(&texts->text,
			       is_of_language(place) ? 0 : place->offset + (form == AS_RETURN), 16,
			       ' ');
		add_frame(texts, place, place->frames[i], form == AS_RETURN);
		buffer_add_char(&texts->text, '\n');
	}
	if (!buffer_room(&texts->text, COPIED_AT_ONCE) || texts->text.failed ||
	    texts->text.size >= UINT32_MAX)
		return NULL;
	spans->items[place->number] =
		(struct text_span){(u32)start + 1, (u32)(texts->text.size - start)};
	return &spans->items[place->number];
}
