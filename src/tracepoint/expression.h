/*
 * An argument of a tracepoint's print format: a C expression over the fields of a sample.
 *
 * libtraceevent reads these too, but not as C does: it takes a - b - c for a - (b - c), a & (b | c)
 * for (a & b) | c, and all numbers for unsigned.
 */
#pragma once

#include "tracepoint/tracing.h"

struct integer_type {
	u8 size;
	bool is_signed;
};

enum expression_kind {
	EXPRESSION_UNKNOWN, /* it needs a value that only the kernel has */
	EXPRESSION_CONSTANT,
	EXPRESSION_STRING,

	/* Of `field`. */
	EXPRESSION_SCALAR,
	EXPRESSION_FLOAT,
	EXPRESSION_ARRAY,
	EXPRESSION_LENGTH,
	EXPRESSION_BITMASK,
	EXPRESSION_CPUMASK,

	/* Of `operands`. */
	EXPRESSION_CAST,
	EXPRESSION_BINARY,
	EXPRESSION_CHOICE, /* a ? b : c */
	EXPRESSION_ITEM,   /* a[b] */

	/* The kernel's helpers, which make text: of a number, a separator and `rows`, */
	EXPRESSION_FLAGS,
	EXPRESSION_SYMBOLIC,
	/* or of an array, a count and an item's size. */
	EXPRESSION_HEX_SPACED,	 /* "01 ff" */
	EXPRESSION_HEX_PACKED,	 /* "01ff" */
	EXPRESSION_HEX_LIST,	 /* "{0x1,0xff}" */
	EXPRESSION_DECIMAL_LIST, /* "1 255" */
};

/* clang-format off */
enum binary_operator {
	OPERATOR_TIMES, OPERATOR_DIVIDE, OPERATOR_REMAINDER, OPERATOR_PLUS, OPERATOR_MINUS,
	OPERATOR_BIT_AND, OPERATOR_BIT_XOR, OPERATOR_BIT_OR,
	OPERATOR_SHIFT_LEFT, OPERATOR_SHIFT_RIGHT,
	/* These give 0 or 1. */
	OPERATOR_LESS, OPERATOR_AT_MOST, OPERATOR_GREATER, OPERATOR_AT_LEAST,
	OPERATOR_EQUAL, OPERATOR_UNEQUAL, OPERATOR_AND, OPERATOR_OR,
};
/* clang-format on */

struct named_value {
	u64 value;
	const char *name;
};

struct expression {
	enum expression_kind kind;
	enum binary_operator operation;
	struct integer_type type; /* of a number, or of an array's items */
	u16 height;		  /* of the tree below */
	union {
		u64 constant;
		const char *string;
		const struct field *field;
		const struct expression *operands;
	};
	const struct named_value *rows; /* the last has no name */
};

struct expression_parser {
	const struct tracepoint *tracepoint;
	u8 long_size;
	struct arena *arena; /* for all that an expression points to */
	const char *at;
	unsigned depth;
	bool malformed, out_of_memory;
};

/* Reads up to the next argument. */
struct expression expression_parse(struct expression_parser *parser);
/* The same, after the comma that must come first. */
struct expression expression_parse_next(struct expression_parser *parser);

struct evaluation {
	struct bytes raw;
	const struct u64_map *kernel_strings; /* from an address to a `const char *` */
	u8 long_size;
	bool failed; /* there is no such value, as after a division by zero */
};

/* Numbers are held in 64 bits, extended as their type says. */
static inline u64 integer_fit(struct integer_type type, u64 value)
{
	unsigned unused = 64 - 8 * type.size;

	return type.is_signed ? (u64)((i64)(value << unused) >> unused) : value << unused >> unused;
}

/* That in which C works out an operator's result. */
static inline struct integer_type integer_common(struct integer_type a, struct integer_type b)
{
	u8 size = MAX(MAX(a.size, b.size), 4);

	return (struct integer_type){size, (a.is_signed || a.size < size) &&
						   (b.is_signed || b.size < size)};
}

u64 expression_number(const struct expression *expression, struct evaluation *evaluation);
/* What an array holds. */
struct bytes expression_bytes(const struct expression *expression, struct evaluation *evaluation);
/* Appends what %s shows. */
void expression_print(const struct expression *expression, struct evaluation *evaluation,
		      struct buffer *out);
/* Appends the first `bits` of an array of longs, as "0-2,8" or as "00000000,00000107". */
void expression_print_mask(const struct expression *array, struct evaluation *evaluation, u64 bits,
			   bool as_list, struct buffer *out);
