/* The cursor's steps for text that holds one record a line. */
#pragma once

#include "base/cursor.h"

/*
 * Splits off the next line, without its end. False at the end, also for a line that is cut short.
 */
static inline bool cursor_line(struct cursor *text, struct cursor *line)
{
	const u8 *end = memchr(text->at, '\n', cursor_left(text));

	if (!end)
		return false;
	*line = cursor_over(text->at, (size_t)(end - text->at));
	if (cursor_left(line) && end[-1] == '\r')
		line->end--;
	text->at = end + 1;
	return true;
}

/* A hexadecimal number, with or without 0x, and the spaces that must follow it. */
static inline u64 cursor_hex_field(struct cursor *line)
{
	static const u8 value_plus_one[256] = {
		['0'] = 1,  2,	3,  4,	5,  6,	7, 8, 9, 10, //
		['A'] = 11, 12, 13, 14, 15, 16,		     //
		['a'] = 11, 12, 13, 14, 15, 16,
	};
	const u8 *at = line->at;
	u64 value = 0;

	if (cursor_left(line) > 2 && at[0] == '0' && at[1] == 'x')
		at += 2;
	const u8 *first = at;
	for (; at < line->end && value_plus_one[*at]; at++)
		value = value << 4 | (value_plus_one[*at] - 1U);
	if (at == first || at == line->end || *at != ' ') {
		cursor_fail(line);
		return 0;
	}
	while (at < line->end && *at == ' ')
		at++;
	line->at = at;
	return value;
}
