/* The tables behind names: ranges, kernel symbols, JIT code, demangling, paths and DWARF. */
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/pool.h"
#include "kernel/proc.h"
#include "object/jit/file.h"
#include "object/kernel/iterator.h"
#include "object/locate/bindings.h"
#include "object/locate/finder.h"
#include "object/locate/path.h"
#include "object/names/demangle.h"
#include "unit.h"

static void check_ranges_at(const range_list *ranges, u64 address)
{
	const struct range *found = ranges_find(ranges, address);

	for (size_t i = ranges->count; i-- > 0;) {
		const struct range *range = &ranges->items[i];
		if (range->start <= address && address < range->end) {
			assert_ptr_equal(found, range);
			found = ranges_find_next(ranges, address, range);
		}
	}
	assert_null(found);
}

static void ranges_agree_with_a_linear_search(void **state)
{
	u64 seed = 1;

	for (size_t count = 0; count < 400; count += 19) {
		AUTO_VEC range_list ranges = {0};
		for (size_t i = 0; i < count; i++) {
			u64 start = random_below(&seed, 600) << 20;
			u64 size = random_below(&seed, i % 10 ? 5 : 300) << 20;
			assert_true(ranges_add(&ranges, start, start + size, i));
		}
		assert_true(ranges_sort(&ranges));
		for (size_t i = 1; i < ranges.count; i++) {
			const struct range *a = &ranges.items[i - 1], *b = a + 1;
			assert_true(a->start < b->start ||
				    (a->start == b->start && a->value < b->value));
		}
		for (u64 address = 0; address < 900; address++)
			check_ranges_at(&ranges, address << 20);
	}
}

static const char *kernel_name(const struct kallsyms *table, u64 address)
{
	struct kernel_symbol symbol;

	return kallsyms_at(table, address, &symbol) ? symbol.name : "";
}

static void kept_kernel_symbols_cover_nothing_more(void **state)
{
	AUTO(buffer_deinit) struct buffer text = {0};
	AUTO_DESTROY(kallsyms) struct kallsyms *table = NULL;
	const u64 base = 0xffffffff81abcde0;

	kallsyms_format(&text, &(struct kernel_symbol){"late", "[fs]", base + 0x9000, 0x3000});
	kallsyms_format(&text, &(struct kernel_symbol){"next", NULL, base + 0x10, 0x10});
	kallsyms_format(&text, &(struct kernel_symbol){"early", NULL, base, 0x10});
	buffer_add_text(&text, "0000000000000000 T hidden\nrubbish\nc0008000 T narrow\nc0008020 T "
			       "_etext\nc0008010 T cu");
	assert_ok(kallsyms_parse(&text, &table));

	assert_string_equal(kernel_name(table, base - 1), "");
	assert_string_equal(kernel_name(table, base + 0xf), "early");
	assert_string_equal(kernel_name(table, base + 0x10), "next");
	assert_string_equal(kernel_name(table, base + 0x20), "");
	assert_string_equal(kernel_name(table, base + 0xbfff), "late");
	assert_string_equal(kernel_name(table, base + 0xc000), "");
	assert_string_equal(kernel_name(table, 1), "");
	assert_string_equal(kernel_name(table, 0xc0008010), "narrow");
}

static void index_of_kernel_symbols_names_no_generated_code(void **state)
{
	static const char names[] = "read\0program", modules[] = "[fs]\0[bpf]";
	static const u64 entries[] = {16, 1 << 8 | 't', 32, UINT64_C(5) << 32 | 6 << 8 | 't'};
	const struct bytes parts[INDEX_PARTS] = {{(const u8 *)entries, sizeof entries},
						 {(const u8 *)names, sizeof names},
						 {(const u8 *)modules, sizeof modules}};
	AUTO_DESTROY(kallsyms) struct kallsyms *table = kallsyms_over(parts);

	assert_non_null(table);
	assert_string_equal(kernel_name(table, 20), "read");
	assert_string_equal(kernel_name(table, 40), "");
}

static void add_iterated(struct buffer *output, u64 address, const char *name, const char *module)
{
	struct iterated_symbol symbol = {address, .type = 't'};

	symbol.continued = module[0] || strlen(name) >= sizeof symbol.name;
	memcpy(symbol.name, name, MIN(strlen(name), sizeof symbol.name));
	buffer_add(output, &symbol, sizeof symbol);
	if (symbol.continued)
		buffer_printf(output, "%s%c%s%c", name, 0, module, 0);
}

