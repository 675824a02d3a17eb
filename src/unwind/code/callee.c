/*
 * Tells the functions that never return, such as abort() and whatever throws or calls longjmp().
 *
 * A compiler puts unrelated code right after a call of one: another block of the function, with
 * other arguments pushed, or another function. A path that ran on there would find a wrong frame.
 */
#include <stdatomic.h>

#include "base/hash.h"
#include "unwind/code/scanner.h"
#include "unwind/tables/table.h"

/* The instructions that a PLT stub has at most. */
#define STUB_LENGTH 5
/* Calls that are nested deeper than this are taken to return. */
#define CALL_DEPTH_LIMIT 2

static bool is_known_never_to_return(const char *name)
{
	static const char *const prefixes[] = {
		"abort@",
		"exit@",
		"_exit@",
		"_Exit@",
		"quick_exit@",
		"pthread_exit@",
		"thrd_exit@",
		"err@",
		"errx@",
		"verr@",
		"verrx@",
		"longjmp@",
		"_longjmp@",
		"siglongjmp@",
		"__longjmp_chk@",
		"__assert_",
		"__chk_fail@",
		"_dl_fatal_printf@",
		"__stack_chk_fail@",
		"__pthread_unwind_next@",
		"_Unwind_Resume@",
		"__cxa_bad_",
		"__cxa_call_",
		"__cxa_rethrow@",
		"__cxa_throw",
		"_ZSt9terminatev@",
		"_ZSt17rethrow_exception",
		"_ZSt21__glibcxx_assert_fail",
	};

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (starts_with(name, prefixes[i]))
			return true;
	/* std::__throw_length_error() and its like */
	return starts_with(name, "_ZSt") && strstr(name, "__throw_");
}

static bool stub_may_return(const struct unwind_table *table, u64 stub)
{
	u64 start;
	const char *name = unwind_table_name(table, start_at(stub), &start);

	return !name || !is_known_never_to_return(name);
}

/*
 * A path that runs on from a call that was wrongly taken to return is still in the callee's frame
 * when it comes to another function's return. So that one is passed by.
 */
static bool finds_way_back(struct scan scan, u64 callee)
{
	struct scanner scanner;
	const struct value *registers = scanner.path.registers, *sp = &registers[TRACKED_SP];
	const i32 popped = has_link_register(scan.arch) ? 0 : scan.arch->word_size;

	scanner_init(&scanner, scan, start_at(callee));
	while (scanner_next(&scanner) && scanner.path.doubt < DOUBT_OF_STRAYING) {
		enum flow flow = scanner_run(&scanner);

		if (scanner.last.is_tail_call && scanner.instructions <= STUB_LENGTH)
			return stub_may_return(scan.table, callee);
		if (flow == FLOW_RETURN && (!is_from_sp(*sp) || sp->offset == popped))
			return true;
		/* longjmp() loads the stack pointer and the frame pointer before it jumps. */
		if (flow == FLOW_COMPUTED_JUMP &&
		    (is_address(*sp) || is_address(registers[TRACKED_FP])))
			return true;
	}
	return scanner.path.doubt < DOUBT_OF_STRAYING && !scanner_saw_all(&scanner);
}

/* A slot has the question, and the answer in its lowest bit. */
bool callee_may_return(struct scan scan, u64 callee)
{
	if (scan.call_depth == CALL_DEPTH_LIMIT)
		return true;

	u64 question = callee * (CALL_DEPTH_LIMIT + 1) + ++scan.call_depth;
	_Atomic u64 *slot = &scan.table->known_callees[hash_u64(question) % KNOWN_CALLEE_SLOTS];
	u64 known = atomic_load_explicit(slot, memory_order_relaxed);

	if (known >> 1 != question) {
		scan.through_switches = scan.looks_aside = false;
		known = question << 1 | finds_way_back(scan, callee);
		if (scan_has_budget(scan))
			atomic_store_explicit(slot, known, memory_order_relaxed);
	}
	return known & 1;
}
