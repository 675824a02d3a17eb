#include <errno.h>
#include <stdatomic.h>

#include "base/cursor.h"
#include "base/escape.h"
#include "base/file.h"
#include "base/parse.h"
#include "base/pool.h"
#include "base/table.h"
#include "unit.h"

static void errors_chain_their_causes(void **state)
{
	struct error *error = error_wrap(error_errno(ENOENT, "cannot open %s", "a"), "step %d", 2);

	assert_string_equal(error_message(error),
			    "step 2: cannot open a: No such file or directory");
	assert_int_equal(error_number(error), ENOENT);
	assert_error(error_hint(error, "try b"), "try b");
	assert_null(error_wrap(NULL, "nothing"));
	assert_error(error_wrap(error_no_memory(), "ignored"), "out of memory");
}

static void cursor_fails_for_good(void **state)
{
	static const u8 data[] = {0x7f, 0xe5, 0x8e, 0x26, 1, 2, 3};
	struct cursor cursor = cursor_over(data, sizeof data);

	assert_int_equal(cursor_sleb128(&cursor), -1);
	assert_int_equal(cursor_uleb128(&cursor), 624485);
	assert_false(cursor.failed);
	assert_null(cursor_take_array(&cursor, UINT64_C(1) << 61, 8));
	cursor_seek(&cursor, 0);
	assert_int_equal(cursor_u8(&cursor), 0);
	assert_true(cursor.failed);
}

static void map_agrees_with_an_array(void **state)
{
	enum {
		KEYS = 500
	};
	AUTO(u64_map_deinit) struct u64_map map = {0};
	u64 expected[KEYS] = {0}, seed = 1;

	for (u64 step = 1; step < 100000; step++) {
		u64 key = random_below(&seed, KEYS);
		const struct map_entry *entry = u64_map_find(&map, key);

		assert_int_equal(entry ? entry->value : 0, expected[key]);
		expected[key] = random_below(&seed, 2) ? step : 0;
		if (expected[key])
			u64_map_put(&map, key)->value = step;
		else
			u64_map_remove(&map, key);
	}
}

static void interner_numbers_distinct_texts(void **state)
{
	AUTO(interner_deinit) struct interner interner = {0};

	assert_int_equal(interner_add(&interner, "ab", 2), 0);
	assert_int_equal(interner_add(&interner, "abc", 3), 1);
	assert_int_equal(interner_add(&interner, "", 0), 2);
	assert_int_equal(interner_add(&interner, "abc", 2), 0);
	assert_int_equal(interner_find(&interner, "b", 1), NOT_INTERNED);
	assert_ptr_equal(intern_text(&interner, "abc"), interner.entries.items[1].text);
}

static void buffer_formats_numbers(void **state)
{
	AUTO(buffer_deinit) struct buffer out = {0};

	buffer_add_decimal(&out, UINT64_MAX, 0, ' ');
	buffer_add_decimal(&out, 0, 3, ' ');
	buffer_add_hex(&out, 0xabc, 5, '0');
	buffer_add_hex(&out, 0, 0, ' ');
	assert_string_equal(buffer_text(&out), "18446744073709551615  000abc0");
	buffer_printf(&out, "%1000s", "");
	assert_int_equal(out.size, 1029);
}

static void names_are_escaped(void **state)
{
	static const char name[] = "<a>\"\\\033\xc2\x9b\xff\xc3\xa9";
	AUTO(buffer_deinit) struct buffer out = {0};

	escape_terminal(&out, name);
	assert_string_equal(buffer_text(&out), "<a>\"\\\\x1b\\xc2\\x9b\\xff\xc3\xa9");
	out.size = 0;
	escape_xml(&out, name);
	assert_string_equal(buffer_text(&out), "&lt;a&gt;&quot;\\\\x1b\\xc2\\x9b\\xff\xc3\xa9");
	out.size = 0;
	escape_json(&out, name);
	assert_string_equal(buffer_text(&out),
			    "\"\\u003ca>\\\"\\\\\\u001b\\u009b\\ufffd\xc3\xa9\"");
}

static void typed_values_parse(void **state)
{
	AUTO_VEC number_list list = {0};
	u64 value;

	assert_ok(parse_size("1.5K", &value));
	assert_int_equal(value, 1536);
	assert_ok(parse_duration("0.25", NS_PER_SECOND, &value));
	assert_int_equal(value, 250 * NS_PER_MS);
	assert_error(parse_duration("-1", 1, &value), "negative");
	assert_error(parse_size("99999999999G", &value), "too large");
	assert_error(parse_u64("12x", &value), "not a whole number");
	assert_ok(parse_number_list("5,1-3,2", &list));
	assert_int_equal(list.count, 4);
	assert_true(number_list_has(&list, 5) && !number_list_has(&list, 4));
	assert_error(parse_number_list("3-1", &list), "'3-1'");
	assert_error(parse_number_list("0-40000,0-40000", &list), "more than 65536");
}

static void nearest_word_is_found(void **state)
{
	struct nearest nearest = {.typed = "reprot"};

	nearest_offer(&nearest, "script");
	assert_null(nearest.best);
	nearest_offer(&nearest, "report");
	assert_string_equal(nearest.best, "report");
}

static struct error *add_index(void *sum, size_t index, unsigned worker)
{
	*(atomic_size_t *)sum += index;
	return index == 1000 ? error_new("the thousandth") : NULL;
}

static void pool_runs_each_task_once(void **state)
{
	atomic_size_t sum = 0;

	assert_ok(pool_for(4, 1000, add_index, &sum));
	assert_int_equal(sum, 999 * 500);
	assert_error(pool_for(4, 2000, add_index, &sum), "thousandth");
}

static void only_regular_files_open(void **state)
{
	int fd = -1;

	assert_error(open_regular("/dev/zero", &fd, NULL), "not a regular file");
	assert_int_equal(fd, -1);
}

RUN_TESTS(cmocka_unit_test(errors_chain_their_causes), cmocka_unit_test(cursor_fails_for_good),
	  cmocka_unit_test(map_agrees_with_an_array),
	  cmocka_unit_test(interner_numbers_distinct_texts),
	  cmocka_unit_test(buffer_formats_numbers), cmocka_unit_test(names_are_escaped),
	  cmocka_unit_test(typed_values_parse), cmocka_unit_test(nearest_word_is_found),
	  cmocka_unit_test(pool_runs_each_task_once), cmocka_unit_test(only_regular_files_open))