static void iterated_symbols_may_be_cut_anywhere(void **state)
{
	static const char lengthy[] = "a_name_that_is_too_long_for_the_first_part_of_a_record";
	AUTO(buffer_deinit) struct buffer output = {0};
	struct kernel_symbol symbol;

	add_iterated(&output, 0x9000, "__pfx_first", "");
	add_iterated(&output, 0x9010, "first", "");
	add_iterated(&output, 0x9020, lengthy, "");
	add_iterated(&output, 0x1000, "read", "fs");
	add_iterated(&output, 0x1000, "read", "bpf");
	for (size_t cut = 0; cut <= output.size; cut++) {
		AUTO_DESTROY(kallsyms) struct kallsyms *table = NULL;
		struct cursor list = cursor_over(output.data, cut);

		assert_ok(kallsyms_create(0, &table));
		assert_true(symbol_iterator_take(table, &list));
		list.end = list.start + output.size;
		assert_true(symbol_iterator_take(table, &list));
		assert_int_equal(cursor_left(&list), 0);
		assert_ok(kallsyms_finish(table));
		assert_string_equal(kernel_name(table, 0x900f), "__pfx_first");
		assert_string_equal(kernel_name(table, 0x9010), "first");
		assert_string_equal(kernel_name(table, 0x9020), lengthy);
		assert_true(kallsyms_at(table, 0x1fff, &symbol));
		assert_string_equal(symbol.module, "[fs]");
		assert_string_equal(kernel_name(table, 0x2000), "");
	}
}

/* The next function that is neither a BPF program nor other code that may come and go. */
static bool next_lasting(const struct kallsyms *table, size_t *next, struct kernel_symbol *symbol)
{
	while (kallsyms_next(table, "*", next, symbol))
		if (!symbol->module || (!same_text(symbol->module, "[bpf]") &&
					!starts_with(symbol->module, "[__builtin__")))
			return true;
	return false;
}

static void iterator_lists_what_the_text_does(void **state)
{
	AUTO_DESTROY(kallsyms) struct kallsyms *text = NULL;
	AUTO_DESTROY(kallsyms) struct kallsyms *binary = NULL;
	AUTO(buffer_deinit) struct buffer output = {0};
	struct kernel_symbol expected, got;
	struct kernel_code code;
	size_t in_text = 0, in_binary = 0;

	AUTO_CLOSE int fd = proc_kernel_text(&code) ? symbol_iterator_open() : -1;
	if (fd < 0) {
		print_message("this takes root, kernel addresses, BPF and BTF\n");
		skip();
	}
	assert_ok(read_to_end(fd, GIB, &output));
	struct cursor list = cursor_over(output.data, output.size);
	assert_ok(kallsyms_create(0, &binary));
	assert_true(symbol_iterator_take(binary, &list));
	assert_ok(kallsyms_finish(binary));
	assert_ok(kallsyms_read(KALLSYMS_PATH, &text));
	while (next_lasting(text, &in_text, &expected)) {
		assert_true(next_lasting(binary, &in_binary, &got));
		assert_string_equal(got.name, expected.name);
		assert_string_equal(got.module ?: "", expected.module ?: "");
		assert_int_equal(got.start, expected.start);
		assert_true(got.size == expected.size || got.module);
	}
	assert_false(next_lasting(binary, &in_binary, &got));
	assert_true(in_text > 1000);
}

/* A perf map that grows, and the table of what has been read from it. */
struct followed_map {
	int fd;
	struct jit_file file;
	struct jit_table table;
};

static void followed_map_deinit(struct followed_map *map)
{
	close(map->fd);
	jit_table_deinit(&map->table);
}

static void append(struct followed_map *map, const char *text, u64 earliest, u64 latest)
{
	AUTO(buffer_deinit) struct buffer entries = {0};

	assert_ok(write_all(map->fd, text, strlen(text)));
	jit_start_entries(&entries);
	assert_ok(perf_map_read(&map->file, map->fd, (struct jit_window){earliest, latest},
				&entries));
	assert_ok(jit_table_add(&map->table, buffer_bytes(&entries)));
}

static const char *jit_name(struct followed_map *map, u64 address, u64 time)
{
	return jit_table_at(&map->table, address, time).symbol.name ?: "";
}

static void reused_address_is_named_only_when_certain(void **state)
{
	AUTO(followed_map_deinit) struct followed_map map = {memfd_create("map", 0)};

	append(&map, "1000 100 old\n2000 10 same\n", 100, 200);
	append(&map, "0x1080 0x100 new one\r\n2000 10 same\n", 500, 600);
	assert_string_equal(jit_name(&map, 0x1080, 50), "old");
	assert_string_equal(jit_name(&map, 0x1080, 499), "old");
	assert_string_equal(jit_name(&map, 0x1080, 550), "");
	assert_string_equal(jit_name(&map, 0x1080, 600), "new one");
	assert_string_equal(jit_name(&map, 0x1080, JIT_NO_TIME), "");
	assert_string_equal(jit_name(&map, 0x1100, JIT_NO_TIME), "new one");
	assert_string_equal(jit_name(&map, 0x2000, 550), "same");
	assert_false(jit_table_at(&map.table, 0x1180, 700).covered);
}

