/* The frames that are read from the code of real binaries are those in their unwind tables. */
#include <fcntl.h>
#include <inttypes.h>

#include "model/walk.h"
#include "object/binary.h"
#include "object/locate/search.h"
#include "unit.h"
#include "unwind/rule.h"
#include "unwind/tables/table.h"

/* In each binary, evenly spread. ORACLE_PLACES in the environment asks for another number. */
#define PLACES 8000
#define BYTES_PER_PLACE 4

struct subject {
	const char *path;
	unsigned percent_known; /* at least. The rest is mostly code that only exceptions reach */
};

enum verdict {
	RIGHT,
	WRONG,
	UNKNOWN,  /* the code did not show the frame */
	UNJUDGED, /* the tables can neither confirm the rule nor deny it */
	VERDICT_COUNT
};

struct oracle {
	struct unwind_table *whole, *bare;
	u64 stride, places;
	u64 counts[VERDICT_COUNT];
};

static enum verdict judge_offsets(const struct rule *truth, const struct rule *rule,
				  struct frame_address place)
{
	if (rule->cfa_from_fp != truth->cfa_from_fp)
		return truth->keeps_record ? UNJUDGED : WRONG;
	/* Clang's tables are sometimes late to tell of one push or pop. */
	if (rule->cfa_offset != truth->cfa_offset)
		return place.interrupted && abs(rule->cfa_offset - truth->cfa_offset) == 8
			       ? UNJUDGED
			       : WRONG;
	if (rule->return_offset == truth->return_offset)
		return RIGHT;
	/* For a while, a return address is both in the link register and on the stack. */
	return place.interrupted && !(rule->return_offset && truth->return_offset) ? UNJUDGED
										   : WRONG;
}

static enum verdict judge(const struct architecture *arch, const struct rule *truth,
			  const struct rule *rule, struct frame_address place)
{
	bool is_on_top = place.interrupted && !has_link_register(arch) && !truth->cfa_from_fp &&
			 truth->cfa_offset == arch->word_size;

	if (truth->kind != RULE_TABLE || rule->kind == RULE_OUTERMOST)
		return UNJUDGED;
	if (rule->kind >= RULE_LIKELY && is_on_top)
		return RIGHT;
	if (rule->kind == RULE_UNKNOWN)
		return UNKNOWN;
	if (rule->kind != RULE_FRAME)
		return judge_offsets(truth, rule, place);
	if (truth->keeps_record)
		return RIGHT;
	/* The tables may be late to say that the frame pointer is set. */
	return rule_saves_record(truth, arch) && truth->cfa_offset == 2 * arch->word_size ? UNJUDGED
											  : WRONG;
}

static void examine(struct oracle *oracle, struct frame_address place)
{
	struct cfi_row row;

	if (oracle->places++ % oracle->stride)
		return;

	struct rule truth = rule_for_binary(oracle->whole, place, &row);
	struct rule rule = rule_for_binary(oracle->bare, place, &row);
	enum verdict verdict = judge(oracle->bare->arch, &truth, &rule, place);

	oracle->counts[verdict]++;
	if (verdict == WRONG)
		print_message("%" PRIx64 ", %s: kind %d with %s%+d, for %s%+d\n", place.address,
			      place.interrupted ? "interrupted" : "returned to", rule.kind,
			      rule.cfa_from_fp ? "fp" : "sp", rule.cfa_offset,
			      truth.cfa_from_fp ? "fp" : "sp", truth.cfa_offset);
}

/* Padding may never run, and then the tables do not describe it. */
static void examine_function(struct oracle *oracle, const struct fde *fde)
{
	const struct unwind_table *table = oracle->whole;

	for (u64 at = fde->start; at < fde->end;) {
		struct instruction instruction = {0};

		if (!table->arch->decode(code_at(&table->source.code, at), &instruction))
			return;
		if (!instruction.is_padding)
			examine(oracle, (struct frame_address){at, true});
		at += instruction.length;
		if (instruction.flow == FLOW_CALL)
			examine(oracle, (struct frame_address){at, false});
	}
}

/* No stripping takes the names of a binary's imports. */
static const char *name_stub(void *binary, u64 address, u64 *start)
{
	struct symbol symbol;

	if (!binary_symbol_at(binary, address, &symbol) || !ends_with(symbol.name, "@plt"))
		return NULL;
	*start = symbol.start;
	return symbol.name;
}

static void examine_binary(struct oracle *oracle, struct binary *binary)
{
	AUTO_DESTROY(unwind_table) struct unwind_table *whole = walker_load_table(binary);
	AUTO_DESTROY(unwind_table)
	struct unwind_table *bare = unwind_table_create(&(struct unwind_source){
		.arch = whole->source.arch,
		.entry_point = whole->source.entry_point,
		.code = whole->source.code,
		.function_at = name_stub,
	});
	const char *asked = getenv("ORACLE_PLACES");
	u64 places = asked ? strtoull(asked, NULL, 10) : PLACES, offset = 0;
	struct section text = binary_section(binary, ".text");
	struct fde fde;

	*oracle = (struct oracle){whole, bare};
	oracle->stride = text.bytes.size / BYTES_PER_PLACE / places + 1;
	do {
		if (fde_parse(&whole->eh_frame.section, offset, &fde) && fde.start >= text.address)
			examine_function(oracle, &fde);
	} while (entry_skip(&whole->eh_frame.section, &offset));
}

static void code_and_tables_agree(void **state)
{
	const struct subject *subject = *state;
	int fd = open(subject->path, O_RDONLY | O_CLOEXEC);
	struct search search = {0};
	struct elf_file *file;
	struct binary *binary;
	struct oracle oracle;
	const u64 *counts = oracle.counts;

	if (fd < 0) {
		print_message("%s is not installed\n", subject->path);
		skip();
	}
	assert_ok(elf_file_map(fd, subject->path, NULL, &file));
	close(fd);
	assert_ok(binary_create(file, subject->path, &search, &binary));
	examine_binary(&oracle, binary);
	binary_destroy(binary);
	search_deinit(&search);

	print_message("%" PRIu64 " right, %" PRIu64 " wrong, %" PRIu64 " unknown\n", counts[RIGHT],
		      counts[WRONG], counts[UNKNOWN]);
	assert_int_equal(counts[WRONG], 0);
	assert_true(counts[RIGHT] > PLACES / 2);
	assert_true(100 * counts[RIGHT] >=
		    subject->percent_known * (counts[RIGHT] + counts[UNKNOWN]));
}

#define SUBJECT(path, percent_known)                                            \
	{                                                                       \
		path, code_and_tables_agree, .initial_state = &(struct subject) \
		{                                                               \
			path, percent_known                                     \
		}                                                               \
	}

RUN_TESTS(SUBJECT("/usr/lib/llvm-14/lib/libclang-cpp.so.14", 99),
	  SUBJECT("/usr/lib/gcc/x86_64-linux-gnu/12/cc1plus", 97),
	  SUBJECT("/usr/lib/x86_64-linux-gnu/libsqlite3.so.0", 99),
	  SUBJECT("/usr/lib/x86_64-linux-gnu/libstdc++.so.6", 88), SUBJECT("/usr/bin/python3", 99),
	  SUBJECT("/usr/bin/perl", 99), SUBJECT("/bin/bash", 99),
	  SUBJECT("/usr/aarch64-linux-gnu/lib/libc.so.6", 95))
