#include "count/log/fields.h"

#include <ctype.h>
#include <math.h>

#include "base/saturate.h"

#define DIGITS "0123456789"
#define MOST_DIGITS 20
#define NO_BREAK_SPACE "\u00a0"
#define ARABIC_DECIMAL_MARK "\u066b"

static const char *const decimal_marks[] = {".", ",", ARABIC_DECIMAL_MARK, NULL};
static const char *const group_marks[] = {".",	    ",",      " ",	"'", NO_BREAK_SPACE,
					  "\u202f", "\u2019", "\u066c", NULL};

/* A field that is being read. */
struct open_field {
	const char *at;
	bool quoted;
};

static const char *skip_padding(const struct field_scanner *scanner, const char *at)
{
	return *scanner->separator == ' ' ? at : at + strspn(at, " ");
}

static struct open_field begin_field(const struct field_scanner *scanner)
{
	const char *at = skip_padding(scanner, scanner->at);
	bool quoted = *at == '"' && !strchr(scanner->separator, '"');

	return (struct open_field){quoted ? at + 1 + strspn(at + 1, " ") : at, quoted};
}

/* False unless the field ends here. */
static bool close_field(struct field_scanner *scanner, struct open_field field)
{
	if (field.quoted && *field.at != '"')
		return false;
	const char *at = skip_padding(scanner, field.at + field.quoted);
	if (*at && !starts_with(at, scanner->separator))
		return false;
	scanner->at = *at ? at + strlen(scanner->separator) : at;
	return true;
}

bool scanner_is_done(struct field_scanner scanner)
{
	while (*scanner.at && close_field(&scanner, begin_field(&scanner)))
		continue;
	return !*scanner.at;
}

bool take_word(struct field_scanner *scanner, const char *word)
{
	struct open_field field = begin_field(scanner);

	for (; *word; word++) {
		if (*word == ' ' && starts_with(field.at, NO_BREAK_SPACE))
			field.at += strlen(NO_BREAK_SPACE);
		else if (*field.at++ != *word)
			return false;
	}
	return close_field(scanner, field);
}

/* The mark that is next, if a digit follows it. */
static const char *mark_at(const char *at, const char *const *marks)
{
	for (; *marks; marks++)
		if (starts_with(at, *marks) && isdigit((u8)at[strlen(*marks)]))
			return *marks;
	return NULL;
}

static size_t take_digits(struct open_field *field, double *value)
{
	size_t count = strspn(field->at, DIGITS);

	for (size_t i = 0; i < count; i++)
		*value = *value * 10 + (*field->at++ - '0');
	return count;
}

/* Takes ",234,567". A lone ",234" is left for a fraction, unless one follows it. */
static void take_groups(const struct field_scanner *scanner, struct open_field *field,
			struct number *number)
{
	const char *mark = mark_at(field->at, group_marks);
	struct open_field rest = *field;
	double value = number->value;
	unsigned groups = 0;

	if (!mark || (!field->quoted && same_text(mark, scanner->separator)))
		return;
	for (; starts_with(rest.at, mark) && strspn(rest.at + strlen(mark), DIGITS) == 3;
	     groups++) {
		rest.at += strlen(mark);
		take_digits(&rest, &value);
	}
	bool fraction_follows = mark_at(rest.at, decimal_marks) &&
				(field->quoted || !starts_with(rest.at, scanner->separator));
	number->may_be_grouped = groups == 1 && strchr(".,", *mark) && !fraction_follows;
	if (!number->may_be_grouped) {
		*field = rest;
		number->value = value;
	}
}

static void take_fraction(struct open_field *field, struct number *number)
{
	const char *mark = mark_at(field->at, decimal_marks);

	if (!mark)
		return;
	field->at += strlen(mark);
	number->decimal_point = *mark == '.';
	number->decimals = (int)take_digits(field, &number->value);
}

/* A spreadsheet writes 1.25E+07. */
static void take_exponent(struct open_field *field, struct number *number)
{
	const char *at = field->at;
	double power = 0;

	if (tolower((u8)at[0]) != 'e' || (at[1] != '+' && at[1] != '-') || !isdigit((u8)at[2]))
		return;
	field->at += 2;
	take_digits(field, &power);
	number->decimals += (at[1] == '+' ? -1 : 1) * (int)fmin(power, 99);
	number->may_be_grouped = false;
}

static bool close_number(struct field_scanner *scanner, struct open_field field, const char *suffix,
			 struct number *number)
{
	take_exponent(&field, number);
	if (abs(number->decimals) > MOST_DIGITS || !starts_with(field.at, suffix))
		return false;
	number->value = number->decimals < 0 ? number->value * pow(10, -number->decimals)
					     : number->value / pow(10, number->decimals);
	number->decimals = MAX(number->decimals, 0);
	field.at += strlen(suffix);
	return number->value < 0x1p64 && close_field(scanner, field);
}

/* With `split`, a decimal mark that is also the separator ends the number. */
static bool take_numeral(struct field_scanner *scanner, const char *suffix, bool split,
			 struct number *number)
{
	struct open_field field = begin_field(scanner);
	bool leading_zero = *field.at == '0';

	*number = (struct number){0};
	size_t digits = take_digits(&field, &number->value);
	if (!digits || (leading_zero && digits > 1))
		return false;
	if (digits <= 3 && !leading_zero)
		take_groups(scanner, &field, number);
	if (!split || field.quoted || !starts_with(field.at, scanner->separator))
		take_fraction(&field, number);
	return close_number(scanner, field, suffix, number);
}

bool take_number(struct field_scanner *scanner, const char *suffix, struct number *number)
{
	return take_numeral(scanner, suffix, false, number) ||
	       take_numeral(scanner, suffix, true, number);
}

bool take_integer(struct field_scanner *scanner, u64 *integer)
{
	struct field_scanner rest = *scanner;
	struct number number;

	if (!take_numeral(&rest, "", true, &number))
		return false;
	double value = number.may_be_grouped ? round(1000 * number.value) : number.value;
	if (value != floor(value))
		return false;
	*integer = saturate_u64(value);
	*scanner = rest;
	return true;
}

bool take_text(struct field_scanner *scanner, unsigned inner, struct excerpt *excerpt)
{
	struct open_field field = begin_field(scanner);

	*excerpt = (struct excerpt){field.at, 0, field.quoted};
	if (field.quoted) {
		while (*(field.at = strchrnul(field.at, '"')) && field.at[1] == '"')
			field.at += 2;
	} else {
		const char *end = strstr(field.at, scanner->separator);

		for (; inner && end; inner--)
			end = strstr(end + strlen(scanner->separator), scanner->separator);
		field.at = end ?: strchr(field.at, '\0');
	}
	excerpt->length = (size_t)(field.at - excerpt->start);
	while (excerpt->length && excerpt->start[excerpt->length - 1] == ' ')
		excerpt->length--;
	return !inner && close_field(scanner, field);
}

const char *excerpt_copy(struct excerpt excerpt, struct arena *arena)
{
	char *copy = arena_text(arena, excerpt.start, excerpt.length), *to = copy;

	if (!copy || !excerpt.quoted)
		return copy;
	for (const char *from = copy; *from; from += 1 + (*from == '"'))
		*to++ = *from;
	*to = '\0';
	return copy;
}
