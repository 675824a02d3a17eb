/* Chooses, for one address, the best evidence of where the caller is. */
#include "unwind/rule.h"

#include "unwind/code/go.h"
#include "unwind/code/scan.h"
#include "unwind/tables/table.h"

/*
 * Where calls push the return address, only a CFA that hangs on the frame pointer shows that the
 * register is one. Elsewhere a function saves the pair in order to point to it.
 */
static struct rule note_record(struct rule rule, const struct architecture *arch)
{
	rule.keeps_record |= rule_saves_record(&rule, arch) &&
			     (rule.cfa_from_fp ? rule.cfa_offset == -(i64)rule.fp_offset
					       : has_link_register(arch));
	return rule;
}

/* False unless the register is unchanged, which gives 0, or saved below the CFA. */
static bool recipe_as_offset(struct recipe recipe, i32 *offset)
{
	*offset = recipe.operand;
	return recipe.kind == RECIPE_SAME || (recipe.kind == RECIPE_AT_CFA && recipe.operand < 0);
}

static struct rule rule_of_row(const struct cfi_row *row, const struct architecture *arch)
{
	struct rule rule = {
		.kind = RULE_TABLE,
		.cfa_offset = row->cfa_offset,
		.cfa_from_fp = row->cfa_register == arch->fp,
	};

	if (row->recipes[row->return_column].kind == RECIPE_UNDEFINED)
		return rule_of_kind(RULE_OUTERMOST);
	if (row->signal_frame || row->cfa_expression || row->return_column != arch->link ||
	    (!rule.cfa_from_fp && row->cfa_register != arch->sp) ||
	    row->recipes[arch->sp].kind != RECIPE_SAME ||
	    !recipe_as_offset(row->recipes[arch->link], &rule.return_offset) ||
	    !recipe_as_offset(row->recipes[arch->fp], &rule.fp_offset))
		return rule_of_kind(RULE_ROW);
	return note_record(rule, arch);
}

void row_for_signal_frame(const struct architecture *arch, struct cfi_row *row)
{
	*row = (struct cfi_row){
		.cfa_register = arch->sp, .return_column = arch->pc, .signal_frame = true};
	for (unsigned number = 0; number < REGISTER_LIMIT; number++) {
		u16 offset = arch->signal_frame->offsets[number];
		row->recipes[number] =
			(struct recipe){offset ? RECIPE_AT_CFA : RECIPE_UNDEFINED, offset};
	}
}

/* A thread that is inside the system call has its address just past the trampoline. */
static bool in_signal_trampoline(const struct unwind_table *table, struct frame_address place)
{
	const struct signal_frame *frame = table->arch->signal_frame;

	for (u64 back = 0; frame && back <= (place.interrupted ? frame->trampoline.size : 0);
	     back++)
		if (code_matches(&table->source.code, place.address - back, frame->trampoline))
			return true;
	return false;
}

/* makecontext() and its like start a stack with the address of a function in place of a caller. */
static bool is_planted_function(struct unwind_table *table, u64 address)
{
	struct fde fde;

	return unwind_table_find(table, address, &fde) && fde.start == address &&
	       !table->arch->follows_call(&table->source.code, address);
}

static bool is_in_starter(const struct unwind_table *table, struct frame_address place)
{
	u64 start;
	const char *name = table->source.starter ? unwind_table_name(table, place, &start) : NULL;

	return name && strstr(name, table->source.starter);
}

/* For a function whose stack pointer does not lead to its return. */
static struct rule rule_from_aside(struct scan scan, struct frame_address place,
				   struct rule otherwise)
{
	struct rule rule;

	scan.looks_aside = true;
	return scan_to_return(scan, place, &rule) && rule_looks_aside(&rule) ? rule : otherwise;
}

/* Assembly calls its own subroutines without the frame that the ABI asks for. */
static struct rule rule_of_bare_caller(struct scan scan, struct frame_address place)
{
	struct rule rule;

