#include "base/parse.h"

#include <ctype.h>
#include <errno.h>
#include <strings.h>

#define LONGEST_LIST 65536
#define LONGEST_WORD 127

struct unit {
	const char *suffix;
	u64 scale;
};

struct error *parse_u64(const char *text, u64 *value)
{
	char *end;

	text += strspn(text, " ");
	if (text[0] == '-' && isdigit((u8)text[1]))
		return error_new("'%s' is negative", text);
	errno = 0;
	*value = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
	if (!isdigit((u8)text[0]) || *end)
		return error_new("'%s' is not a whole number", text);
	return errno ? error_new("'%s' is too large", text) : NULL;
}

/* A decimal number with an optional fraction and one of `units`. No locale and no rounding. */
static struct error *parse_scaled(const char *text, const struct unit *units, const char *expected,
				  u64 *result)
{
	unsigned __int128 digits = 0;
	u64 divisor = 1;
	bool point = false, any = false;
	const char *at = text + strspn(text, " ");

	if (*at == '-')
		return error_new("'%s' is negative", text);
	for (; isdigit((u8)*at) || (*at == '.' && !point); at++) {
		if (*at == '.') {
			point = true;
		} else if (divisor < NS_PER_SECOND) {
			digits = digits * 10 + (unsigned)(*at - '0');
			divisor *= point ? 10 : 1;
			any = true;
		}
		if (digits > UINT64_MAX)
			return error_new("'%s' is too large", text);
	}
	for (; any && units->suffix; units++) {
		if (strcasecmp(at, units->suffix) != 0)
			continue;
		digits = digits * units->scale / divisor;
		*result = (u64)digits;
		return digits > INT64_MAX ? error_new("'%s' is too large", text) : NULL;
	}
	return error_new("'%s' is not %s", text, expected);
}

struct error *parse_size(const char *text, u64 *bytes)
{
	static const struct unit units[] = {
		{"", 1},     {"B", 1},	   {"K", KIB}, {"KB", KIB}, {"KiB", KIB}, {"M", MIB},
		{"MB", MIB}, {"MiB", MIB}, {"G", GIB}, {"GB", GIB}, {"GiB", GIB}, {0},
	};

	return parse_scaled(text, units, "a size such as 4096, 64K or 2G", bytes);
}

struct error *parse_duration(const char *text, u64 unit_ns, u64 *ns)
{
	const struct unit units[] = {
		{"", unit_ns},
		{"ns", 1},
		{"us", NS_PER_US},
		{"ms", NS_PER_MS},
		{"s", NS_PER_SECOND},
		{"m", 60 * NS_PER_SECOND},
		{"h", 3600 * NS_PER_SECOND},
		{"d", 86400 * NS_PER_SECOND},
		{0},
	};

	return parse_scaled(text, units, "a time such as 2s, 250ms or 5m", ns);
}

static int compare_i32(const void *a, const void *b)
{
	return COMPARE(*(const i32 *)a, *(const i32 *)b);
}

static bool take_number(const char **at, long *number)
{
	char *end;

	if (!isdigit((u8) * *at))
		return false;
	*number = strtol(*at, &end, 10);
	*at = end;
	return *number <= INT32_MAX;
}

static bool take_range(const char **at, long *first, long *last)
{
	if (!take_number(at, first))
		return false;
	*last = *first;
	if (**at != '-')
		return true;
	++*at;
	return take_number(at, last) && *last >= *first;
}

struct error *parse_number_list(const char *text, number_list *list)
{
	const char *at = text + strspn(text, " ");
	long room = LONGEST_LIST;

	do {
		long first, last;

		if (!take_range(&at, &first, &last) || (*at && *at != ','))
			return error_new("'%s' is not a list of numbers such as 0,2-5", text);
		if ((room -= last - first + 1) < 0)
			return error_new("'%s' lists more than %d numbers", text, LONGEST_LIST);
		for (long number = first; number <= last; number++)
			TRY_ALLOC(vec_push(list, (i32)number));
	} while (*at++);

	vec_sort(list, compare_i32);
	size_t kept = 1;
	for (size_t i = 1; i < list->count; i++)
		if (list->items[i] != list->items[kept - 1])
			list->items[kept++] = list->items[i];
	list->count = kept;
	return NULL;
}

bool number_list_has(const number_list *list, i32 number)
{
	return list->count &&
	       bsearch(&number, list->items, list->count, sizeof number, compare_i32);
}

/* The fewest insertions, removals, changes and swaps of neighbours that turn `a` into `b`. */
static size_t edit_distance(const char *a, const char *b)
{
	size_t rows[3][LONGEST_WORD + 1] = {0}, length = strlen(b), i;

	for (size_t j = 0; j <= length; j++)
		rows[0][j] = j;
	for (i = 0; a[i]; i++) {
		const size_t *older = rows[(i + 2) % 3], *old = rows[i % 3];
		size_t *row = rows[(i + 1) % 3];

		row[0] = i + 1;
		for (size_t j = 0; j < length; j++) {
			size_t cost = old[j] + (tolower((u8)a[i]) != tolower((u8)b[j]));
			cost = MIN(cost, MIN(old[j + 1], row[j]) + 1);
			if (i && j && a[i] == b[j - 1] && a[i - 1] == b[j])
				cost = MIN(cost, older[j - 1] + 1);
			row[j + 1] = cost;
		}
	}
	return rows[i % 3][length];
}

void nearest_offer(struct nearest *nearest, const char *word)
{
	size_t length = strlen(word), typed = strlen(nearest->typed), farthest = 1 + typed / 4;

	if (length > LONGEST_WORD || MAX(length, typed) - MIN(length, typed) > farthest)
		return;
	size_t distance = edit_distance(nearest->typed, word);
	if (distance <= farthest && (!nearest->best || distance < nearest->distance)) {
		nearest->best = word;
		nearest->distance = distance;
	}
}