static void layers_are_found_as_by_going_through_all(void **state)
{
	AUTO(layers_deinit) struct layers layers = {0};
	u64 seed = 1;
	u32 found[40];

	/* Low addresses get hundreds of layers, and high ones a few. */
	for (int i = 0; i < 3000; i++) {
		u64 start = random_below(&seed, i % 2 ? 100 : 10000);

		assert_true(layers_add(&layers, start, start + random_below(&seed, 30)));
	}
	for (int i = 0; i < 4000; i++) {
		size_t first = random_below(&seed, 3000), checked = 0;
		struct layer_search search = {random_below(&seed, i % 2 ? 130 : 10000),
					      first,
					      first + random_below(&seed, 3001 - first),
					      i % 3,
					      found,
					      1 + (size_t)i % ARRAY_SIZE(found)};
		size_t count = layers_search(&layers, search);

		for (size_t step = 0; step < search.end - first && checked < search.most; step++) {
			size_t at = search.from_last ? search.end - 1 - step : first + step;

			if (layers.laid.items[at].start > search.address ||
			    layers.laid.items[at].end <= search.address)
				continue;
			assert_true(checked < count);
			assert_int_equal(found[checked++], at);
		}
		assert_int_equal(count, checked);
	}
}

/* The map lists them out of order, as when a jitdump's threads write late. */
static void each_of_many_functions_at_one_address_has_its_time(void **state)
{
	AUTO(followed_map_deinit) struct followed_map map = {memfd_create("map", 0)};
	char line[64];

	for (u64 i = 0; i < 500; i++) {
		u64 turn = i ^ 1;

		snprintf(line, sizeof line, "1000 10 query%" PRIu64 "\n", turn / 20);
		append(&map, line, 100 * turn + 10, 100 * turn + (turn % 20 ? 1999 : 20));
	}
	for (u64 query = 0; query < 25; query++) {
		snprintf(line, sizeof line, "query%" PRIu64, query);
		assert_string_equal(jit_name(&map, 0x1008, 2000 * query + 1950), line);
		assert_string_equal(jit_name(&map, 0x1008, 2000 * query + 15), query ? "" : line);
	}
}

static void map_is_followed_through_cut_lines_and_rewrites(void **state)
{
	AUTO(followed_map_deinit) struct followed_map map = {memfd_create("map", 0)};

	append(&map, "no entry\n1000 10 whole na", 1, 2);
	assert_string_equal(jit_name(&map, 0x1000, 3), "");
	append(&map, "me\n", 2, 3);
	assert_string_equal(jit_name(&map, 0x1000, 3), "whole name");
	assert_int_equal(lseek(map.fd, 0, SEEK_SET), 0);
	append(&map, "3000 10 rewritten\n4000 10 and longer than before\n", 3, 4);
	assert_string_equal(jit_name(&map, 0x3000, 5), "rewritten");
}

static void long_map_is_read_across_chunks(void **state)
{
	AUTO(followed_map_deinit) struct followed_map map = {memfd_create("map", 0)};
	AUTO(buffer_deinit) struct buffer text = {0};
	const u64 count = 40000;
	char name[32];

	for (u64 i = 1; i <= count; i++)
		buffer_printf(&text, "%" PRIx64 " 10 function %" PRIu64 "\n", i * 16, i);
	append(&map, buffer_text(&text), 1, 2);
	for (u64 i = 1; i <= count; i++) {
		snprintf(name, sizeof name, "function %" PRIu64, i);
		assert_string_equal(jit_name(&map, i * 16, 3), name);
	}
}

