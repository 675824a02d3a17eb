#include "tracepoint/print_format.h"

#include <ctype.h>
#include <inttypes.h>

#include "tracepoint/print_pointer.h"

/* The kernel's own formats stay far below these. */
#define MOST_BYTES (64 * KIB)
#define MOST_CONVERSIONS 256
#define MOST_PRINTED MIB
#define MOST_WIDTH 999

enum directive_kind {
	DIRECTIVE_END,
	DIRECTIVE_INTEGER,
	DIRECTIVE_FLOAT,
	DIRECTIVE_CHARACTER,
	DIRECTIVE_TEXT,
	DIRECTIVE_POINTER,
	DIRECTIVE_FUNCTION,   /* %ps */
	DIRECTIVE_POINTED_TO, /* %pI4 and others */
	DIRECTIVE_DUMP,	      /* %*ph */
	DIRECTIVE_MASK,	      /* %*pb */
};

/* Some literal text, then a conversion. */
struct directive {
	struct bytes literal;
	enum directive_kind kind;
	char letter, extension[7];
	struct integer_type type;  /* that the conversion names */
	const char *printf_format; /* of a number; NULL where the quick way will do */
	int width;		   /* negative to pad on the right */
	/* The most characters of a text, or the size of a dump or a mask. May be NULL. */
	const struct expression *limit;
	struct expression argument;
};

struct print_format {
	const struct directive *directives; /* the last is DIRECTIVE_END */
};

/* A width or a precision that is not a number. */
enum {
	AMOUNT_NONE = -1,
	AMOUNT_STAR = -2
};

static int take_amount(const char **at)
{
	int amount = AMOUNT_NONE;

	if (**at == '*' && ++*at)
		return AMOUNT_STAR;
	for (; isdigit((u8) * *at) && amount <= MOST_WIDTH; ++*at)
		amount = MAX(amount, 0) * 10 + (**at - '0');
	return amount;
}

static u8 take_integer_size(const char **at, u8 long_size)
{
	unsigned longs = 0, shorts = 0;

	for (; **at && strchr("hlLzZjt", **at); ++*at) {
		shorts += **at == 'h';
		longs += **at == 'L' || **at == 'j' ? 2 : **at != 'h';
	}
	return longs > 1 ? 8 : longs ? long_size : 4 >> MIN(shorts, 2);
}

/* DIRECTIVE_END for what is not known. All letters and digits after a %p belong to it. */
static enum directive_kind take_letters(const char **at, struct directive *directive)
{
	char letter = directive->letter = **at, *extension = directive->extension;

	if (!letter)
		return DIRECTIVE_END;
	++*at;
	if (strchr("diuxXo", letter))
		return DIRECTIVE_INTEGER;
	if (strchr("eEfFgGaA", letter))
		return DIRECTIVE_FLOAT;
	if (letter != 'p')
		return letter == 's'   ? DIRECTIVE_TEXT
		       : letter == 'c' ? DIRECTIVE_CHARACTER
				       : DIRECTIVE_END;
	for (size_t i = 0; isalnum((u8) * *at); ++*at)
		if (i + 1 < sizeof directive->extension)
			extension[i++] = **at;
	if (!*extension || strchr("Kx", *extension))
		return DIRECTIVE_POINTER;
	if (strchr("sSfFB", *extension))
		return DIRECTIVE_FUNCTION;
	return *extension == 'b'   ? DIRECTIVE_MASK
	       : *extension == 'h' ? DIRECTIVE_DUMP
				   : DIRECTIVE_POINTED_TO;
}

/* An event is one line, so the tabs and newlines of some formats become spaces. */
static void take_literal(const char **at, struct buffer *out)
{
	const char *text = *at;

	for (; *text && (text[0] != '%' || text[1] == '%'); text += 1 + (*text == '%'))
		if (*text != '\n' || text[1])
			buffer_add_char(out, isspace((u8)*text) ? ' ' : *text);
	*at = text;
}

/* Reads what follows a '%', and its arguments. */
static struct error *take_conversion(const char **at, struct expression_parser *arguments,
				     struct directive *directive)
{
	const char *style = *at;
	size_t flags = strspn(style, "-+ #0");

	*at += flags;
	int width = take_amount(at), limit = **at == '.' && ++*at ? take_amount(at) : AMOUNT_NONE;
	int style_length = (int)(*at - style);
	directive->type.size = take_integer_size(at, arguments->long_size);

	enum directive_kind kind = directive->kind = take_letters(at, directive);
	bool is_integer = kind == DIRECTIVE_INTEGER,
	     is_number = is_integer || kind == DIRECTIVE_FLOAT;
	directive->type.is_signed = directive->letter == 'd' || directive->letter == 'i';
	if (kind >= DIRECTIVE_DUMP) {
		limit = width == AMOUNT_NONE ? 1 : width;
		width = 0;
	}
	/* A number from the sample may shorten a text or size a mask, but never pad anything. */
	arguments->malformed |= kind == DIRECTIVE_END || MAX(width, limit) > MOST_WIDTH ||
				width == AMOUNT_STAR || (is_number && limit == AMOUNT_STAR);
	directive->width = MAX(width, 0) * (memchr(style, '-', flags) ? -1 : 1);

