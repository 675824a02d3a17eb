/* Tracing data: layouts, fields, print formats, and the operands of static probes. */
#include <netinet/in.h>

#include "probe/operands.h"
#include "tracepoint/builder.h"
#include "tracepoint/print_pointer.h"
#include "tracepoint/printer.h"
#include "unit.h"

static const char layout[] = "name: sale\nID: 9\nformat:\n" TRACEPOINT_COMMON_FIELDS
			     "\tfield:int count;\toffset:8;\tsize:4;\tsigned:1;\n"
			     "\tfield:__data_loc char[] item;\toffset:12;\tsize:4;\tsigned:0;\n"
			     "\tfield:void * caller;\toffset:16;\tsize:8;\tsigned:0;\n"
			     "\tfield:char shop[4];\toffset:24;\tsize:4;\tsigned:0;\n"
			     "\tfield:u16 sizes[2];\toffset:28;\tsize:4;\tsigned:0;\n"
			     "\tfield:__rel_loc u8[] code;\toffset:32;\tsize:4;\tsigned:0;\n"
			     "\tfield:float price;\toffset:36;\tsize:4;\tsigned:1;\n";

static const struct {
	u64 common;
	i32 count;
	u32 item;
	u64 caller;
	char shop[4];
	u16 sizes[2];
	u32 code;
	float price;
	char rest[8];
} sale = {9,	    -5,		 5 << 16 | 40, 0x1010,		{'d', 'e', 'l', 'i'},
	  {3, 300}, 2 << 16 | 9, 1.5f,	       "pear\0\x01\xfe"};

static const struct bytes raw = {(const u8 *)&sale, sizeof sale};

#define AS_LIST "count=-5 item=pear caller=0x1010 shop=deli sizes=03002c01 code=01fe price=1.5"

static void encode(const char *print_format, struct buffer *data)
{
	AUTO(tracing_builder_deinit) struct tracing_builder builder = {0};
	AUTO(buffer_deinit) struct buffer text = {0};

	buffer_printf(&text, "%s\nprint fmt: %s\n", layout, print_format);
	assert_ok(tracing_builder_add(&builder, 9, "shop", buffer_text(&text)));
	assert_ok(tracing_builder_add(&builder, 4, "bank", "name: loan\nID: 4\n"));
	assert_ok(tracing_builder_encode(&builder, data));
}

static const struct tracepoint *load(const char *print_format, struct tracing *tracing)
{
	AUTO(buffer_deinit) struct buffer data = {0};

	encode(print_format, &data);
	assert_ok(tracing_parse(buffer_bytes(&data), tracing));
	return tracing_find(tracing, 9);
}

static const char *name_function(void *context, u64 address, u64 *start)
{
	*start = 0x1000;
	return "checkout";
}

static void expect(const char *print_format, const char *expected)
{
	AUTO(tracing_deinit) struct tracing tracing = {0};
	AUTO_DESTROY(tracing_printer) struct tracing_printer *printer = NULL;
	AUTO(buffer_deinit) struct buffer out = {0};
	const struct tracepoint *tracepoint = load(print_format, &tracing);

	assert_ok(tracing_printer_create(&(struct tracing_printer_options){&tracing, name_function},
					 &printer));
	tracing_print(printer, &out, tracepoint, raw);
	assert_string_equal(buffer_text(&out), expected);
}

static void fields_are_read_by_name(void **state)
{
	AUTO(tracing_deinit) struct tracing tracing = {0};
	const struct tracepoint *tracepoint = load("\"\"", &tracing);

	assert_true(tracepoint_is(tracepoint, "shop", "sale"));
	assert_true(tracepoint_is(tracing_find(&tracing, 4), "bank", "loan"));
	assert_null(tracing_find(&tracing, 5));
	assert_int_equal(field_number(tracepoint_field(tracepoint, "count"), raw), (u64)-5);
	assert_int_equal(field_item(tracepoint_field(tracepoint, "sizes"), raw, 2, 1), 300);
	assert_int_equal(field_item(tracepoint_field(tracepoint, "sizes"), raw, 2, 2), 0);
	assert_string_equal(tracepoint_field(tracepoint, "caller")->type, "void *");
	assert_null(tracepoint_field(tracepoint, "common_pid"));
}