	scan.through_switches = false;
	scan.allows_bare_calls = true;
	if (place.interrupted || !scan_to_return(scan, place, &rule) || !rule.bare_call ||
	    rule.cfa_from_fp || rule.cfa_offset != scan.arch->word_size)
		return rule_of_kind(RULE_UNKNOWN);
	return rule;
}

/* From the surest evidence to the least. */
static struct rule rule_from_code(const struct unwind_table *table, struct scan scan,
				  struct frame_address place)
{
	struct rule rule;
	u64 start;

	if (!place.interrupted && scan.arch->ends_thread &&
	    scan.arch->ends_thread(scan.code, place.address))
		return rule_of_kind(RULE_OUTERMOST);
	if (scan_to_return(scan, place, &rule))
		return rule;
	if (rule.loses_sp)
		return rule_from_aside(scan, place, rule);
	if (scan_from_branch(scan, place, &rule))
		return rule;
	if (scan_from_start(scan, table->source.entry_point, place, &rule) &&
	    rule.kind != RULE_FRAME)
		return rule_of_kind(RULE_OUTERMOST);

	scan.through_switches = true;
	if (unwind_table_name(table, place, &start) && scan_for_prologue(scan, start, place, &rule))
		return rule;
	if (!scan_for_prologue(scan, 0, place, &rule) &&
	    !(scan_to_return(scan, place, &rule) && rule.kind == RULE_CODE))
		return rule_of_bare_caller(scan, place);
	if (rule.kind == RULE_CODE)
		rule.kind = RULE_LIKELY;
	return rule;
}

static struct rule rule_without_entry(struct unwind_table *table, struct frame_address place)
{
	i64 budget = SCAN_BUDGET;
	struct scan scan = {table->arch, &table->source.code, table, &budget};
	u64 start;
	const char *name = table->source.is_go ? unwind_table_name(table, place, &start) : NULL;

	if (name)
		return rule_for_go(table, place, name, start);
	return note_record(rule_from_code(table, scan, place), table->arch);
}

struct rule rule_for_binary(struct unwind_table *table, struct frame_address place,
			    struct cfi_row *row)
{
	u64 inside = address_inside(place);
	struct fde fde;
	bool covered = unwind_table_find(table, inside, &fde);

	/* Only an address at the edge of an entry can be one of the odd kinds. */
	bool ordinary = covered && !fde.cie.signal_frame && place.address < fde.end;

	/* The kernel's layout comes first: some tables leave most of a signal frame out. */
	if (!ordinary && in_signal_trampoline(table, place)) {
		row_for_signal_frame(table->arch, row);
		return rule_of_kind(RULE_ROW);
	}
	if (!ordinary && !place.interrupted && is_planted_function(table, place.address))
		return (struct rule){.kind = RULE_OUTERMOST, .planted = true};
	if (is_in_starter(table, place))
		return rule_of_kind(RULE_OUTERMOST);
	if (!covered)
		return rule_without_entry(table, place);
	return row_compute(&fde, inside, row) ? rule_of_row(row, table->arch)
					      : rule_of_kind(RULE_BROKEN);
}

bool unwind_table_has_caller(struct unwind_table *table, u64 address, bool *has_caller)
{
	struct cfi_row row;
	struct fde fde;

	if (!unwind_table_find(table, address, &fde) || !row_compute(&fde, address, &row))
		return false;
	*has_caller = row.recipes[row.return_column].kind != RECIPE_UNDEFINED &&
		      !is_in_starter(table, (struct frame_address){address, true}) &&
		      !(address == fde.start && is_planted_function(table, address));
	return true;
}

struct rule rule_for_generated(const struct architecture *arch, const struct unwind_code *code,
			       struct frame_address place)
{
	struct rule rule;

	if (!scan_to_return((struct scan){arch, code}, place, &rule))
		return rule_of_kind(RULE_GENERATED);
	rule.loses_sp = false; /* the virtual machine leaves a note of it, or has no need of it */
	/* JIT compilers are asked to keep frame pointers, and only that saves this pair. */
	rule.keeps_record |= rule_saves_record(&rule, arch);
	return rule;
}
