/* Unwinding by call frame information, which these tests write themselves. */
#include "scene.h"

/* Functions, and places to return to in them. */
#define LEAF (BINARY + 0x100)
#define MIDDLE (BINARY + 0x200)
#define START (BINARY + 0x800)
#define IN_MIDDLE (MIDDLE + 0x40)
#define IN_START (START + 0x20)

enum {
	RBX = 3,
	RDI = 5,
	RBP,
	RSP,
	RIP = 16,
	X29 = 29,
	X30
};

#define ADVANCE(delta) (DW_CFA_advance_loc + (delta))
#define SAVED(number, words_below) (DW_CFA_offset + (number)), (words_below)
#define WITH_FRAME_POINTER BYTES(DW_CFA_def_cfa, RBP, 16, SAVED(RBP, 2))

static void each_row_holds_from_its_own_address(void **state)
{
	for (int with_header = 0; with_header < 2; with_header++) {
		SCENE(scene, ARCH_X86_64);
		scene->with_header = with_header;
		scene_add_function(scene, LEAF,
				   BYTES(ADVANCE(1), DW_CFA_def_cfa_offset, 16, DW_CFA_advance_loc1,
					 9, DW_CFA_remember_state, DW_CFA_def_cfa_offset_sf, 0x7d,
					 DW_CFA_advance_loc2, 10, 0, DW_CFA_restore_state));
		scene_add_outermost(scene, START);

		const struct {
			u64 offset, slot;
		} rows[] = {{0, 0}, {1, 1}, {9, 1}, {10, 2}, {19, 2}, {20, 1}, {0xff, 1}};
		for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
			assert_stack(scene_unwind(scene, LEAF + rows[i].offset,
						  WORDS(IN_START, IN_START + 1, IN_START + 2)),
				     STACK_WHOLE, LEAF + rows[i].offset, IN_START + rows[i].slot);
		assert_int_equal(scene->debug_frame_requests, 0);
	}
}

static void debug_frame_is_fetched_once_when_needed(void **state)
{
	SCENE(scene, ARCH_X86_64);
	scene_add_debug_function(scene, MIDDLE, BYTES(DW_CFA_def_cfa_offset, 16));
	scene_add_debug_function(scene, LEAF, NO_BYTES);
	scene_add_outermost(scene, START);

	assert_stack(scene_unwind(scene, LEAF, WORDS(IN_MIDDLE, 0, IN_START)), STACK_WHOLE, LEAF,
		     IN_MIDDLE, IN_START);
	assert_int_equal(scene->debug_frame_requests, 1);
}

static void entries_give_the_bounds_of_functions(void **state)
{
	SCENE(scene, ARCH_X86_64);
	u64 start, end;

	scene_add_outermost(scene, START);
	scene_add_function(scene, LEAF, NO_BYTES);
	assert_true(unwind_table_function(scene_table(scene), 0x1001ff, &start, &end));
	assert_int_equal(start, 0x100100);
	assert_int_equal(end, 0x100200);
	assert_false(unwind_table_function(scene_table(scene), 0x100200, &start, &end));
	assert_false(unwind_table_function(scene_table(scene), 0x1000ff, &start, &end));
}

static void a_call_may_end_its_function(void **state)
{
	SCENE(scene, ARCH_X86_64);
	scene_add_function(scene, LEAF, BYTES(ADVANCE(4), DW_CFA_def_cfa_offset, 16));
	scene_add_function(scene, MIDDLE, NO_BYTES);
	scene_add_outermost(scene, START);
	scene_put_call_before(scene, MIDDLE);

	assert_stack(scene_unwind(scene, LEAF, WORDS(MIDDLE, IN_MIDDLE, IN_START)), STACK_WHOLE,
		     LEAF, MIDDLE, IN_START);
}

static void a_planted_function_starts_a_coroutine(void **state)
{
	SCENE(scene, ARCH_X86_64);
	scene_add_function(scene, LEAF, NO_BYTES);
	scene_add_function(scene, MIDDLE, NO_BYTES);

	assert_stack(scene_unwind(scene, LEAF, WORDS(MIDDLE, IN_MIDDLE)), STACK_WHOLE, LEAF,
		     MIDDLE + 1);
}

