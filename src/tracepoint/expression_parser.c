/* Reads an expression into a tree, where each part that needs no sample is already a constant. */
#include <ctype.h>

#include "tracepoint/expression.h"

/* The kernel's own formats stay far below this, in brackets and in operators on a field. */
#define MOST_DEPTH 128

#define LONGEST_NAME 127

static const struct integer_type int_type = {4, true};
static const struct expression unknown = {EXPRESSION_UNKNOWN, .type = {4, true}};

/* Nothing is left to read, so every loop ends. */
static struct expression give_up(struct expression_parser *parser)
{
	parser->malformed = true;
	parser->at = "";
	return unknown;
}

static const void *keep(struct expression_parser *parser, const void *data, size_t size)
{
	const void *copy = arena_copy(parser->arena, data, size);

	parser->out_of_memory |= !copy;
	return copy;
}

static char peek(struct expression_parser *parser)
{
	parser->at += strspn(parser->at, " \t\n");
	return *parser->at;
}

/* Skips spaces, and moves on only when `text` is next. */
static bool take(struct expression_parser *parser, const char *text)
{
	return peek(parser) && starts_with(parser->at, text) && (parser->at += strlen(text));
}

static void require(struct expression_parser *parser, const char *text)
{
	if (!take(parser, text))
		give_up(parser);
}

static bool take_name(struct expression_parser *parser, char name[LONGEST_NAME + 1])
{
	size_t length = 0;

	if (isdigit((u8)peek(parser)))
		return false;
	while (length < LONGEST_NAME && (isalnum((u8)*parser->at) || *parser->at == '_'))
		name[length++] = *parser->at++;
	name[length] = '\0';
	return length;
}

static struct expression constant(struct integer_type type, u64 value)
{
	return (struct expression){EXPRESSION_CONSTANT, .type = type,
				   .constant = integer_fit(type, value)};
}

static struct expression combine(struct expression_parser *parser, struct expression result,
				 const struct expression *operands, size_t count)
{
	bool is_constant = result.kind < EXPRESSION_ITEM;

	for (size_t i = 0; i < count; i++) {
		if (operands[i].kind == EXPRESSION_UNKNOWN)
			return unknown;
		if (operands[i].height >= MOST_DEPTH)
			return give_up(parser);
		is_constant &= operands[i].kind == EXPRESSION_CONSTANT;
		result.height = MAX(result.height, operands[i].height + 1);
	}
	if (is_constant) {
		struct evaluation evaluation = {0};

		result.operands = operands;
		u64 value = expression_number(&result, &evaluation);
		return evaluation.failed ? unknown : constant(result.type, value);
	}
	result.operands = keep(parser, operands, count * sizeof *operands);
	return result.operands ? result : unknown;
}

static struct expression cast(struct expression_parser *parser, struct integer_type type,
			      struct expression operand)
{
	return combine(parser, (struct expression){EXPRESSION_CAST, .type = type}, &operand, 1);
}

static struct expression binary(struct expression_parser *parser, struct expression left,
				enum binary_operator operation, struct expression right)
{
	struct expression result = {EXPRESSION_BINARY, operation, int_type};

	if (operation < OPERATOR_LESS)
		result.type = integer_common(left.type, operation < OPERATOR_SHIFT_LEFT ? right.type
											: int_type);
	return combine(parser, result, (struct expression[]){left, right}, 2);
}

static struct expression item(struct expression_parser *parser, struct expression array,
			      struct expression index)
{
	return combine(parser, (struct expression){EXPRESSION_ITEM, .type = array.type},
		       (struct expression[]){array, index}, 2);
}

struct type_name {
	struct integer_type type; /* of size 0 where only the kernel knows it */
	bool is_bool;
	unsigned stars;
};

/* u8, __s16, int32_t and their like. */
static struct integer_type sized_type(const char *name)
{
	static const char *const stems[] = {"uint", "int", "u", "s"};