	if (is_number && (style_length || !strchr("diux", directive->letter))) {
		TRY_ALLOC(directive->printf_format =
				  arena_printf(arguments->arena, "%%%.*s%s%c", style_length, style,
					       is_integer ? "ll" : "", directive->letter));
	} else if (!is_number && limit != AMOUNT_NONE) {
		struct expression amount = {EXPRESSION_CONSTANT, .constant = (u64)limit};

		if (limit == AMOUNT_STAR)
			amount = expression_parse_next(arguments);
		TRY_ALLOC(directive->limit = arena_copy(arguments->arena, &amount, sizeof amount));
	}
	directive->argument = expression_parse_next(arguments);
	if (directive->argument.kind == EXPRESSION_UNKNOWN) {
		directive->kind = DIRECTIVE_TEXT;
		directive->argument = (struct expression){EXPRESSION_STRING, .string = "?"};
	}
	arguments->malformed |= (directive->kind == DIRECTIVE_FLOAT) !=
				(directive->argument.kind == EXPRESSION_FLOAT);
	return NULL;
}

struct error *print_format_compile(const struct tracepoint *tracepoint, u8 long_size,
				   struct arena *arena, const struct print_format **result)
{
	struct expression_parser arguments = {tracepoint, long_size, arena,
					      tracepoint->print_format};
	AUTO_VEC VEC(struct directive) directives = {0};

	*result = NULL;
	if (strlen(tracepoint->text) > MOST_BYTES)
		return NULL;

	struct expression text = expression_parse(&arguments);
	arguments.malformed |= text.kind != EXPRESSION_STRING;
	for (const char *at = text.string; !arguments.malformed;) {
		struct directive directive = {.kind = DIRECTIVE_END};
		AUTO(buffer_deinit) struct buffer literal = {0};

		take_literal(&at, &literal);
		directive.literal.size = literal.size;
		TRY_ALLOC(directive.literal.data =
				  (u8 *)arena_strdup(arena, buffer_text(&literal)));
		TRY(buffer_check(&literal));
		if (*at++)
			TRY(take_conversion(&at, &arguments, &directive));
		TRY_ALLOC(vec_push(&directives, directive));
		arguments.malformed |= directives.count > MOST_CONVERSIONS;
		if (directive.kind == DIRECTIVE_END)
			break;
	}
	TRY_ALLOC(!arguments.out_of_memory);
	if (arguments.malformed || arguments.at[strspn(arguments.at, " \t\n")])
		return NULL;

	struct print_format format = {
		arena_copy(arena, directives.items, directives.count * sizeof *directives.items)};
	TRY_ALLOC(format.directives && (*result = arena_copy(arena, &format, sizeof format)));
	return NULL;
}

/* The formats were put together above, each from one checked conversion. */
#pragma GCC diagnostic ignored "-Wformat-nonliteral"

static void print_integer(const struct directive *directive, u64 value, struct buffer *out)
{
	value = integer_fit(directive->type, value);
	if (directive->printf_format) {
		buffer_printf(out, directive->printf_format, (unsigned long long)value);
	} else if (directive->letter == 'x') {
		buffer_add_hex(out, value, 0, ' ');
	} else if (directive->type.is_signed && (i64)value < 0) {
		buffer_add_char(out, '-');
		buffer_add_decimal(out, -value, 0, ' ');
	} else {
		buffer_add_decimal(out, value, 0, ' ');
	}
}

static void print_function(char style, u64 address, struct function_namer namer, struct buffer *out)
{
	u64 start = address;
	const char *name = namer.name(namer.context, address, &start);

	if (!name)
		buffer_printf(out, "0x%" PRIx64, address);
	else if (isupper(style))
		buffer_printf(out, "%s+0x%" PRIx64, name, address - start);
	else
		buffer_add_text(out, name);
}

/* Any conversion but that of a number, without its padding. */
static void print_text(const struct directive *directive, struct evaluation *evaluation,
		       struct function_namer namer, struct buffer *out)
{
	const struct expression *argument = &directive->argument;
	u64 limit = directive->limit ? expression_number(directive->limit, evaluation) : UINT64_MAX;
	size_t start = out->size;

	switch (directive->kind) {
	case DIRECTIVE_CHARACTER:
		buffer_add_char(out, (char)expression_number(argument, evaluation) ?: ' ');
		break;
	case DIRECTIVE_TEXT:
		expression_print(argument, evaluation, out);
		out->size = start + MIN(out->size - start, limit);
		break;
	case DIRECTIVE_POINTER:
		buffer_printf(out, "%p",
			      (void *)(uintptr_t)expression_number(argument, evaluation));
		break;
	case DIRECTIVE_FUNCTION:
		print_function(*directive->extension, expression_number(argument, evaluation),
			       namer, out);
		break;
	case DIRECTIVE_MASK:
		expression_print_mask(argument, evaluation, limit, directive->extension[1] == 'l',
				      out);
		break;
	default: {
		struct bytes bytes = expression_bytes(argument, evaluation);

		bytes.size = MIN(bytes.size, limit);
		evaluation->failed =
			evaluation->failed ||
			!print_pointed_to(out, directive->extension, bytes, argument->field->swap);
	}
	}
}

void print_format_run(const struct print_format *format, struct evaluation *evaluation,
		      struct function_namer namer, struct buffer *out)
{
	size_t most = out->size + MOST_PRINTED;

	for (const struct directive *directive = format->directives;; directive++) {
		const struct expression *argument = &directive->argument;

		buffer_add(out, directive->literal.data, directive->literal.size);
		evaluation->failed |= out->size > most;
		if (directive->kind == DIRECTIVE_END || evaluation->failed)
			return;
		if (directive->kind == DIRECTIVE_INTEGER) {
			print_integer(directive, expression_number(argument, evaluation), out);
		} else if (directive->kind == DIRECTIVE_FLOAT) {
			buffer_printf(out, directive->printf_format,
				      field_float(argument->field, evaluation->raw));
		} else {
			size_t start = out->size;

			print_text(directive, evaluation, namer, out);
			buffer_pad_since(out, start, directive->width);
		}
	}
}