static void a_popped_frame_pointer_is_the_callers(void **state)
{
	SCENE(scene, ARCH_X86_64);
	scene_add_function(scene, LEAF, BYTES(SAVED(RBP, 2)));
	scene_add_function(scene, MIDDLE, WITH_FRAME_POINTER);
	scene_add_outermost(scene, START);
	scene->registers[BP] = SLOT(2);

	assert_stack(scene_unwind(scene, LEAF, WORDS(IN_MIDDLE, 0, 0, IN_START)), STACK_WHOLE, LEAF,
		     IN_MIDDLE, IN_START);
}

/* The lazy binder hangs its frame on rbx, which its callees save wherever they like. */
static void any_register_is_restored_for_a_frame_that_needs_it(void **state)
{
	SCENE(scene, ARCH_X86_64);
	scene_add_function(scene, LEAF, BYTES(DW_CFA_def_cfa_offset, 16, SAVED(RBX, 2)));
	scene_add_function(scene, MIDDLE, BYTES(DW_CFA_def_cfa, RBX, 8));
	scene_add_outermost(scene, START);
	scene->registers[BX] = SLOT(2);

	assert_stack(scene_unwind(scene, LEAF, WORDS(SLOT(3), IN_MIDDLE, IN_MIDDLE, IN_START)),
		     STACK_WHOLE, LEAF, IN_MIDDLE, IN_START);
}

static void vfork_keeps_its_return_address_in_a_register(void **state)
{
	SCENE(scene, ARCH_X86_64);
	scene_add_function(scene, LEAF, BYTES(DW_CFA_def_cfa_offset, 0, DW_CFA_register, RIP, RDI));
	scene_add_outermost(scene, START);
	scene->registers[DI] = IN_START;

	assert_stack(scene_unwind(scene, LEAF, WORDS(0)), STACK_WHOLE, LEAF, IN_START);
}

static void plt_stubs_push_a_word_partway(void **state)
{
	SCENE(scene, ARCH_X86_64);
	scene_add_function(scene, LEAF,
			   BYTES(DW_CFA_def_cfa_expression, 11, DW_OP_breg7, 8, DW_OP_breg16, 0,
				 DW_OP_lit15, DW_OP_and, DW_OP_lit11, DW_OP_ge, DW_OP_lit3,
				 DW_OP_shl, DW_OP_plus));
	scene_add_outermost(scene, START);

	assert_stack(scene_unwind(scene, LEAF + 6, WORDS(IN_START, 7)), STACK_WHOLE, LEAF + 6,
		     IN_START);
	assert_stack(scene_unwind(scene, LEAF + 11, WORDS(7, IN_START)), STACK_WHOLE, LEAF + 11,
		     IN_START);
}

static void a_realigned_frame_stores_its_cfa(void **state)
{
	SCENE(scene, ARCH_X86_64);
	scene_add_function(scene, LEAF,
			   BYTES(DW_CFA_def_cfa_expression, 3, DW_OP_breg6, 0x78, DW_OP_deref,
				 DW_CFA_expression, RBP, 2, DW_OP_breg6, 0));
	scene_add_function(scene, MIDDLE, WITH_FRAME_POINTER);
	scene_add_outermost(scene, START);
	scene->registers[BP] = SLOT(1);

	assert_stack(
		scene_unwind(scene, LEAF, WORDS(SLOT(4), SLOT(5), 0, IN_MIDDLE, 0, 0, IN_START)),
		STACK_WHOLE, LEAF, IN_MIDDLE, IN_START);
}

/* The interrupted address begins a function, so the byte before it belongs to another. */
static void readers_land_on_the_trampoline_and_the_interrupted_instruction(void **state)
{
	const u64 trampoline = BINARY + 0x401;
	SCENE(scene, ARCH_X86_64);
	scene_add_function(scene, LEAF, BYTES(ADVANCE(1), DW_CFA_def_cfa_offset, 64));
	scene_add_function(scene, MIDDLE, NO_BYTES);
	scene_add_outermost(scene, START);
	scene->signal_frames = true;
	scene_add_function(scene, trampoline - 1,
			   BYTES(DW_CFA_def_cfa_expression, 3, DW_OP_breg7, 0, DW_OP_deref,
				 DW_CFA_expression, RIP, 2, DW_OP_breg7, 8));

	assert_stack(scene_unwind(scene, LEAF, WORDS(trampoline, SLOT(4), MIDDLE, 0, IN_START)),
		     STACK_WHOLE, LEAF, trampoline + 1, MIDDLE + 1, IN_START);
	assert_stack(scene_unwind(scene, LEAF, WORDS(trampoline, STACK + MIB, MIDDLE)),
		     STACK_CUT_OTHER_STACK, LEAF, trampoline + 1, MIDDLE + 1);
}

