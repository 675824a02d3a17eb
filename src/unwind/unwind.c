/* Unwinds one sample, frame by frame. */
#include "unwind/guide.h"
#include "unwind/tables/table.h"
#include "unwind/trail.h"

static u64 mask_of(unsigned bits)
{
	return UINT64_MAX >> (64 - bits);
}

const struct unwind_region *trail_locate(struct trail *trail, u64 *address)
{
	/* A recording does not say how wide addresses are, and so how much of one is signature. */
	/* NOLINTNEXTLINE(*NullDereference): a trail has an architecture */
	for (const u8 *bits = trail->arch->address_bits; *bits; bits++) {
		u64 stripped = *address & mask_of(*bits);
		const struct unwind_region *region =
			cache_region(trail->unwinder, trail->sample->space, stripped);

		if (region) {
			*address = stripped;
			return region;
		}
	}
	return NULL;
}

bool trail_enter(struct trail *trail, struct position caller)
{
	const struct unwind_region *region = trail_locate(trail, &caller.pc);

	if (!region)
		return trail_end(trail, STACK_CUT_NO_MAP);
	trail->region = *region;
	trail->at = caller;
	return trail_add(trail, caller.pc + caller.interrupted, caller.sp_is_bound ? 0 : caller.sp);
}

static const struct rule *find_rule(struct trail *trail, const struct unwind_region *region,
				    struct frame_address place)
{
	static const struct rule unknown = {.kind = RULE_UNKNOWN};
	static const struct rule by_frame = {.kind = RULE_GENERATED, .keeps_record = true};
	const struct unwind_sample *sample = trail->sample;
	struct cfi_row row;

	if (!region->table && !region->generated)
		return &unknown;
	if (!region->table && !sample->generated.at)
		return &by_frame;

	/* Tables lie at even addresses. */
	u64 owner = region->table ? (uintptr_t)region->table : sample->generated_version | 1;
	struct rule_key key = rule_key_of(owner, place);
	struct cached_rule *cached = cache_rule_slot(trail->unwinder, key);

	if (!same_key(cached->key, key)) {
		cached = cache_rule_pair(trail->unwinder, key);
		cached[1] = cached[0];
		cached->key = key;
		cached->rule = region->table
				       ? rule_for_binary(region->table, place, &row)
				       : rule_for_generated(trail->arch, &sample->generated, place);
	}
	return &cached->rule;
}

struct rule trail_rule(struct trail *trail)
{
	return *find_rule(trail, &trail->region, trail_place(trail));
}

bool trail_could_return_to(struct trail *trail, u64 address)
{
	const struct unwind_region *region = trail_locate(trail, &address);

	if (!region || !region->table)
		return region;

	/* Go's runtime makes up calls to preempt and to panic. */
	const struct unwind_source *source = &region->table->source;
	struct frame_address place = {address - region->bias};
	return source->is_go || trail->arch->follows_call(&source->code, place.address) ||
	       trail_ends_signal(trail, address);
}

bool trail_ends_signal(struct trail *trail, u64 address)
{
	const struct unwind_region *region = trail_locate(trail, &address);
	const struct signal_frame *frame = trail->arch->signal_frame;

	return frame && region && region->table &&
	       code_matches(&region->table->source.code, address - region->bias, frame->trampoline);
}

bool trail_could_be_called_by(struct trail *trail, u64 caller, u64 from, u64 to)
{
	const struct unwind_region *region = trail_locate(trail, &caller);
	u64 callee;

	if (!region || !region->table || region->table->source.is_go || !trail->region.table ||
	    !trail->arch->direct_call(&region->table->source.code, caller - region->bias,
				      &callee) ||
	    !region_holds(region, callee + region->bias) || callee + region->bias == from)
		return true;
	/* No branch leads to another binary, but a PLT stub does. */
	if (!region_holds(region, from))
		return cache_may_lead_to(trail->unwinder, region->table, callee, 0, 0);
	return cache_may_lead_to(trail->unwinder, region->table, callee, from - region->bias,
				 to - region->bias);
}