static void fields_stay_inside_a_short_sample(void **state)
{
	AUTO(tracing_deinit) struct tracing tracing = {0};
	const struct tracepoint *tracepoint = load("\"\"", &tracing);

	for (size_t size = 1; size < raw.size; size++) {
		AUTO_FREE u8 *copy = malloc(size);
		AUTO(buffer_deinit) struct buffer out = {0};

		assert_non_null(copy);
		struct bytes cut = {memcpy(copy, raw.data, size), size};
		tracepoint_list_fields(&out, tracepoint, cut);
		assert_int_equal(field_text(tracepoint_field(tracepoint, "item"), cut).size,
				 size <= 40 ? 0 : MIN(size - 40, 4));
	}
}

static void cut_tracing_data_is_an_error(void **state)
{
	AUTO(buffer_deinit) struct buffer data = {0};

	encode("\"\"", &data);
	/* Older versions end before the last eight bytes. */
	for (size_t size = 10; size < data.size - 8; size++) {
		AUTO(tracing_deinit) struct tracing tracing = {0};
		assert_error(tracing_parse((struct bytes){(u8 *)data.data, size}, &tracing),
			     "ends early");
	}
}

static void plain_formats(void **state)
{
	expect("\"%d %u %lx %hhx\", REC->count, REC->count, ((unsigned long)(REC->count)), "
	       "REC->count",
	       "-5 4294967291 fffffffffffffffb fb");
	expect("\"[%-6s] \" \"\\\"%s\\\" 100%%\", REC->shop, __get_str(item)",
	       "[deli  ] \"pear\" 100%");
	expect("\"%p %08lx %.2f\", REC->caller, REC->caller, REC->price", "0x1010 00001010 1.50");
	expect("\"%s %s\", __print_hex(__get_dynamic_array(code), __get_dynamic_array_len(code)), "
	       "__print_dynamic_array(code, 1)",
	       "01 fe {0x1,0xfe}");
}

static void formats_that_take_an_evaluator(void **state)
{
	expect("\"%pS\", REC->caller", "checkout+0x10");
	expect("\"%u %s\", REC->sizes[1] / 100, REC->caller ? \"yes\" : \"no\"", "3 yes");
	expect("\"%s\", __print_flags(REC->caller, \"|\", { 0x10, \"A\" }, { 1 << 12, \"B\" })",
	       "A|B");
}

static void flags_and_symbols(void **state)
{
	expect("\"[%s]\", __print_flags(REC->caller & (1 | 2), \"|\", { 1, \"A\" }, { 2, \"B\" })",
	       "[]");
	expect("\"%s\", __print_flags(REC->caller, \"|\", { ENUM, \"A\" }, { 16, \"B\" }, { })",
	       "B|0x1000");
	expect("\"[%-7s] [%5s]\", __print_symbolic(REC->count, { -5, \"EIO\" }, { 0, NULL }), "
	       "__print_symbolic(REC->sizes[0], { (int)ENUM, \"A\" })",
	       "[EIO    ] [  0x3]");
	expect("\"%s\", __print_symbolic(REC->sizes[0], { NET_RX_SOFTIRQ, \"NET_RX\" })", "NET_RX");
}

static void what_only_the_kernel_knows_is_not_guessed(void **state)
{
	expect("\"age=%lu %s %d\", (jiffies - REC->caller) / 250, REC->count & ENUM ? \"a\" : "
	       "\"b\", "
	       "REC->count",
	       "age=? ? -5");
	expect("\"%p %d\", REC->caller + __ilog2_u32((sizeof(struct page)) - 1), REC->count",
	       "? -5");
}

static void arrays_and_what_pointers_point_to(void **state)
{
	expect("\"%.*s %.3s %c\", REC->sizes[0] - 1, REC->shop, __get_str(item), *__get_str(item)",
	       "de pea p");
	expect("\"%s %s\", __print_array(REC->sizes, 2, sizeof(u16)), __print_hex_str(REC->shop, "
	       "2)",
	       "3 300 6465");
	expect("\"%pI4 %pi4l %pM %4phC\", REC->shop, &REC->count, &REC->caller, REC->shop",
	       "100.101.108.105 255.255.255.251 10:10:00:00:00:00 64:65:6c:69");
	expect("\"%*pbl %20pb\", 64, &REC->caller, &REC->caller", "4,12 01010");
}

static void expect_pointed_to(const char *extension, struct bytes bytes, const char *expected)
{
	AUTO(buffer_deinit) struct buffer out = {0};

	assert_true(print_pointed_to(&out, extension, bytes, false));
	assert_string_equal(buffer_text(&out), expected);
	bytes.size--;
	assert_false(print_pointed_to(&out, extension, bytes, false));
}