static void names_are_demangled_as_perf_prints_them(void **state)
{
	static const char *const pairs[][2] = {
		{"_ZNSt6vectorIiSaIiEE9push_backERKi",
		 "std::vector<int, std::allocator<int> >::push_back"},
		{"_Znwm@plt", "operator new@plt"},
		{"_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"},
		{"_RNvCs1234_7mycrate4work", "mycrate::work"},
		{"_Zrubbish", "_Zrubbish"},
		{"main", "main"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
		AUTO(buffer_deinit) struct buffer out = {0};
		demangle(&out, pairs[i][0]);
		assert_string_equal(buffer_text(&out), pairs[i][1]);
	}
}

/* Each template argument names the one before it twice. */
static void name_that_doubles_itself_stays_mangled(void **state)
{
	AUTO(buffer_deinit) struct buffer name = {0}, out = {0};

	buffer_add_text(&name, "_Z1fI1AIiE");
	for (const char *id = "123456789ABCDEFGHIJKLMNOPQRSTUVW"; *id; id++)
		buffer_printf(&name, "S0_IS%c_S%c_E", *id, *id);
	buffer_add_text(&name, "Evv");
	demangle(&out, buffer_text(&name));
	assert_string_equal(buffer_text(&out), buffer_text(&name));
}

static void paths_cannot_leave_their_root(void **state)
{
	char folder[] = "/tmp/perch-root-XXXXXX";
	int fd = -1;

	assert_non_null(mkdtemp(folder));
	AUTO_CLOSE int root = open(folder, O_PATH | O_DIRECTORY);
	close(openat(root, "inside", O_CREAT | O_WRONLY, 0600));
	assert_int_equal(symlinkat("/../inside", root, "link"), 0);

	assert_ok(path_open(root, "/../../link", &fd, NULL));
	close(fd);
	assert_error(path_open(root, "../../etc/passwd", &fd, NULL), "No such file");
	assert_error(path_open(root, "/..", &fd, NULL), "not a regular file");
	assert_int_equal(unlinkat(root, "link", 0) | unlinkat(root, "inside", 0) | rmdir(folder),
			 0);
}

static void bindings_survive_encoding(void **state)
{
	AUTO(bindings_deinit) struct bindings bindings = {0};
	AUTO(buffer_deinit) struct buffer encoded = {0};
	struct binary_identity identity = {"/a", .major = 8, .inode = 5, .generation = 9};
	struct build_id id = content_id((struct bytes){(const u8 *)"abc", 3});
	char text[BUILD_ID_TEXT_SIZE];

	/* Recordings hold such ids. The checksums are CRC-32's and Adler-32's published ones. */
	assert_string_equal(build_id_format(&id, text), "c0de000100000003352441c2024d0127");
	binding_encode(&encoded, &(struct binding){"/a", 8, 0, 5, 9, .id = id});
	assert_ok(bindings_decode(&bindings, "/a", buffer_bytes(&encoded)));
	assert_true(build_id_equal(&bindings_find(&bindings, &identity)->id, &id));
	identity.generation++;
	assert_null(bindings_find(&bindings, &identity));
	encoded.size--;
	assert_error(bindings_decode(&bindings, "/a", buffer_bytes(&encoded)), "damaged");
}

#define SURVEYED_ADDRESSES 3000

struct survey {
	struct binary *binary;
	u64 digests[SURVEYED_ADDRESSES];
	atomic_size_t inlined;
};

static struct error *survey_address(void *context, size_t index, unsigned worker)
{
	struct survey *survey = context;
	struct section text = binary_section(survey->binary, ".text");
	u64 address = text.address + hash_u64(index) % text.bytes.size, digest = 0;
	struct source_frame frames[64];
	size_t count = binary_source_at(survey->binary, address, frames, ARRAY_SIZE(frames));

	for (size_t i = 0; i < count; i++)
		digest = hash_pair(digest + frames[i].line, hash_text(frames[i].function ?: ""));
	survey->digests[index] = digest;
	survey->inlined += count > 1;
	return NULL;
}

static void survey_self(unsigned jobs, struct survey *survey)
{
	AUTO_DESTROY(finder) struct finder *finder = NULL;

	assert_ok(finder_create(&(struct finder_options){0}, &finder));
	assert_ok(finder_open(finder, "/proc/self/exe", &survey->binary));
	assert_ok(pool_for(jobs, SURVEYED_ADDRESSES, survey_address, survey));
}

static void threads_index_one_binary_together(void **state)
{
	static struct survey alone, together;

	survey_self(1, &alone);
	survey_self(8, &together);
	assert_true(alone.inlined > 50);
	assert_memory_equal(alone.digests, together.digests, sizeof alone.digests);
}

RUN_TESTS(cmocka_unit_test(ranges_agree_with_a_linear_search),
	  cmocka_unit_test(kept_kernel_symbols_cover_nothing_more),
	  cmocka_unit_test(index_of_kernel_symbols_names_no_generated_code),
	  cmocka_unit_test(iterated_symbols_may_be_cut_anywhere),
	  cmocka_unit_test(iterator_lists_what_the_text_does),
	  cmocka_unit_test(reused_address_is_named_only_when_certain),
	  cmocka_unit_test(layers_are_found_as_by_going_through_all),
	  cmocka_unit_test(each_of_many_functions_at_one_address_has_its_time),
	  cmocka_unit_test(map_is_followed_through_cut_lines_and_rewrites),
	  cmocka_unit_test(long_map_is_read_across_chunks),
	  cmocka_unit_test(names_are_demangled_as_perf_prints_them),
	  cmocka_unit_test(name_that_doubles_itself_stays_mangled),
	  cmocka_unit_test(paths_cannot_leave_their_root),
	  cmocka_unit_test(bindings_survive_encoding),
	  cmocka_unit_test(threads_index_one_binary_together))