	name += strspn(name, "_");
	for (size_t i = 0; i < ARRAY_SIZE(stems); i++) {
		if (!starts_with(name, stems[i]))
			continue;
		char *end;
		unsigned long bits = strtoul(name + strlen(stems[i]), &end, 10);
		if ((!*end || same_text(end, "_t")) &&
		    (bits == 8 || bits == 16 || bits == 32 || bits == 64))
			return (struct integer_type){bits / 8, stems[i][0] != 'u'};
	}
	return (struct integer_type){0};
}

static struct type_name take_type(struct expression_parser *parser)
{
	struct type_name result = {0};
	struct integer_type *type = &result.type;
	char word[LONGEST_NAME + 1];
	bool is_unsigned = false, was_long = false;

	while (take_name(parser, word)) {
		bool is_long = same_text(word, "long");

		is_unsigned |= same_text(word, "unsigned") || same_text(word, "uint");
		result.is_bool |= same_text(word, "bool");
		if (is_long || same_text(word, "size_t"))
			*type = (struct integer_type){was_long ? 8 : parser->long_size, is_long};
		else if (same_text(word, "short"))
			*type = (struct integer_type){2, true};
		else if (same_text(word, "char") || result.is_bool)
			*type = (struct integer_type){1, true};
		else if (!type->size)
			*type = is_unsigned || same_text(word, "int") ? int_type : sized_type(word);
		was_long = is_long;
	}
	type->is_signed &= !is_unsigned;
	while (take(parser, "*"))
		result.stars++;
	return result;
}

static struct integer_type address_type(const struct expression_parser *parser)
{
	return (struct integer_type){parser->long_size, false};
}

static struct expression of_field(struct expression_parser *parser, enum expression_kind kind,
				  const struct field *field)
{
	struct expression result = {kind, .type = {4, false}, .field = field};

	if (!field || (kind == EXPRESSION_SCALAR && field->size - 1 >= sizeof(u64)))
		return give_up(parser);
	if (kind == EXPRESSION_SCALAR)
		result.type = (struct integer_type){field->size, field->is_signed};
	if (kind != EXPRESSION_ARRAY)
		return result;

	struct type_name name = take_type(
		&(struct expression_parser){.long_size = parser->long_size, .at = field->type});
	u32 size = field->place == FIELD_ARRAY && field->count ? field->size / field->count : 0;
	if (name.type.size && !name.stars)
		result.type = name.type;
	else
		result.type = (struct integer_type){size - 1 < sizeof(u64) ? size : 1};
	return result;
}

static const struct field *take_field(struct expression_parser *parser)
{
	char name[LONGEST_NAME + 1];

	return take_name(parser, name) ? tracepoint_field(parser->tracepoint, name) : NULL;
}

static struct expression member(struct expression_parser *parser)
{
	const struct field *field = take_field(parser);

	if (field && field->place != FIELD_SCALAR)
		return of_field(parser, EXPRESSION_ARRAY, field);
	return of_field(parser, field && field->is_float ? EXPRESSION_FLOAT : EXPRESSION_SCALAR,
			field);
}

/* A literal has the first of C's types that holds it. */
static struct expression number(struct expression_parser *parser)
{
	bool is_decimal = *parser->at != '0', is_unsigned = false;
	unsigned longs = 0;
	char *end;
	u64 value = strtoull(parser->at, &end, 0);

	for (; *end && strchr("uUlL", *end); end++) {
		is_unsigned |= tolower(*end) == 'u';
		longs += tolower(*end) == 'l';
	}
	parser->at = end;

	u8 size = longs > 1 ? 8 : longs ? parser->long_size : 4;
	if (value > (is_decimal && !is_unsigned ? INT32_MAX : UINT32_MAX))
		size = 8;
	return constant((struct integer_type){size, !is_unsigned && !(value >> (8 * size - 1))},
			value);
}

static char take_character(struct expression_parser *parser)
{
	bool escaped = parser->at[0] == '\\' && parser->at[1];
	char character = parser->at[escaped];

	parser->at += escaped + (character != '\0');
	if (!escaped)
		return character;
	return character == 'n' ? '\n' : character == 't' ? '\t' : character == '0' ? 0 : character;
}

/* Adjacent literals are one. */
static struct expression string(struct expression_parser *parser)
{
	AUTO(buffer_deinit) struct buffer text = {0};

