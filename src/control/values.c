#include "control/values.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

void value_add_text(struct buffer *out, struct cursor *values)
{
	struct data_value text = value_take_data(values);

	buffer_add(out, text.kept.data, text.kept.size);
	if (text.cut)
		buffer_add_text(out, "...");
}

static double double_from(u64 word)
{
	double value;

	memcpy(&value, &word, sizeof value);
	return value;
}

/* Most doubles that people trace have few decimals, and those need no printf. */
static bool add_short_double(struct buffer *out, double value)
{
	double size = fabs(value), millionths = round(size * 1e6);

	if (!(size < 1e9) || millionths / 1e6 != size)
		return false;
	u64 fraction = (u64)millionths % 1000000;
	unsigned digits = 6;

	if (signbit(value))
		buffer_add_char(out, '-');
	buffer_add_decimal(out, (u64)millionths / 1000000, 0, ' ');
	if (!fraction)
		return true;
	for (; fraction % 10 == 0; fraction /= 10)
		digits--;
	buffer_add_char(out, '.');
	buffer_add_decimal(out, fraction, digits, '0');
	return true;
}

void value_add_double(struct buffer *out, u64 word)
{
	double value = double_from(word);
	char text[32];

	if (add_short_double(out, value))
		return;
	for (int digits = 15; digits <= 17; digits++) {
		snprintf(text, sizeof text, "%.*g", digits, value);
		if (strtod(text, NULL) == value)
			break;
	}
	buffer_add_text(out, text);
}

/* Cuts an integer to the type that its conversion names, as printf does. */
static u64 narrow(const struct conversion *conversion, u64 word, bool is_signed)
{
	if (conversion->argument != ARGUMENT_INT)
		return word;
	if (conversion->modifier.length == 2)
		return is_signed ? (u64)(i8)word : (u8)word;
	if (conversion->modifier.length == 1)
		return is_signed ? (u64)(i16)word : (u16)word;
	return is_signed ? (u64)(i32)word : (u32)word;
}

/*
 * The program's format never reaches printf. This builds one of our own from the checked parts,
 * with the width and precision as arguments: a negative precision counts as none.
 */
static void rebuild_format(const struct conversion *conversion, const char *modifier, char *format)
{
	*format++ = '%';
	for (const char *flag = "-+ #0"; *flag; flag++)
		if (memchr(conversion->flags.text, *flag, conversion->flags.length))
			*format++ = *flag;
	format = stpcpy(stpcpy(format, "*.*"), modifier);
	*format++ = conversion->letter;
	*format = '\0';
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
static void add_number(struct buffer *out, const struct conversion *conversion, int width, u64 word)
{
	char format[16];
	char letter = conversion->letter;
	bool is_signed = letter == 'd' || letter == 'i';

	if (!is_signed && !strchr("ouxX", letter)) {
		rebuild_format(conversion, "", format);
		buffer_printf(out, format, width, conversion->precision, double_from(word));
		return;
	}
	word = narrow(conversion, word, is_signed);
	if (!width && !conversion->flags.length && conversion->precision < 0 &&
	    (letter == 'u' || (is_signed && (i64)word >= 0))) {
		buffer_add_decimal(out, word, 0, ' ');
		return;
	}
	rebuild_format(conversion, "ll", format);
	buffer_printf(out, format, width, conversion->precision, (unsigned long long)word);
}
#pragma GCC diagnostic pop

static int take_amount(int amount, struct cursor *values)
{
	if (amount != AMOUNT_STAR)
		return amount;
	int given = (int)cursor_u64(values);
	return MAX(MIN(given, TRACE_MAX_VALUE_SIZE), -TRACE_MAX_VALUE_SIZE);
}

static void add_conversion(struct buffer *out, struct conversion conversion, struct cursor *values)
{
	int width = conversion.width == AMOUNT_ABSENT ? 0 : take_amount(conversion.width, values);
	size_t start = out->size;

	if (memchr(conversion.flags.text, '-', conversion.flags.length))
		width = -abs(width);
	conversion.precision = take_amount(conversion.precision, values);
	if (conversion.argument == ARGUMENT_NONE) {
		buffer_add_char(out, '%');
		return;
	}
	if (conversion.argument == ARGUMENT_TEXT) {
		value_add_text(out, values);
		buffer_pad_since(out, start, width);
		return;
	}
	u64 word = cursor_u64(values);
	if (conversion.letter == 'n')
		return;
	if (conversion.argument == ARGUMENT_ERRNO)
		buffer_add_text(out, strerror((int)word));
	else if (conversion.argument == ARGUMENT_POINTER && !word)
		buffer_add_text(out, "(nil)");
	else if (conversion.argument == ARGUMENT_POINTER)
		buffer_printf(out, "0x%" PRIx64, word);
	else if (conversion.letter == 'c')
		buffer_add_char(out, (char)word);
	else
		add_number(out, &conversion, width, word);
	buffer_pad_since(out, start, width);
}

void value_add_message(struct buffer *out, struct slice format, struct cursor *values)
{
	size_t start = out->size;
	struct conversion conversion;
	unsigned count = 0;

	format.length = MIN(format.length, MESSAGE_MAX_SIZE);
	while (conversion_next(&format, &count, &conversion)) {
		buffer_add(out, conversion.literal.text, conversion.literal.length);
		add_conversion(out, conversion, values);
	}
	buffer_add(out, format.text, format.length);
	out->size = MIN(out->size, start + MESSAGE_MAX_SIZE);
	/* Readers end each event's line themselves. */
	if (out->size > start && out->data[out->size - 1] == '\n')
		out->size--;
}