static void each_way_to_end_has_its_cause(void **state)
{
	const u64 unsound = BINARY + 0x300, stuck = BINARY + 0x440, bare = BINARY + 0x640;
	SCENE(scene, ARCH_X86_64);
	scene_add_function(scene, LEAF, NO_BYTES);
	scene_add_function(scene, MIDDLE, NO_BYTES);
	scene_add_function(scene, unsound, BYTES(DW_CFA_restore_state));
	scene_add_function(scene, stuck - 0x40, BYTES(DW_CFA_def_cfa_offset, 0));

	assert_stack(scene_unwind(scene, LEAF, WORDS(0)), STACK_WHOLE, LEAF);
	assert_stack(scene_unwind(scene, LEAF, WORDS(IN_MIDDLE)), STACK_CUT_COPY, LEAF, IN_MIDDLE);
	assert_stack(scene_unwind(scene, LEAF, WORDS(0x1234)), STACK_CUT_NO_MAP, LEAF);
	assert_stack(scene_unwind(scene, 0x1234, WORDS(IN_MIDDLE)), STACK_CUT_NO_MAP, 0x1234);
	assert_stack(scene_unwind(scene, LEAF, WORDS(MISSING, IN_MIDDLE)), STACK_CUT_NO_BINARY,
		     LEAF, MISSING);
	assert_stack(scene_unwind(scene, LEAF, WORDS(bare, IN_MIDDLE)), STACK_CUT_NO_RULE, LEAF,
		     bare);
	assert_stack(scene_unwind(scene, unsound, WORDS(IN_MIDDLE)), STACK_CUT_BAD_RULE, unsound);
	assert_stack(scene_unwind(scene, LEAF, WORDS(stuck, 0)), STACK_CUT_BAD_RULE, LEAF, stuck);
	scene->sample.stack_fell_short = true;
	assert_stack(scene_unwind(scene, LEAF, NO_BYTES), STACK_CUT_UNTOUCHED, LEAF);
	scene->sample.arch = ARCH_ARM;
	assert_int_equal(scene_unwind(scene, LEAF, NO_BYTES).cut, STACK_CUT_ARCH);
}

static void depth_is_bounded_only_by_the_record(void **state)
{
	static u64 stack[STACK_MAX_FRAMES + 1];
	struct bytes copy = {(const u8 *)stack, sizeof stack};
	SCENE(scene, ARCH_X86_64);
	scene_add_function(scene, MIDDLE, NO_BYTES);
	scene_add_outermost(scene, START);

	for (size_t i = 0; i < ARRAY_SIZE(stack); i++)
		stack[i] = IN_MIDDLE;
	assert_int_equal(scene_unwind(scene, MIDDLE, copy).cut, STACK_CUT_DEPTH);
	stack[STACK_MAX_FRAMES - 2] = IN_START;
	struct unwind_result result = scene_unwind(scene, MIDDLE, copy);
	assert_int_equal(result.count, STACK_MAX_FRAMES);
	assert_int_equal(result.cut, STACK_WHOLE);
}

static void the_kernels_chain_goes_on_through_frame_pointers(void **state)
{
	const u64 plain = BINARY + 0x340, far = SLOT(20000);
	SCENE(scene, ARCH_X86_64);
	scene_add_function(scene, LEAF, NO_BYTES);
	scene_add_function(scene, MIDDLE, WITH_FRAME_POINTER);
	scene_add_function(scene, plain - 0x40, BYTES(DW_CFA_def_cfa_offset, 16, SAVED(RBP, 2)));
	scene_add_outermost(scene, START);
	scene_put_call_before(scene, IN_MIDDLE);
	scene_put_call_before(scene, IN_START);
	scene_put_call_before(scene, plain);
	scene->registers[BP] = SLOT(1);

	/* The kernel misses the leaf's caller, and runs on past the outermost frame. */
	scene->sample.kernel_chain = WORDS(IN_MIDDLE, IN_MIDDLE, IN_START, IN_MIDDLE);
	assert_stack(scene_unwind(scene, LEAF, WORDS(IN_MIDDLE, far, IN_MIDDLE)), STACK_WHOLE, LEAF,
		     IN_MIDDLE, IN_MIDDLE, IN_MIDDLE, IN_START);

	/* What follows a function that keeps no frame pointer may not be its caller. */
	scene->sample.kernel_chain = WORDS(IN_MIDDLE, plain, IN_START);
	assert_stack(scene_unwind(scene, LEAF, WORDS(IN_MIDDLE, far, IN_MIDDLE)), STACK_CUT_COPY,
		     LEAF, IN_MIDDLE, IN_MIDDLE, plain);
	scene->registers[BP] = far;
	scene->sample.kernel_chain = WORDS(IN_START);
	assert_stack(scene_unwind(scene, LEAF, WORDS(plain)), STACK_CUT_COPY, LEAF, plain);

	/* Here the register held something else, so the kernel walked some other chain. */
	assert_stack(scene_unwind(scene, plain, WORDS(far + 64, IN_MIDDLE)), STACK_CUT_COPY, plain,
		     IN_MIDDLE);
}