	while (take(parser, "\"")) {
		while (*parser->at && *parser->at != '"')
			buffer_add_char(&text, take_character(parser));
		require(parser, "\"");
	}

	const char *ended = buffer_text(&text), *kept = keep(parser, ended, strlen(ended) + 1);
	parser->out_of_memory |= text.failed;
	return kept ? (struct expression){EXPRESSION_STRING, .type = int_type, .string = kept}
		    : unknown;
}

struct expression expression_parse_next(struct expression_parser *parser)
{
	require(parser, ",");
	return expression_parse(parser);
}

/* Ends in rows of `{ value, "name" }`. One whose value only the kernel knows names nothing. */
static struct expression table(struct expression_parser *parser, enum expression_kind kind,
			       struct integer_type type)
{
	AUTO_VEC VEC(struct named_value) rows = {0};
	struct expression result = {kind, .type = int_type}, operands[2];
	size_t count = 0;

	operands[count++] = cast(parser, type, expression_parse(parser));
	if (kind == EXPRESSION_FLAGS)
		operands[count++] = expression_parse_next(parser);
	if (count > 1 && operands[1].kind != EXPRESSION_STRING)
		return give_up(parser);
	while (take(parser, ",") && take(parser, "{")) {
		if (take(parser, "}"))
			continue;
		struct expression value = cast(parser, type, expression_parse(parser));
		struct expression name = expression_parse_next(parser);
		if (value.kind == EXPRESSION_CONSTANT && name.kind == EXPRESSION_STRING)
			parser->out_of_memory |= !vec_push(
				&rows, ((struct named_value){value.constant, name.string}));
		require(parser, "}");
	}
	parser->out_of_memory |= !vec_push(&rows, (struct named_value){0});
	result.rows = keep(parser, rows.items, rows.count * sizeof *rows.items);
	return combine(parser, result, operands, count);
}

static struct expression list(struct expression_parser *parser, enum expression_kind kind)
{
	struct expression operands[3] = {[2] = constant(int_type, 1)};

	if (kind == EXPRESSION_HEX_LIST) {
		const struct field *field = take_field(parser);

		operands[0] = of_field(parser, EXPRESSION_ARRAY, field);
		operands[2] = expression_parse_next(parser);
		operands[1] = binary(parser, of_field(parser, EXPRESSION_LENGTH, field),
				     OPERATOR_DIVIDE, operands[2]);
	} else {
		operands[0] = expression_parse(parser);
		operands[1] = expression_parse_next(parser);
		if (kind == EXPRESSION_DECIMAL_LIST)
			operands[2] = expression_parse_next(parser);
	}
	return combine(parser, (struct expression){kind, .type = int_type}, operands, 3);
}

/* Passes over the arguments of a function that only the kernel has, unless that hides a field. */
static struct expression unknown_call(struct expression_parser *parser)
{
	for (size_t depth = 0; depth || *parser->at != ')'; parser->at++) {
		if (!*parser->at || starts_with(parser->at, "REC") ||
		    starts_with(parser->at, "__get_"))
			return give_up(parser);
		depth += (*parser->at == '(') - (*parser->at == ')');
	}
	return unknown;
}

static struct expression size_of(struct expression_parser *parser)
{
	if (take(parser, "REC->")) {
		const struct field *field = take_field(parser);
		return field ? constant(address_type(parser), field->size) : unknown;
	}

	struct type_name name = take_type(parser);
	u8 size = name.stars ? parser->long_size : name.type.size;
	return size ? constant(address_type(parser), size) : unknown_call(parser);
}

/* What unlikely() and IS_ERR_VALUE() leave in a format. */
static struct expression expected(struct expression_parser *parser)
{
	struct expression value = expression_parse(parser);

	expression_parse_next(parser);
	return cast(parser, (struct integer_type){parser->long_size, true}, value);
}