static void addresses_and_uuids(void **state)
{
	struct sockaddr_in four = {AF_INET, htons(80), {htonl(INADDR_LOOPBACK)}};
	struct sockaddr_in6 six = {AF_INET6, htons(443), .sin6_addr = IN6ADDR_LOOPBACK_INIT};
	struct bytes sixteen = {(const u8 *)"\x20\x01\x0d\xb8\0\0\0\0\0\0\0\0\0\0\xab\x01", 16};

	expect_pointed_to("I6c", sixteen, "2001:db8::ab01");
	expect_pointed_to("I6", sixteen, "2001:0db8:0000:0000:0000:0000:0000:ab01");
	expect_pointed_to("U", sixteen, "20010db8-0000-0000-0000-00000000ab01");
	expect_pointed_to("UL", sixteen, "B80D0120-0000-0000-0000-00000000AB01");
	expect_pointed_to("ISpc", (struct bytes){(u8 *)&four, 8}, "127.0.0.1:80");
	expect_pointed_to("ISpc", (struct bytes){(u8 *)&six, 24}, "[::1]:443");
}

static void dangerous_formats_become_lists(void **state)
{
	AUTO(buffer_deinit) struct buffer deep = {0};
	AUTO(buffer_deinit) struct buffer long_sum = {0};

	expect("\"%d\", 1 << REC->sizes[1]", AS_LIST);
	expect("\"%pU\", REC->shop", AS_LIST);
	expect("\"%pI4\", 1", AS_LIST);
	expect("\"%d %d\", REC->count", AS_LIST);
	expect("\"%f\", REC->count", AS_LIST);
	buffer_add_text(&long_sum, "\"%d\", REC->count");
	for (int i = 0; i < 10000; i++)
		buffer_add_text(&long_sum, "+1");
	expect(buffer_text(&long_sum), AS_LIST);
	expect("\"%d\", 1 / (REC->count + 5)", AS_LIST);
	expect("\"%d\", REC->sizes[99999999]", AS_LIST);
	expect("\"%s\", __print_hex(REC->shop, REC->count)", AS_LIST);
	expect("\"%*d\", REC->count, 1", AS_LIST);
	expect("\"%999999999d\", REC->count", AS_LIST);
	expect("\"%n\", REC->count", AS_LIST);
	expect("\"%d\", unknown_function(REC->count)", AS_LIST);
	buffer_add_text(&deep, "\"%d\", ");
	buffer_fill(&deep, '(', 10000);
	buffer_add_text(&deep, "1");
	buffer_fill(&deep, ')', 10000);
	expect(buffer_text(&deep), AS_LIST);
}

static void expect_arguments(const char *operands, const char *elsewhere, const char *expected)
{
	struct probe_site sites[] = {{.operands = operands}, {.operands = elsewhere ?: operands}};
	AUTO(buffer_deinit) struct buffer out = {0};

	probe_static_arguments(&out, sites, 2, 0);
	assert_string_equal(buffer_text(&out), expected);
}

static void operands_of_static_probes(void **state)
{
	expect_arguments("", NULL, "");
	expect_arguments(
		"-4@%edi 8@-8(%rbp) 1@$5 2@%r10w 8@(%rax)", NULL,
		" arg1=%di:s32 arg2=-8(%bp):u64 arg3=\\5:u8 arg4=%r10:u16 arg5=+0(%ax):u64");
	expect_arguments("-4@w1 8@[sp, 16] 8@[x0] -4@7", NULL,
			 " arg1=%x1:s32 arg2=+16(%sp):u64 arg3=+0(%x0):u64 arg4=\\7:s32");
	expect_arguments("8f@%xmm0 4@total(%rip) 4@(%rax,%rdx,4) 1@%ah 8@%rsi", NULL,
			 " arg5=%si:u64");
	expect_arguments("4@%eax 4@%ebx", "8@%rax 4@$1", " arg2=%bx:u32");
}

RUN_TESTS(cmocka_unit_test(fields_are_read_by_name),
	  cmocka_unit_test(fields_stay_inside_a_short_sample),
	  cmocka_unit_test(cut_tracing_data_is_an_error), cmocka_unit_test(plain_formats),
	  cmocka_unit_test(formats_that_take_an_evaluator), cmocka_unit_test(flags_and_symbols),
	  cmocka_unit_test(what_only_the_kernel_knows_is_not_guessed),
	  cmocka_unit_test(arrays_and_what_pointers_point_to),
	  cmocka_unit_test(addresses_and_uuids), cmocka_unit_test(dangerous_formats_become_lists),
	  cmocka_unit_test(operands_of_static_probes))