/*
 * The commonest step by far: a cached rule from tables, to a caller in the same binary. This takes
 * as many of those as it can with the position in registers, and leaves all else to trail_step().
 */
static void run_through_binary(struct trail *trail)
{
	const struct stack_copy stack = trail->stack;
	const struct unwind_region region = trail->region;
	const u64 address_mask = trail->address_mask;
	struct unwinder *unwinder = trail->unwinder;
	u64 pc = trail->at.pc, sp = trail->at.sp, fp = trail->at.fp;
	u64 *first = trail->result.frames + trail->result.count, *next = first;
	u64 *next_sp = trail->result.stack_pointers + trail->result.count;

	for (const u64 *end = trail->result.frames + trail->result.capacity; next < end;) {
		struct rule_key key = rule_key_of((uintptr_t)region.table,
						  (struct frame_address){pc - region.bias});
		const struct cached_rule *cached = cache_rule_slot(unwinder, key);
		const struct rule *rule = &cached->rule;
		u64 cfa = (rule->cfa_from_fp ? fp : sp) + (u64)(i64)rule->cfa_offset, caller;

		if (!same_key(cached->key, key) || rule->kind != RULE_TABLE ||
		    !rule->return_offset || cfa <= sp ||
		    !stack_read(&stack, cfa + (u64)(i64)rule->return_offset, &caller) ||
		    !(caller &= address_mask) || !region_holds(&region, caller) ||
		    (rule->fp_offset && !stack_read(&stack, cfa + (u64)(i64)rule->fp_offset, &fp)))
			break;
		*next++ = pc = caller;
		*next_sp++ = sp = cfa;
	}
	if (next > first) {
		trail->at = (struct position){pc, sp, fp};
		trail->registers.known = 0;
		trail->result.count += (size_t)(next - first);
	}
}

static void read_registers(const struct architecture *arch, const struct unwind_sample *sample,
			   struct registers *registers)
{
	const u8 *word = sample->registers.data;
	size_t left = sample->registers.size / sizeof(u64);

	registers->known = 0;
	for (u64 mask = sample->register_mask; mask && left; mask &= mask - 1, left--) {
		unsigned bit = (unsigned)__builtin_ctzll(mask);

		if (arch->sample_mask >> bit & 1)
			registers_set(registers, arch->sample_numbers[bit],
				      load_u64(word) & mask_of(8 * arch->word_size));
		word += sizeof(u64);
	}
}

/* Sets the trail at the sampled frame. */
static bool trail_start(struct trail *trail)
{
	const struct architecture *arch = trail->arch;
	struct position *at = &trail->at;

	trail->result.count = 0;
	trail->result.ends_at_zero = false;
	*at = (struct position){.interrupted = true};
	read_registers(arch, trail->sample, &trail->registers);
	registers_get(&trail->registers, arch->fp, &at->fp);
	bool has_sp = registers_get(&trail->registers, arch->sp, &at->sp);
	if (!registers_get(&trail->registers, arch->pc, &at->pc) ||
	    !trail_add(trail, at->pc, at->sp) || !has_sp)
		return trail_end(trail, STACK_CUT_ARCH);
	trail->stack.start = at->sp;
	if (!trail->stack.size && trail->sample->stack_fell_short && arch->may_be_in_exec &&
	    arch->may_be_in_exec(&trail->registers)) {
		trail->result.count = 0; /* the registers are those of a program that is gone */
		return trail_end(trail, STACK_WHOLE);
	}

	const struct unwind_region *region =
		cache_region(trail->unwinder, trail->sample->space, at->pc);
	if (!region)
		return trail_end(trail, STACK_CUT_NO_MAP);
	trail->region = *region;
	if (region->table && arch->is_new_thread &&
	    arch->is_new_thread(&trail->registers, &region->table->source.code, region->bias))
		return trail_end(trail, STACK_WHOLE);
	return true;
}