/* After the bracket that opens it, and before the one that closes it. */
static struct expression call(struct expression_parser *parser, const char *name)
{
	static const struct {
		const char *name;
		enum expression_kind kind;
	} helpers[] = {
		{"__get_str", EXPRESSION_ARRAY},
		{"__get_rel_str", EXPRESSION_ARRAY},
		{"__get_dynamic_array", EXPRESSION_ARRAY},
		{"__get_rel_dynamic_array", EXPRESSION_ARRAY},
		{"__get_sockaddr", EXPRESSION_ARRAY},
		{"__get_dynamic_array_len", EXPRESSION_LENGTH},
		{"__get_rel_dynamic_array_len", EXPRESSION_LENGTH},
		{"__get_bitmask", EXPRESSION_BITMASK},
		{"__get_cpumask", EXPRESSION_CPUMASK},
		{"__print_flags", EXPRESSION_FLAGS},
		{"__print_flags_u64", EXPRESSION_FLAGS},
		{"__print_symbolic", EXPRESSION_SYMBOLIC},
		{"__print_symbolic_u64", EXPRESSION_SYMBOLIC},
		{"__print_hex", EXPRESSION_HEX_SPACED},
		{"__print_hex_str", EXPRESSION_HEX_PACKED},
		{"__print_dynamic_array", EXPRESSION_HEX_LIST},
		{"__print_array", EXPRESSION_DECIMAL_LIST},
	};

	if (same_text(name, "sizeof"))
		return size_of(parser);
	if (same_text(name, "__builtin_expect"))
		return expected(parser);
	for (size_t i = 0; i < ARRAY_SIZE(helpers); i++) {
		enum expression_kind kind = helpers[i].kind;

		if (!same_text(name, helpers[i].name))
			continue;
		if (kind < EXPRESSION_FLAGS)
			return of_field(parser, kind, take_field(parser));
		if (kind >= EXPRESSION_HEX_SPACED)
			return list(parser, kind);
		return table(
			parser, kind,
			(struct integer_type){ends_with(name, "_u64") ? 8 : parser->long_size});
	}
	return unknown_call(parser);
}

static struct expression named_constant(const struct expression_parser *parser, const char *name)
{
	/* Kernels before 4.1 left these in their formats by name. */
	static const char *const softirqs[] = {"HI",	  "TIMER",	  "NET_TX",  "NET_RX",
					       "BLOCK",	  "BLOCK_IOPOLL", "TASKLET", "SCHED",
					       "HRTIMER", "RCU"};

	for (size_t i = 0; i < ARRAY_SIZE(softirqs); i++)
		if (starts_with(name, softirqs[i]) &&
		    same_text(name + strlen(softirqs[i]), "_SOFTIRQ"))
			return constant(int_type, i);
	if (same_text(name, "true") || same_text(name, "false"))
		return constant(int_type, *name == 't');
	/* The kernel hides a page's address, so any token for it will do. perf's is its number. */
	if (same_text(name, "NULL") || same_text(name, "vmemmap_base"))
		return constant(address_type(parser), 0);
	return unknown;
}

static struct expression primary(struct expression_parser *parser)
{
	char name[LONGEST_NAME + 1];
	struct expression result;

	if (peek(parser) == '"')
		return string(parser);
	if (isdigit((u8)peek(parser)))
		return number(parser);
	if (take(parser, "REC->") || take(parser, "(REC)->"))
		return member(parser);
	if (take(parser, "'")) {
		result = constant(int_type, (u8)take_character(parser));
		require(parser, "'");
		return result;
	}
	if (take(parser, "("))
		result = expression_parse(parser);
	else if (!take_name(parser, name))
		return give_up(parser);
	else if (take(parser, "("))
		result = call(parser, name);
	else
		return named_constant(parser, name);
	require(parser, ")");
	return result;
}

/* A name in brackets is a type if it is a known one, or if only an operand can follow. */
static bool take_cast(struct expression_parser *parser, struct type_name *name)
{
	struct expression_parser ahead = *parser;

	if (!take(&ahead, "(") || peek(&ahead) == ')')
		return false;
	*name = take_type(&ahead);
	if (!take(&ahead, ")"))
		return false;

	char next = peek(&ahead);
	if (!name->type.size && !name->stars && !isalnum((u8)next) && next != '_' && next != '(' &&
	    next != '~')
		return false;
	*parser = ahead;
	return true;
}

