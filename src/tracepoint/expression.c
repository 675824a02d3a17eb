/* Works out an expression's value for one sample. */
#include "tracepoint/expression.h"

#include <inttypes.h>

static u64 fail(struct evaluation *evaluation)
{
	evaluation->failed = true;
	return 0;
}

static u64 divide(struct integer_type type, u64 left, u64 right)
{
	if (!type.is_signed)
		return left / right;
	return right == (u64)-1 ? -left : (u64)((i64)left / (i64)right);
}

static bool is_less(struct integer_type type, u64 left, u64 right)
{
	return type.is_signed ? (i64)left < (i64)right : left < right;
}

/* An array's address is not known, but is not NULL. */
static bool is_true(const struct expression *expression, struct evaluation *evaluation)
{
	return expression->kind == EXPRESSION_ARRAY || expression_number(expression, evaluation);
}

static u64 shift(const struct expression *expression, struct evaluation *evaluation)
{
	u64 value = expression_number(&expression->operands[0], evaluation);
	u64 bits = expression_number(&expression->operands[1], evaluation);

	if (bits >= 8ULL * expression->type.size)
		return fail(evaluation);
	if (expression->operation == OPERATOR_SHIFT_LEFT)
		return value << bits;
	return expression->type.is_signed ? (u64)((i64)value >> bits) : value >> bits;
}

static u64 arithmetic(const struct expression *expression, struct evaluation *evaluation)
{
	const struct expression *operands = expression->operands;
	struct integer_type type = integer_common(operands[0].type, operands[1].type);
	u64 left = integer_fit(type, expression_number(&operands[0], evaluation));
	u64 right = integer_fit(type, expression_number(&operands[1], evaluation));

	switch (expression->operation) {
	case OPERATOR_TIMES:
		return left * right;
	case OPERATOR_DIVIDE:
		return right ? divide(type, left, right) : fail(evaluation);
	case OPERATOR_REMAINDER:
		return right ? left - divide(type, left, right) * right : fail(evaluation);
	case OPERATOR_PLUS:
		return left + right;
	case OPERATOR_MINUS:
		return left - right;
	case OPERATOR_BIT_AND:
		return left & right;
	case OPERATOR_BIT_XOR:
		return left ^ right;
	case OPERATOR_BIT_OR:
		return left | right;
	case OPERATOR_LESS:
		return is_less(type, left, right);
	case OPERATOR_AT_MOST:
		return !is_less(type, right, left);
	case OPERATOR_GREATER:
		return is_less(type, right, left);
	case OPERATOR_AT_LEAST:
		return !is_less(type, left, right);
	default:
		return (left == right) == (expression->operation == OPERATOR_EQUAL);
	}
}

static u64 operate(const struct expression *expression, struct evaluation *evaluation)
{
	const struct expression *operands = expression->operands;

	switch (expression->operation) {
	case OPERATOR_AND:
		return is_true(&operands[0], evaluation) && is_true(&operands[1], evaluation);
	case OPERATOR_OR:
		return is_true(&operands[0], evaluation) || is_true(&operands[1], evaluation);
	case OPERATOR_SHIFT_LEFT:
	case OPERATOR_SHIFT_RIGHT:
		return shift(expression, evaluation);
	default:
		return arithmetic(expression, evaluation);
	}
}

static const struct expression *chosen(const struct expression *choice,
				       struct evaluation *evaluation)
{
	return &choice->operands[is_true(&choice->operands[0], evaluation) ? 1 : 2];
}

static u64 item_at(const struct expression *array, struct evaluation *evaluation, u64 size,
		   u64 index)
{
	struct bytes bytes = expression_bytes(array, evaluation);

	if (size > sizeof(u64) || __builtin_popcountll(size) != 1 || index >= bytes.size / size)
		return fail(evaluation);
	return field_number(&(struct field){.offset = (u32)(index * size),
					    .size = (u32)size,
					    .swap = array->field->swap},
			    bytes);
}

u64 expression_number(const struct expression *expression, struct evaluation *evaluation)
{
	u64 value;

	switch (expression->kind) {
	case EXPRESSION_CONSTANT:
		return expression->constant;
	case EXPRESSION_SCALAR:
		return field_number(expression->field, evaluation->raw);
	case EXPRESSION_LENGTH:
		return field_bytes(expression->field, evaluation->raw).size;
	case EXPRESSION_CAST:
		value = expression_number(&expression->operands[0], evaluation);
		break;
	case EXPRESSION_BINARY:
		value = operate(expression, evaluation);
		break;
	case EXPRESSION_CHOICE:
		value = expression_number(chosen(expression, evaluation), evaluation);
		break;
	case EXPRESSION_ITEM:
		value = item_at(&expression->operands[0], evaluation, expression->type.size,
				expression_number(&expression->operands[1], evaluation));
		break;
	default:
		return fail(evaluation);
	}
	return integer_fit(expression->type, value);
}

struct bytes expression_bytes(const struct expression *expression, struct evaluation *evaluation)
{
	bool is_array = expression->kind == EXPRESSION_ARRAY;

	evaluation->failed |= !is_array;
	return field_bytes(is_array ? expression->field : NULL, evaluation->raw);
}

static void add_unnamed(struct buffer *out, u64 value)
{
	buffer_add_text(out, "0x");
	buffer_add_hex(out, value, 0, ' ');
}

