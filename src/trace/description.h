/*
 * A marker's description, which the macros compose and both sides parse.
 *
 * It is the letter of its kind, "CHANNEL/NAME" and a space. Then comes a printf format, or for each
 * field the letter of its type, its name and a space: "mnet/receive ubytes speer ".
 */
#pragma once

#include "trace/rules.h"

enum marker_kind {
	MARKER_EVENT = 'm',
	MARKER_PRINTF = 'f',
	MARKER_BEGIN = 'b',
	MARKER_END = 'e',
};

enum value_type {
	VALUE_UNSIGNED = 'u',
	VALUE_SIGNED = 'i',
	VALUE_DOUBLE = 'd',
	VALUE_POINTER = 'p',
	VALUE_TEXT = 's',
	VALUE_BYTES = 'b',
};

struct description {
	char kind;
	struct slice name; /* with its channel */
	struct slice channel;
	struct slice body;
};

/* `text` is not empty. */
static inline struct description description_parse(struct slice text)
{
	struct description parts = {.kind = text.text[0], .body = {text.text + 1, text.length - 1}};
	struct slice name = parts.name = slice_split(&parts.body, ' ');

	parts.channel = slice_split(&name, '/');
	return parts;
}

/* The C type that a conversion takes from the arguments. Each is stored as one value. */
enum argument {
	ARGUMENT_NONE,
	ARGUMENT_INT,
	ARGUMENT_LONG,
	ARGUMENT_LONG_LONG,
	ARGUMENT_POINTER,
	ARGUMENT_DOUBLE,
	ARGUMENT_LONG_DOUBLE, /* stored as a double */
	ARGUMENT_TEXT,
	ARGUMENT_ERRNO, /* %m */
};

enum {
	AMOUNT_ABSENT = -1,
	AMOUNT_STAR = -2, /* given by an int argument, which is stored as a value too */
};

/* One "%-8.3lu" of a printf format, and the plain text before it. */
struct conversion {
	struct slice literal, flags, modifier;
	int width, precision;
	char letter;
	enum argument argument;
};

/* Takes the leading characters that are in `set` off `rest`. */
static inline struct slice slice_span(struct slice *rest, const char *set)
{
	struct slice run = {rest->text, 0};

	while (run.length < rest->length && run.text[run.length] &&
	       strchr(set, run.text[run.length]))
		run.length++;
	*rest = (struct slice){rest->text + run.length, rest->length - run.length};
	return run;
}

static inline int conversion_amount(struct slice *rest, int absent)
{
	if (slice_span(rest, "*").length)
		return AMOUNT_STAR;

	struct slice digits = slice_span(rest, "0123456789");
	int amount = 0;

	for (size_t i = 0; i < digits.length; i++)
		amount = MIN(amount * 10 + digits.text[i] - '0', TRACE_MAX_VALUE_SIZE + 1);
	return digits.length ? amount : absent;
}

/* False for a letter that printf does not know. */
static inline bool conversion_classify(struct conversion *conversion)
{
	struct slice modifier = conversion->modifier;
	char size = modifier.length ? modifier.text[0] : 'h';
	char letter = conversion->letter;

	if (!letter)
		return false;
	if (letter == '%')
		conversion->argument = ARGUMENT_NONE;
	else if (letter == 'm')
		conversion->argument = ARGUMENT_ERRNO;
	else if (letter == 's' && !modifier.length)
		conversion->argument = ARGUMENT_TEXT;
	else if (strchr("pnsS", letter))
		conversion->argument = ARGUMENT_POINTER;
	else if (strchr("aAeEfFgG", letter))
		conversion->argument = size == 'L' ? ARGUMENT_LONG_DOUBLE : ARGUMENT_DOUBLE;
	else if (!strchr("cdiouxX", letter))
		return false;
	else if (size == 'h' || letter == 'c')
		conversion->argument = ARGUMENT_INT;
	else if (modifier.length == 1 && strchr("lzt", size))
		conversion->argument = ARGUMENT_LONG;
	else
		conversion->argument = ARGUMENT_LONG_LONG;
	return true;
}

/*
 * Takes the next conversion off a format, and adds the values that it needs to `value_count`.
 * False, with the format unchanged, if none is left, it is not understood, or it does not fit.
 */
static inline bool conversion_next(struct slice *format, unsigned *value_count,
				   struct conversion *conversion)
{
	struct slice rest = *format;

	conversion->literal = slice_split(&rest, '%');
	conversion->flags = slice_span(&rest, "-+ #0'");
	conversion->width = conversion_amount(&rest, AMOUNT_ABSENT);
	conversion->precision =
		slice_span(&rest, ".").length ? conversion_amount(&rest, 0) : AMOUNT_ABSENT;
	conversion->modifier = slice_span(&rest, "hlLqjzt");
	conversion->letter = rest.length ? rest.text[0] : '\0';
	if (!conversion_classify(conversion))
		return false;

	unsigned count = *value_count + (conversion->width == AMOUNT_STAR) +
			 (conversion->precision == AMOUNT_STAR) +
			 (conversion->argument != ARGUMENT_NONE);
	if (count > TRACE_MAX_VALUES)
		return false;
	*value_count = count;
	*format = (struct slice){rest.text + 1, rest.length - 1};
	return true;
}