static void a_32_bit_process_has_narrow_words(void **state)
{
	const u32 stack[] = {IN_MIDDLE, 0, 0, IN_START};
	SCENE(scene, ARCH_X86);
	scene_add_function(scene, LEAF, NO_BYTES);
	scene_add_function(scene, MIDDLE, BYTES(DW_CFA_def_cfa, 5, 8, SAVED(5, 2)));
	scene_add_outermost(scene, START);
	scene->registers[BP] = STACK + 8;

	assert_stack(scene_unwind(scene, LEAF, (struct bytes){(const u8 *)stack, sizeof stack}),
		     STACK_WHOLE, LEAF, IN_MIDDLE, IN_START);
}

static void signatures_of_any_width_are_stripped(void **state)
{
	const u64 signatures[] = {0, UINT64_C(0x5a) << 48, UINT64_C(0xffff) << 39};
	SCENE(scene, ARCH_AARCH64);
	scene_add_function(scene, LEAF, BYTES(DW_CFA_AARCH64_negate_ra_state));
	scene_add_function(scene, MIDDLE,
			   BYTES(DW_CFA_AARCH64_negate_ra_state, DW_CFA_def_cfa_offset, 16,
				 SAVED(X29, 2), SAVED(X30, 1)));
	scene_add_outermost(scene, START);

	for (size_t i = 0; i < ARRAY_SIZE(signatures); i++) {
		scene->registers[ARM_LINK] = IN_MIDDLE | signatures[i];
		assert_stack(scene_unwind(scene, LEAF,
					  WORDS(0, IN_MIDDLE | signatures[i], 0,
						IN_START | signatures[i])),
			     STACK_WHOLE, LEAF, IN_MIDDLE, IN_MIDDLE, IN_START);
	}
}

static void the_link_register_serves_only_the_interrupted_frame(void **state)
{
	SCENE(scene, ARCH_AARCH64);
	scene_add_function(scene, LEAF, NO_BYTES);
	scene->registers[ARM_LINK] = LEAF + 8;

	assert_stack(scene_unwind(scene, LEAF, WORDS(0)), STACK_CUT_BAD_RULE, LEAF, LEAF + 8);
}

RUN_TESTS(cmocka_unit_test(each_row_holds_from_its_own_address),
	  cmocka_unit_test(debug_frame_is_fetched_once_when_needed),
	  cmocka_unit_test(entries_give_the_bounds_of_functions),
	  cmocka_unit_test(a_call_may_end_its_function),
	  cmocka_unit_test(a_planted_function_starts_a_coroutine),
	  cmocka_unit_test(a_popped_frame_pointer_is_the_callers),
	  cmocka_unit_test(any_register_is_restored_for_a_frame_that_needs_it),
	  cmocka_unit_test(vfork_keeps_its_return_address_in_a_register),
	  cmocka_unit_test(plt_stubs_push_a_word_partway),
	  cmocka_unit_test(a_realigned_frame_stores_its_cfa),
	  cmocka_unit_test(readers_land_on_the_trampoline_and_the_interrupted_instruction),
	  cmocka_unit_test(each_way_to_end_has_its_cause),
	  cmocka_unit_test(depth_is_bounded_only_by_the_record),
	  cmocka_unit_test(the_kernels_chain_goes_on_through_frame_pointers),
	  cmocka_unit_test(a_32_bit_process_has_narrow_words),
	  cmocka_unit_test(signatures_of_any_width_are_stripped),
	  cmocka_unit_test(the_link_register_serves_only_the_interrupted_frame))