static void print_flags(const struct expression *expression, struct evaluation *evaluation,
			struct buffer *out)
{
	u64 flags = expression_number(&expression->operands[0], evaluation);
	const char *separator = "";

	for (const struct named_value *row = expression->rows; flags && row->name; row++) {
		if (!row->value || (flags & row->value) != row->value)
			continue;
		buffer_add_text(out, separator);
		buffer_add_text(out, row->name);
		separator = expression->operands[1].string;
		flags &= ~row->value;
	}
	if (flags) {
		buffer_add_text(out, separator);
		add_unnamed(out, flags);
	}
}

static void print_symbolic(const struct expression *expression, struct evaluation *evaluation,
			   struct buffer *out)
{
	u64 value = expression_number(&expression->operands[0], evaluation);
	const struct named_value *row = expression->rows;

	while (row->name && row->value != value)
		row++;
	if (row->name)
		buffer_add_text(out, row->name);
	else
		add_unnamed(out, value);
}

static void print_items(const struct expression *expression, struct evaluation *evaluation,
			struct buffer *out)
{
	enum expression_kind kind = expression->kind;
	u64 count = expression_number(&expression->operands[1], evaluation);
	u64 size = expression_number(&expression->operands[2], evaluation);

	buffer_add_text(out, kind == EXPRESSION_HEX_LIST ? "{" : "");
	for (u64 i = 0; i < count && !evaluation->failed; i++) {
		u64 item = item_at(&expression->operands[0], evaluation, size, i);

		if (i && kind != EXPRESSION_HEX_PACKED)
			buffer_add_char(out, kind == EXPRESSION_HEX_LIST ? ',' : ' ');
		if (kind == EXPRESSION_DECIMAL_LIST)
			buffer_add_decimal(out, item, 0, ' ');
		else if (kind == EXPRESSION_HEX_LIST)
			add_unnamed(out, item);
		else
			buffer_add_hex(out, item, 2, '0');
	}
	buffer_add_text(out, kind == EXPRESSION_HEX_LIST ? "}" : "");
}

/* A string that stayed in the kernel. Where the recording lacks it, its address stands in. */
static void print_kernel_string(u64 address, struct evaluation *evaluation, struct buffer *out)
{
	const struct map_entry *entry = u64_map_find(evaluation->kernel_strings, address);

	if (entry)
		buffer_add_text(out, (const char *)(uintptr_t)entry->value);
	else
		buffer_add_hex(out, address, 0, ' ');
}

void expression_print(const struct expression *expression, struct evaluation *evaluation,
		      struct buffer *out)
{
	switch (expression->kind) {
	case EXPRESSION_STRING:
		buffer_add_text(out, expression->string);
		break;
	case EXPRESSION_ARRAY: {
		struct bytes text = field_text(expression->field, evaluation->raw);
		buffer_add(out, text.data, text.size);
		break;
	}
	case EXPRESSION_BITMASK:
	case EXPRESSION_CPUMASK:
		expression_print_mask(
			&(struct expression){EXPRESSION_ARRAY, .field = expression->field},
			evaluation, 8 * field_bytes(expression->field, evaluation->raw).size,
			expression->kind == EXPRESSION_CPUMASK, out);
		break;
	case EXPRESSION_CHOICE:
		expression_print(chosen(expression, evaluation), evaluation, out);
		break;
	case EXPRESSION_FLAGS:
		print_flags(expression, evaluation, out);
		break;
	case EXPRESSION_SYMBOLIC:
		print_symbolic(expression, evaluation, out);
		break;
	case EXPRESSION_HEX_SPACED ... EXPRESSION_DECIMAL_LIST:
		print_items(expression, evaluation, out);
		break;
	default:
		print_kernel_string(expression_number(expression, evaluation), evaluation, out);
	}
}

/* The bits from `first` to the end of its long. */
static u64 bits_from(const struct expression *array, struct evaluation *evaluation, u64 first)
{
	u64 in_long = 8ULL * evaluation->long_size;

	return item_at(array, evaluation, evaluation->long_size, first / in_long) >>
	       first % in_long;
}

static void print_ranges(const struct expression *array, struct evaluation *evaluation, u64 bits,
			 struct buffer *out)
{
	const char *separator = "";

	for (u64 first = 0, end; first < bits && !evaluation->failed; first = end + 1) {
		for (end = first; end < bits && (bits_from(array, evaluation, end) & 1);)
			end++;
		if (end == first)
			continue;
		buffer_printf(out, "%s%" PRIu64, separator, first);
		if (end - first > 1)
			buffer_printf(out, "-%" PRIu64, end - 1);
		separator = ",";
	}
}

void expression_print_mask(const struct expression *array, struct evaluation *evaluation, u64 bits,
			   bool as_list, struct buffer *out)
{
	if (as_list) {
		print_ranges(array, evaluation, bits, out);
		return;
	}
	while (bits && !evaluation->failed) {
		unsigned group = (bits - 1) % 32 + 1;

		bits -= group;
		buffer_add_hex(out, bits_from(array, evaluation, bits) & ((1ULL << group) - 1),
			       (group + 3) / 4, '0');
		buffer_add_text(out, bits ? "," : "");
	}
}