static bool step_with_guide(struct trail *trail, const struct unwind_guide *guide)
{
	struct unwind_result *result = &trail->result;
	struct unwind_frame at = {trail->at.pc, trail->at.sp, trail->at.fp, trail->at.interrupted};
	size_t first = --result->count;

	if (!at.interrupted)
		trail->registers.known = 0;
	bool goes_on = guide->walk(guide->context, &trail->stack, &trail->registers, &at, result);
	memset(result->stack_pointers + first, 0, (result->count - first) * sizeof(u64));
	if (!goes_on)
		return result->cut == STACK_CUT_COPY &&
		       trail_end_outside_copy(trail, trail->stack.start + trail->stack.size);
	if (result->count == first && at.sp <= trail->at.sp)
		return trail_end(trail, STACK_CUT_BAD_RULE);
	trail->registers.known = 0;
	return trail_enter(trail, (struct position){at.pc, at.sp, at.fp, at.interrupted});
}

/* Also a zero in place of a return address may come from tables that do not fit the frame. */
static bool went_astray(const struct trail *trail, struct rule rule)
{
	enum stack_cut cut = trail->result.cut;

	if (cut == STACK_WHOLE)
		return rule.kind != RULE_OUTERMOST;
	return cut == STACK_CUT_NO_RULE || cut == STACK_CUT_NO_MAP ||
	       (trail->region.generated && cut != STACK_CUT_DEPTH);
}

static bool step_alone(struct trail *trail)
{
	struct rule rule = trail_rule(trail);

	return trail_step(trail, rule) ||
	       (went_astray(trail, rule) && trail_leave_interpreter(trail));
}

static void trail_follow(struct trail *trail)
{
	if (!trail_start(trail))
		return;

	u64 sampled_fp = trail->at.fp;
	const struct unwind_guide *guide = trail->sample->guide;
	for (;;) {
		if (guide && guide->owns(guide->context, trail->at.pc)) {
			if (!step_with_guide(trail, guide))
				return;
		} else if (!step_alone(trail)) {
			break;
		}
		if (trail->region.table && !trail->restores_all && !trail->at.interrupted &&
		    !trail->at.sp_is_bound)
			run_through_binary(trail);
	}

	enum stack_cut cut = trail->result.cut;
	if (cut == STACK_CUT_COPY || cut == STACK_CUT_UNTOUCHED || cut == STACK_CUT_OTHER_STACK)
		trail_splice(trail, sampled_fp);
}

void unwinder_unwind(struct unwinder *unwinder, const struct unwind_sample *sample,
		     struct unwind_result *result)
{
	const struct architecture *arch = architecture_of(sample->arch);

	if (!arch) {
		result->count = 0;
		result->cut = STACK_CUT_ARCH;
		return;
	}
	struct trail trail = {
		.unwinder = unwinder,
		.arch = arch,
		.sample = sample,
		.stack = {sample->stack.data, 0, sample->stack.size, arch->word_size},
		.address_mask = mask_of(arch->address_bits[0]),
		.result = *result,
	};
	trail_follow(&trail);
	if (trail.wants_register) {
		trail.restores_all = true;
		trail_follow(&trail);
	}
	*result = trail.result;
}

bool unwinder_check_calls(struct unwinder *unwinder, const struct unwind_sample *sample,
			  const struct unwind_result *result, size_t first)
{
	struct trail trail = {unwinder, architecture_of(sample->arch), sample};

	for (size_t i = first; i < result->count; i++) {
		u64 callee = result->frames[i - 1] - (i > 1), start, end;
		const struct unwind_region *region = trail_locate(&trail, &callee);

		if (!region || !region->table ||
		    !unwind_table_function(region->table, callee - region->bias, &start, &end))
			continue;
		trail.region = *region;
		if (!trail_could_be_called_by(&trail, result->frames[i], start + trail.region.bias,
					      end + trail.region.bias))
			return false;
	}
	return true;
}

bool unwind_sampled_place(const struct unwind_sample *sample, u64 *pc, u64 *sp)
{
	const struct architecture *arch = architecture_of(sample->arch);
	struct registers registers;

	if (!arch)
		return false;
	read_registers(arch, sample, &registers);
	return registers_get(&registers, arch->pc, pc) && registers_get(&registers, arch->sp, sp);
}

u64 unwind_register_mask(enum arch arch)
{
	const struct architecture *known = architecture_of(arch);

	return known ? known->sample_mask : 0;
}