static struct expression convert(struct expression_parser *parser, struct type_name name,
				 struct expression operand)
{
	if (name.stars && operand.kind == EXPRESSION_ARRAY) {
		if (name.stars > 1 || name.type.size)
			operand.type = name.stars > 1 ? address_type(parser) : name.type;
		return operand;
	}
	if (name.stars)
		return operand.kind == EXPRESSION_STRING
			       ? operand
			       : cast(parser, address_type(parser), operand);
	if (name.is_bool)
		return binary(parser, operand, OPERATOR_UNEQUAL, constant(int_type, 0));
	return name.type.size ? cast(parser, name.type, operand) : operand;
}

static struct expression unary(struct expression_parser *parser);

static struct expression operand(struct expression_parser *parser)
{
	struct expression zero = constant(int_type, 0), result;
	struct type_name name;

	if (take_cast(parser, &name))
		return convert(parser, name, unary(parser));
	if (take(parser, "-"))
		return binary(parser, zero, OPERATOR_MINUS, unary(parser));
	if (take(parser, "~"))
		return binary(parser, constant(int_type, -1), OPERATOR_BIT_XOR, unary(parser));
	if (take(parser, "!"))
		return binary(parser, zero, OPERATOR_EQUAL, unary(parser));
	if (take(parser, "*"))
		return item(parser, unary(parser), zero);
	if (take(parser, "&")) {
		result = unary(parser);
		if (result.kind == EXPRESSION_SCALAR)
			result.kind = EXPRESSION_ARRAY;
		return result.kind == EXPRESSION_ARRAY ? result : unknown;
	}
	result = primary(parser);
	if (take(parser, "[")) {
		result = item(parser, result, expression_parse(parser));
		require(parser, "]");
	}
	return result;
}

static struct expression unary(struct expression_parser *parser)
{
	struct expression result =
		++parser->depth <= MOST_DEPTH ? operand(parser) : give_up(parser);

	parser->depth--;
	return result;
}

/* Operands, joined from the left by operators that bind at least as tightly as `least`. */
static struct expression operation(struct expression_parser *parser, unsigned least)
{
	/* Each comes before those that are its prefix. */
	static const struct {
		const char *text;
		unsigned binding;
		enum binary_operator operation;
	} operators[] = {
		{"||", 1, OPERATOR_OR},		 {"&&", 2, OPERATOR_AND},
		{"|", 3, OPERATOR_BIT_OR},	 {"^", 4, OPERATOR_BIT_XOR},
		{"&", 5, OPERATOR_BIT_AND},	 {"==", 6, OPERATOR_EQUAL},
		{"!=", 6, OPERATOR_UNEQUAL},	 {"<<", 8, OPERATOR_SHIFT_LEFT},
		{">>", 8, OPERATOR_SHIFT_RIGHT}, {"<=", 7, OPERATOR_AT_MOST},
		{">=", 7, OPERATOR_AT_LEAST},	 {"<", 7, OPERATOR_LESS},
		{">", 7, OPERATOR_GREATER},	 {"+", 9, OPERATOR_PLUS},
		{"-", 9, OPERATOR_MINUS},	 {"*", 10, OPERATOR_TIMES},
		{"/", 10, OPERATOR_DIVIDE},	 {"%", 10, OPERATOR_REMAINDER},
	};
	struct expression result = unary(parser);

	while (peek(parser)) {
		size_t i = 0;

		while (i < ARRAY_SIZE(operators) && !starts_with(parser->at, operators[i].text))
			i++;
		if (i == ARRAY_SIZE(operators) || operators[i].binding < least)
			break;
		parser->at += strlen(operators[i].text);
		result = binary(parser, result, operators[i].operation,
				operation(parser, operators[i].binding + 1));
	}
	return result;
}

struct expression expression_parse(struct expression_parser *parser)
{
	struct expression operands[3] = {operation(parser, 1)};

	if (!take(parser, "?"))
		return operands[0];
	parser->depth++;
	operands[1] = expression_parse(parser);
	require(parser, ":");
	operands[2] = expression_parse(parser);
	parser->depth--;

	struct integer_type type = integer_common(operands[1].type, operands[2].type);
	return combine(parser, (struct expression){EXPRESSION_CHOICE, .type = type}, operands, 3);
}
