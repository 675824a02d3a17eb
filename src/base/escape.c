#include "base/escape.h"

unsigned utf8_length(const char *text)
{
	static const u32 least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
	const u8 *bytes = (const u8 *)text;

	if (bytes[0] < 0x80)
		return 1;
	if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
		return 0;
	unsigned length = 2u + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
	u32 code = bytes[0] & (0x7fu >> length);
	for (unsigned i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (bytes[i] & 0x3f);
	}
	bool surrogate = code >= 0xd800 && code <= 0xdfff;
	return code < least[length] || code > 0x10ffff || surrogate ? 0 : length;
}

/* The length of the first character if it can be shown: not C0, C1, U+FFFE or U+FFFF. Else 0. */
static unsigned printable_length(const char *text)
{
	const u8 *bytes = (const u8 *)text;

	if (bytes[0] < 0x80)
		return bytes[0] >= ' ' && bytes[0] != 0x7f;
	unsigned length = utf8_length(text);
	if (length == 2 && bytes[0] == 0xc2 && bytes[1] < 0xa0)
		return 0;
	if (length == 3 && bytes[0] == 0xef && bytes[1] == 0xbf && bytes[2] >= 0xbe)
		return 0;
	return length;
}

/* Appends up to the first character that is unprintable or in `special`, and returns its place. */
static const char *add_plain(struct buffer *out, const char *text, const char *special)
{
	const char *stop = text + strcspn(text, special), *at = text;

	for (unsigned length; at < stop && (length = printable_length(at));)
		at += length;
	buffer_add(out, text, (size_t)(at - text));
	return at;
}

static void add_byte_code(struct buffer *out, char byte)
{
	buffer_add_text(out, "\\x");
	buffer_add_hex(out, (u8)byte, 2, '0');
}

void escape_terminal(struct buffer *out, const char *text)
{
	while (*(text = add_plain(out, text, "")))
		add_byte_code(out, *text++);
}

void escape_terminal_from(struct buffer *out, size_t start)
{
	while (start < out->size && out->data[start] >= ' ' && (u8)out->data[start] < 0x7f)
		start++;
	if (likely(start == out->size))
		return;

	AUTO(buffer_deinit) struct buffer rest = {0};
	buffer_add(&rest, out->data + start, out->size - start);
	const char *text = buffer_text(&rest), *end = text + rest.size;

	out->size = start;
	out->failed |= rest.failed;
	while (!rest.failed && (text = add_plain(out, text, "")) < end)
		add_byte_code(out, *text++);
}

void escape_xml(struct buffer *out, const char *text)
{
	static const char special[] = "&<>\"'";
	static const char *const entities[] = {"&amp;", "&lt;", "&gt;", "&quot;", "&#39;"};

	for (; *(text = add_plain(out, text, special)); text++) {
		const char *found = strchr(special, *text);
		if (found)
			buffer_add_text(out, entities[found - special]);
		else
			add_byte_code(out, *text);
	}
}

void escape_json(struct buffer *out, const char *text)
{
	buffer_add_char(out, '"');
	while (*(text = add_plain(out, text, "\"\\<"))) {
		unsigned length = utf8_length(text);

		if (*text == '"' || *text == '\\') {
			buffer_add_char(out, '\\');
			buffer_add_char(out, *text);
		} else if (length == 1 || length == 2) {
			/* The last byte of a C1 control is its code. */
			buffer_add_text(out, "\\u");
			buffer_add_hex(out, (u8)text[length - 1], 4, '0');
		} else {
			buffer_add_text(out, "\\ufffd");
		}
		text += MAX(length, 1);
	}
	buffer_add_char(out, '"');
}
