#include "unwind/code/go.h"

#include "unwind/code/scan.h"
#include "unwind/tables/table.h"

/* Only the runtime switches stacks, and all of it lies this near to its assembly. */
#define RUNTIME_SPAN MIB
#define FUNCTION_SIZE_LIMIT (256 * KIB)

/* Whether it is the function, under either of the names that Go's two conventions give it. */
static bool is_function(const char *name, const char *function)
{
	return starts_with(name, function) &&
	       (!name[strlen(function)] || same_text(name + strlen(function), ".abi0"));
}

static bool is_root(const char *name)
{
	/* The last two start the scheduler's own stack afresh, and never return. */
	static const char *const roots[] = {"runtime.goexit", "runtime.rt0_go", "runtime.mstart",
					    "runtime.mcall", "runtime.morestack"};

	for (size_t i = 0; i < ARRAY_SIZE(roots); i++)
		if (is_function(name, roots[i]))
			return true;
	return false;
}

/* Go keeps frame pointers, except in small leaves and in the assembly that switches stacks. */
struct rule rule_for_go(const struct unwind_table *table, struct frame_address place,
			const char *name, u64 start)
{
	struct scan scan = {table->arch, &table->source.code};
	struct rule rule;

	if (is_root(name))
		return rule_of_kind(RULE_OUTERMOST);
	if (!scan_to_return(scan, place, &rule) && !scan_from_start(scan, start, place, &rule))
		return rule_of_kind(RULE_FRAME);
	rule.keeps_record |= rule_saves_record(&rule, scan.arch);
	return rule;
}

static u64 start_of(const struct unwind_table *table, u64 address)
{
	u64 start;

	return unwind_table_name(table, (struct frame_address){address, true}, &start) ? start : 0;
}

/* A closure is made from its code's address. One without variables is a constant that holds it. */
static bool refers_to(const struct unwind_table *table, u64 address, u64 function)
{
	struct bytes word = code_at(&table->source.code, address);

	return address == function || (word.size >= sizeof(u64) && load_u64(word.data) == function);
}

/* The places that could have made the missing call. */
struct sites {
	unsigned count;
	u64 last, function; /* `function` is 0 if they lie in several */
};

static void add_site(struct sites *sites, u64 site, u64 function)
{
	sites->function = !sites->count++ || sites->function == function ? function : 0;
	sites->last = site;
}

/* Finds a function's calls of `callee`, and those of them that hand it `passed`. */
static void find_sites(const struct unwind_table *table, u64 function, u64 callee, u64 passed,
		       struct sites *all, struct sites *passing)
{
	bool prepared = false;

	for (u64 at = function; at - function < FUNCTION_SIZE_LIMIT;) {
		struct instruction instruction = {0};

		if (!table->arch->decode(code_at(&table->source.code, at), &instruction))
			return;
		u64 target = at + (u64)instruction.target;
		if (instruction.flow != FLOW_NEXT && start_of(table, at) != function)
			return;
		at += instruction.length;
		if (instruction.flow == FLOW_NEXT && instruction.target && passed)
			prepared |= refers_to(table, target, passed);
		if (instruction.flow != FLOW_CALL || target != callee)
			continue;
		add_site(all, at, function);
		if (prepared)
			add_site(passing, at, function);
		prepared = false;
	}
}

/* For a caller that was itself reached through a pointer, as the start of a goroutine is. */
static void find_sites_in_runtime(const struct unwind_table *table, u64 callee, u64 passed,
				  struct sites *passing)
{
	const struct architecture *arch = table->arch;
	struct sites all = {0};
	u64 searched = 0, target;

	for (u64 at = callee - MIN(callee, RUNTIME_SPAN); at < callee + RUNTIME_SPAN;
	     at += arch->code_alignment) {
		if (!arch->direct_call(&table->source.code, at, &target) || target != callee)
			continue;
		u64 function = start_of(table, at - 1);
		if (function && function != searched)
			find_sites(table, function, callee, passed, &all, passing);
		searched = function;
	}
}

u64 go_fill_gap(const struct unwind_table *table, struct go_gap gap)
{
	struct sites all = {0}, passing = {0};
	u64 callee = start_of(table, gap.frameless), caller;

	if (!callee || !table->arch->decode)
		return 0;
	if (table->arch->direct_call(&table->source.code, gap.next_frame, &caller))
		find_sites(table, caller, callee, gap.passed, &all, &passing);
	if (!all.count && gap.passed)
		find_sites_in_runtime(table, callee, gap.passed, &passing);

	/* Where only the function is sure, its first instruction stands for it. */
	const struct sites *best = passing.count ? &passing : &all;
	return best->count == 1 ? best->last : best->function ? best->function + 1 : 0;
}
