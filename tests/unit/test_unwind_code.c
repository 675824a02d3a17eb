/* Unwinding where no table helps: by reading code, and by frame pointers. */
#include "scene.h"
#include "unwind/guide.h"

#define BARE (BINARY + 0x100)
#define WITH_TABLE (BINARY + 0x400)
#define CALLER (WITH_TABLE + 0x40)
#define START (BINARY + 0x800)
#define IN_START (START + 0x20)

#define PUSH_BP 0x55
#define POP_BP 0x5d
#define PUSH_BX 0x53
#define POP_BX 0x5b
#define SP_TO_BP 0x48, 0x89, 0xe5
#define SUBTRACT_SP(size) 0x48, 0x83, 0xec, (size)
#define ADD_SP(size) 0x48, 0x83, 0xc4, (size)
#define CALL 0x41, 0xff, 0x54, 0x24, 0x08 /* call *8(%r12), of a function that is not known */
#define JUMP_TO_AX 0xff, 0xe0
#define LEAVE 0xc9
#define RETURN 0xc3
#define FOR_EVER 0xeb, 0xfe
#define SYSTEM_CALL 0x0f, 0x05

/* WITH_TABLE has no frame but its return address. */
static struct scene *scene_with_callers(enum arch arch)
{
	struct scene *scene = scene_create(arch);

	scene_add_function(scene, WITH_TABLE, NO_BYTES);
	scene_add_outermost(scene, START);
	scene_put_call_before(scene, CALLER);
	scene_put_call_before(scene, IN_START);
	return scene;
}

#define CALLERS(name, arch) AUTO_DESTROY(scene) struct scene *name = scene_with_callers(arch)

static void every_instruction_of_a_frame_pointer_function_finds_the_caller(void **state)
{
	CALLERS(scene, ARCH_X86_64);
	scene_put_code(scene, BARE, BYTES(PUSH_BP, SP_TO_BP, SUBTRACT_SP(16), LEAVE, RETURN));

	assert_stack(scene_unwind(scene, BARE, WORDS(IN_START)), STACK_WHOLE, BARE, IN_START);
	assert_stack(scene_unwind(scene, BARE + 1, WORDS(0, IN_START)), STACK_WHOLE, BARE + 1,
		     IN_START);
	assert_stack(scene_unwind(scene, BARE + 9, WORDS(IN_START)), STACK_WHOLE, BARE + 9,
		     IN_START);
	scene->registers[BP] = SLOT(2);
	assert_stack(scene_unwind(scene, BARE + 8, WORDS(CALLER, CALLER, 0, IN_START)), STACK_WHOLE,
		     BARE + 8, IN_START);
}

static void a_function_without_a_frame_pointer_skips_no_caller(void **state)
{
	CALLERS(scene, ARCH_X86_64);
	scene_put_code(scene, BARE, BYTES(CALL, ADD_SP(16), POP_BX, RETURN));
	scene->registers[BP] = SLOT(4);

	assert_stack(scene_unwind(scene, WITH_TABLE, WORDS(BARE + 5, 0, 0, 0, CALLER, IN_START)),
		     STACK_WHOLE, WITH_TABLE, BARE + 5, CALLER, IN_START);
}

static void the_function_after_a_call_that_never_returns_is_not_believed(void **state)
{
	CALLERS(scene, ARCH_X86_64);
	scene_put_code(scene, BARE, BYTES(CALL, PUSH_BX, CALL, POP_BX, RETURN));

	assert_stack(scene_unwind(scene, WITH_TABLE, WORDS(BARE + 5, CALLER, IN_START)),
		     STACK_CUT_NO_RULE, WITH_TABLE, BARE + 5);
}

static void a_word_that_follows_no_call_is_no_caller(void **state)
{
	CALLERS(scene, ARCH_X86_64);
	scene_put_code(scene, BARE, BYTES(RETURN));

	assert_stack(scene_unwind(scene, BARE, WORDS(IN_START + 8)), STACK_CUT_NO_RULE, BARE);
}

static void an_endless_loop_is_known_by_its_prologue(void **state)
{
	CALLERS(scene, ARCH_X86_64);
	scene_put_code(scene, BARE, BYTES(PUSH_BP, SP_TO_BP, SUBTRACT_SP(16), FOR_EVER));
	scene_put_code(scene, BARE + 16, BYTES(PUSH_BX, FOR_EVER));
	scene->registers[BP] = SLOT(2);
	struct bytes stack = WORDS(0, CALLER, 0, IN_START);

	assert_stack(scene_unwind(scene, BARE + 8, stack), STACK_WHOLE, BARE + 8, IN_START);
	assert_stack(scene_unwind(scene, BARE + 17, stack), STACK_CUT_NO_RULE, BARE + 17);
}

static const char *name_function(void *context, u64 address, u64 *start)
{
	*start = address & ~UINT64_C(0xff);
	return "function";
}

static void a_symbol_gives_the_start_of_a_function_that_never_returns(void **state)
{
	CALLERS(scene, ARCH_X86_64);
	scene->source.function_at = name_function;
	scene_put_code(scene, BARE, BYTES(PUSH_BX, SUBTRACT_SP(16), FOR_EVER));

	assert_stack(scene_unwind(scene, BARE + 5, WORDS(0, CALLER, 0, IN_START)), STACK_WHOLE,
		     BARE + 5, IN_START);
}

static void a_function_that_never_returns_is_found_without_a_symbol(void **state)
{
	CALLERS(scene, ARCH_X86_64);
	/* After its first call it pushes arguments, which is no prologue. */
	scene_put_code(scene, BARE,
		       BYTES(PUSH_BX, SUBTRACT_SP(16), CALL, PUSH_BX, PUSH_BX, CALL, FOR_EVER));

	assert_stack(
		scene_unwind(scene, WITH_TABLE, WORDS(BARE + 17, 0, 0, CALLER, 0, 0, IN_START)),
		STACK_WHOLE, WITH_TABLE, BARE + 17, IN_START);
}

static void a_case_of_a_switch_is_known_by_where_it_leads(void **state)
{
	CALLERS(scene, ARCH_X86_64);
	scene_put_code(
		scene, BARE,
		BYTES(PUSH_BX, SUBTRACT_SP(16), CALL, JUMP_TO_AX, 0xcc, CALL, 0xeb, (u8)-15));

	assert_stack(scene_unwind(scene, WITH_TABLE, WORDS(BARE + 18, 0, CALLER, 0, IN_START)),
		     STACK_WHOLE, WITH_TABLE, BARE + 18, IN_START);
}

/* Ends the instruction at `next` with the distance to `target`. */
static void put_relative(struct scene *scene, u64 next, struct bytes opcode, u64 target)
{
	i32 distance = (i32)(target - next);

	scene_put_code(scene, next - 4 - opcode.size, opcode);
	scene_put_code(scene, next - 4, (struct bytes){(const u8 *)&distance, 4});
}

static void a_call_of_another_function_is_no_caller(void **state)
{
	const u64 right = START + 0x40, wrong = START + 0x60;
	CALLERS(scene, ARCH_X86_64);
	scene_put_code(scene, BARE, BYTES(PUSH_BX, POP_BX, RETURN, RETURN));
	put_relative(scene, right, BYTES(0xe8), BARE);
	put_relative(scene, wrong, BYTES(0xe8), BARE + 3);

	assert_stack(scene_unwind(scene, BARE + 1, WORDS(0, right)), STACK_WHOLE, BARE + 1, right);
	assert_stack(scene_unwind(scene, BARE + 1, WORDS(0, wrong)), STACK_CUT_NO_RULE, BARE + 1);
}

static void a_path_ends_at_a_call_that_never_returns(void **state)
{
	const u64 fail = BARE + 0x80;
	CALLERS(scene, ARCH_X86_64);
	/* The epilogue follows a call whose two arguments nothing drops. */
	scene_put_code(scene, BARE,
		       BYTES(0x74, 7 /* je */, PUSH_BX, PUSH_BX, CALL, ADD_SP(24), RETURN));
	put_relative(scene, BARE + 9, BYTES(0xe8), fail);
	scene_put_code(scene, fail, BYTES(PUSH_BX, FOR_EVER));
	struct bytes stack = WORDS(0, CALLER, 0, IN_START);

	assert_stack(scene_unwind(scene, BARE, stack), STACK_WHOLE, BARE, IN_START);
	assert_stack(scene_unwind(scene, BARE + 2, stack), STACK_WHOLE, BARE + 2, IN_START);
}

static void a_switch_leads_where_its_table_says(void **state)
{
	const u64 table = BARE + 0xc0, only_case = BARE + 0x40;
	const i32 entry = (i32)(only_case - table);
	CALLERS(scene, ARCH_X86_64);
	put_relative(scene, BARE + 7, BYTES(0x48, 0x8d, 0x15) /* lea to %rdx */, table);
	/* What follows the jump is of another frame, and would find a stale return address. */
	scene_put_code(scene, BARE + 7,
		       BYTES(0x48, 0x63, 0x04, 0x82 /* movslq (%rdx,%rax,4), %rax */, 0x48, 0x01,
			     0xd0 /* add %rdx, %rax */, JUMP_TO_AX, POP_BX, RETURN));
	scene_put_code(scene, only_case, BYTES(ADD_SP(24), RETURN));
	scene_put_code(scene, table, (struct bytes){(const u8 *)&entry, sizeof entry});

	for (const u8 *offset = (const u8[]){14, 11, 7, 0}; *offset; offset++)
		assert_stack(scene_unwind(scene, BARE + *offset, WORDS(0, CALLER, 0, IN_START)),
			     STACK_WHOLE, BARE + *offset, IN_START);
}

static void a_jump_after_an_epilogue_is_a_tail_call(void **state)
{
	CALLERS(scene, ARCH_X86_64);
	scene_put_code(scene, BARE, BYTES(POP_BX, JUMP_TO_AX, ADD_SP(16), RETURN));

	assert_stack(scene_unwind(scene, BARE, WORDS(0, IN_START, 0, CALLER, IN_START)),
		     STACK_WHOLE, BARE, IN_START);
}

static void a_register_that_points_to_an_old_frame_is_no_frame_pointer(void **state)
{
	CALLERS(scene, ARCH_X86_64);
	scene_put_code(scene, BARE, BYTES(FOR_EVER));
	scene->registers[BP] = SLOT(2);

	assert_stack(scene_unwind(scene, BARE, WORDS(1, 2, 0, CALLER, IN_START)), STACK_CUT_NO_RULE,
		     BARE);
}

static void code_that_an_interpreter_jumps_to_has_the_interpreters_caller(void **state)
{
	const u64 entered = START + 0x40;
	CALLERS(scene, ARCH_X86_64);
	scene_put_code(scene, BARE,
		       BYTES(PUSH_BP, SUBTRACT_SP(16), 0xff, 0x24, 0xc3 /* jmp *(%rbx,%rax,8) */));
	put_relative(scene, entered, BYTES(0xe8), BARE);

	assert_stack(scene_unwind(scene, GENERATED, WORDS(1, 2, CALLER, 0, 0, entered)),
		     STACK_WHOLE, GENERATED, entered);
	assert_stack(scene_unwind(scene, GENERATED, WORDS(1, CALLER, 0, 0, 0, entered)),
		     STACK_CUT_NO_RULE, GENERATED);
}

static void a_computed_jump_is_a_switch_or_a_tail_call(void **state)
{
	CALLERS(scene, ARCH_X86_64);
	scene_put_code(scene, BARE, BYTES(JUMP_TO_AX, POP_BX, RETURN));

	assert_stack(scene_unwind(scene, BARE, WORDS(7, IN_START)), STACK_WHOLE, BARE, IN_START);
	assert_stack(scene_unwind(scene, BARE, WORDS(CALLER, IN_START)), STACK_WHOLE, BARE, CALLER,
		     IN_START);
}

/* Its record holds a copy of the return address, and the original lies further up. */
static void a_realigned_frame_does_not_repeat_its_caller(void **state)
{
	CALLERS(scene, ARCH_X86_64);
	scene_put_code(scene, BARE,
		       BYTES(LEAVE, 0x49, 0x8d, 0x62, 0xf8 /* lea -8(%r10), %rsp */, RETURN));
	scene->registers[BP] = STACK;

	assert_stack(scene_unwind(scene, BARE, WORDS(0, CALLER, CALLER, IN_START)),
		     STACK_CUT_NO_RULE, BARE, CALLER);
}

#define BX_TO_SP 0x48, 0x89, 0xdc
#define LOAD_SP(offset) 0x48, 0x8b, 0x64, 0x24, (offset)

static void a_stack_pointer_is_found_in_the_register_that_restores_it(void **state)
{
	CALLERS(scene, ARCH_X86_64);
	scene_put_code(scene, BARE, BYTES(POP_BX, CALL, BX_TO_SP, ADD_SP(8), RETURN));
	scene_put_code(scene, BARE + 0x40, BYTES(POP_BX, BX_TO_SP, ADD_SP(8), RETURN));
	scene->registers[BX] = SLOT(2);
	const struct bytes stack = WORDS(1, IN_START, 1, CALLER, IN_START);

	assert_stack(scene_unwind(scene, BARE + 6, stack), STACK_WHOLE, BARE + 6, CALLER, IN_START);
	/* Not if a call or a load may change the register first. */
	assert_stack(scene_unwind(scene, BARE + 1, stack), STACK_CUT_NO_RULE, BARE + 1);
	assert_stack(scene_unwind(scene, BARE + 0x40, stack), STACK_CUT_NO_RULE, BARE + 0x40);
}

static void a_stack_pointer_is_found_in_the_word_that_restores_it(void **state)
{
	CALLERS(scene, ARCH_X86_64);
	scene_put_code(scene, BARE, BYTES(CALL, LOAD_SP(8), RETURN));

	assert_stack(scene_unwind(scene, WITH_TABLE,
				  WORDS(BARE + 5, IN_START, SLOT(4), IN_START, CALLER, IN_START)),
		     STACK_WHOLE, WITH_TABLE, BARE + 5, CALLER, IN_START);
}

/* With the stack aligned at the call, this is a function that ends there, and then another. */
static void a_call_without_a_frame_is_believed_if_the_stack_is_one_word_off(void **state)
{
	CALLERS(scene, ARCH_X86_64);
	scene_put_code(scene, BARE, BYTES(CALL, RETURN));
	scene_put_code(scene, BARE + 0x40, BYTES(POP_BX, RETURN));

	assert_stack(scene_unwind(scene, WITH_TABLE, WORDS(BARE + 5, CALLER, IN_START)),
		     STACK_WHOLE, WITH_TABLE, BARE + 5, CALLER, IN_START);
	assert_stack(scene_unwind(scene, BARE + 0x40, WORDS(0, BARE + 5, CALLER, IN_START)),
		     STACK_CUT_NO_RULE, BARE + 0x40, BARE + 5);
}

/* The new program may have code at the old one's address. */
static void exec_leaves_no_user_frame(void **state)
{
	CALLERS(scene, ARCH_X86_64);
	scene->sample.stack_fell_short = true;

	assert_stack(scene_unwind(scene, CALLER, NO_BYTES), STACK_CUT_UNTOUCHED, CALLER);
	scene->registers[AX] = (u64)-38;
	scene->registers[CX] = CALLER;
	assert_int_equal(scene_unwind(scene, CALLER, NO_BYTES).count, 0);
}

static void a_missing_binary_is_crossed_only_when_nothing_is_skipped(void **state)
{
	CALLERS(scene, ARCH_X86_64);
	scene->registers[BP] = SLOT(2);

	assert_stack(scene_unwind(scene, MISSING, WORDS(1, 2, 0, IN_START)), STACK_WHOLE, MISSING,
		     IN_START);
	assert_stack(scene_unwind(scene, MISSING, WORDS(1, CALLER, 0, IN_START)),
		     STACK_CUT_NO_BINARY, MISSING);
}

static void the_entry_point_has_no_caller(void **state)
{
	CALLERS(scene, ARCH_X86_64);
	scene->source.entry_point = BARE;
	scene_put_code(scene, BARE, BYTES(CALL, CALL, JUMP_TO_AX));

	assert_stack(scene_unwind(scene, WITH_TABLE, WORDS(BARE + 10, CALLER)), STACK_WHOLE,
		     WITH_TABLE, BARE + 10);
}

static void only_the_parent_returns_from_clone(void **state)
{
	CALLERS(scene, ARCH_X86_64);
	scene_put_code(scene, BARE, BYTES(0xb8, 0xb3, 1, 0, 0, SYSTEM_CALL, RETURN));
	scene->registers[CX] = BARE + 7;

	assert_stack(scene_unwind(scene, BARE + 7, WORDS(IN_START)), STACK_WHOLE, BARE + 7);
	scene->registers[AX] = 4321;
	assert_stack(scene_unwind(scene, BARE + 7, WORDS(IN_START)), STACK_WHOLE, BARE + 7,
		     IN_START);
}

static void a_signal_trampoline_is_known_by_its_code(void **state)
{
	u64 stack[40] = {BARE, [21] = SLOT(39), WITH_TABLE, [39] = IN_START};
	CALLERS(scene, ARCH_X86_64);
	scene_put_code(scene, BARE, BYTES(0x48, 0xc7, 0xc0, 15, 0, 0, 0, SYSTEM_CALL));

	assert_stack(scene_unwind(scene, CALLER, (struct bytes){(const u8 *)stack, sizeof stack}),
		     STACK_WHOLE, CALLER, BARE + 1, WITH_TABLE + 1, IN_START);

	/* In the system call, the handler has returned and the address is past the code. */
	stack[20] = SLOT(39);
	stack[21] = WITH_TABLE;
	assert_stack(scene_unwind(scene, BARE + 9, (struct bytes){(const u8 *)stack, sizeof stack}),
		     STACK_WHOLE, BARE + 9, WITH_TABLE + 1, IN_START);
}

static void unread_generated_code_goes_by_frame_pointers(void **state)
{
	const u64 inner = GENERATED, outer = GENERATED + 0x100;
	CALLERS(scene, ARCH_X86_64);

	scene->registers[BP] = SLOT(1);
	assert_stack(scene_unwind(scene, inner, WORDS(7, SLOT(3), outer, 0, CALLER, IN_START)),
		     STACK_WHOLE, inner, outer, CALLER, IN_START);
	assert_stack(scene_unwind(scene, inner, WORDS(outer, 0, IN_START)), STACK_WHOLE, inner,
		     outer, IN_START);
	scene->registers[BP] = SLOT(2);
	assert_stack(scene_unwind(scene, inner, WORDS(SLOT(2), outer, 0, IN_START)), STACK_WHOLE,
		     inner, outer, IN_START);
	assert_stack(scene_unwind(scene, inner, WORDS(7, 7, 0, 0x1234)), STACK_CUT_NO_RULE, inner);
}

static void generated_code_is_read_again_in_a_new_version(void **state)
{
	CALLERS(scene, ARCH_X86_64);
	scene_reveal_generated_code(scene);
	struct bytes stack = WORDS(7, CALLER, IN_START);

	scene_put_code(scene, GENERATED, BYTES(ADD_SP(8), RETURN));
	assert_stack(scene_unwind(scene, GENERATED, stack), STACK_WHOLE, GENERATED, CALLER,
		     IN_START);
	scene_put_code(scene, GENERATED, BYTES(ADD_SP(16), RETURN));
	scene->sample.generated_version += 2;
	assert_stack(scene_unwind(scene, GENERATED, stack), STACK_WHOLE, GENERATED, IN_START);
}

static bool owns_generated(void *context, u64 pc)
{
	return pc - GENERATED < SCENE_CODE_SIZE;
}

/* This runtime's frames have one word of their own, which names them. */
static bool walk_named_frame(void *context, const struct stack_copy *stack,
			     const struct registers *registers, struct unwind_frame *at,
			     struct unwind_result *result)
{
	stack_read(stack, at->sp, &result->frames[result->count++]);
	*at = (struct unwind_frame){.sp = at->sp + 16};
	result->cut = STACK_CUT_COPY;
	return stack_read(stack, at->sp - 8, &at->pc);
}

static void a_guide_takes_the_steps_through_its_own_frames(void **state)
{
	CALLERS(scene, ARCH_X86_64);
	scene->sample.guide = &(struct unwind_guide){NULL, owns_generated, walk_named_frame};

	struct unwind_result whole =
		scene_unwind(scene, WITH_TABLE, WORDS(GENERATED, 77, CALLER, IN_START));
	assert_stack(whole, STACK_WHOLE, WITH_TABLE, 77, CALLER, IN_START);
	assert_memory_equal(whole.stack_pointers, WORDS(STACK, 0, SLOT(3), SLOT(4)).data, 32);
	scene->sample.stack_fell_short = true;
	assert_stack(scene_unwind(scene, GENERATED, WORDS(77)), STACK_CUT_UNTOUCHED, 77);
}

#define GO_SWITCH BARE
#define GO_EXIT (BINARY + 0x200)
#define GO_WORKER (BINARY + 0x1000)
#define GO_MAIN (BINARY + 0x1100)

static const char *name_go_function(void *context, u64 address, u64 *start)
{
	*start = address & ~UINT64_C(0xff);
	return address & 0x200 ? "runtime.goexit.abi0" : "runtime.other";
}

/* The worker switches stacks twice: to run START, and then to run WITH_TABLE. */
static struct scene *scene_with_go_switch(void)
{
	struct scene *scene = scene_with_callers(ARCH_X86_64);

	scene->source.is_go = true;
	scene->source.function_at = name_go_function;
	scene->registers[BP] = 0xc000001000;
	scene_put_code(
		scene, GO_SWITCH,
		BYTES(0x48, 0x8b, 0x20 /* mov (%rax), %rsp */, CALL, 0x48, 0x8b, 0x20, RETURN));
	put_relative(scene, GO_WORKER + 7, BYTES(0x48, 0x8d, 0x05) /* lea */, START);
	put_relative(scene, GO_WORKER + 12, BYTES(0xe8), GO_SWITCH);
	put_relative(scene, GO_WORKER + 19, BYTES(0x48, 0x8d, 0x05), WITH_TABLE);
	put_relative(scene, GO_WORKER + 24, BYTES(0xe8), GO_SWITCH);
	scene_put_code(scene, GO_WORKER + 24, BYTES(RETURN));
	put_relative(scene, GO_MAIN + 5, BYTES(0xe8), GO_WORKER);
	return scene;
}

static void the_caller_of_a_go_switch_is_known_by_what_it_passed(void **state)
{
	AUTO_DESTROY(scene) struct scene *scene = scene_with_go_switch();

	scene->sample.kernel_chain = WORDS(GO_EXIT + 1);
	assert_stack(scene_unwind(scene, WITH_TABLE, WORDS(GO_SWITCH + 8)), STACK_WHOLE, WITH_TABLE,
		     GO_SWITCH + 8, GO_WORKER + 24, GO_EXIT + 1);
	assert_stack(scene_unwind(scene, GO_SWITCH + 3, WORDS(0)), STACK_CUT_OTHER_STACK,
		     GO_SWITCH + 3);
}

static void the_caller_of_a_go_switch_is_known_by_who_called_it(void **state)
{
	AUTO_DESTROY(scene) struct scene *scene = scene_with_go_switch();

	scene->sample.kernel_chain = WORDS(GO_MAIN + 5);
	assert_stack(scene_unwind(scene, GO_SWITCH + 3, WORDS(0)), STACK_CUT_OTHER_STACK,
		     GO_SWITCH + 3, GO_WORKER + 1, GO_MAIN + 5);
}

/* A frame record lies at the bottom of its frame, so it does not tell where the caller's begins. */
static void aarch64_regains_the_stack_pointer_after_generated_code(void **state)
{
	const u64 framed = BINARY + 0x940;
	CALLERS(scene, ARCH_AARCH64);
	scene_add_function(
		scene, framed - 0x40,
		BYTES(DW_CFA_def_cfa_offset, 32, DW_CFA_offset + 29, 4, DW_CFA_offset + 30, 3));
	scene_put_call_before(scene, framed);
	scene->registers[ARM_FP] = STACK;

	assert_stack(scene_unwind(scene, GENERATED, WORDS(SLOT(4), framed, 7, 7, 0, IN_START)),
		     STACK_WHOLE, GENERATED, framed, IN_START);
}

static void aarch64_signal_frames_are_known_without_the_vdso(void **state)
{
	enum {
		SAVED = 39
	};
	const u64 stack[SAVED + 36] = {
		[SAVED + ARM_LINK] = IN_START,
		[SAVED + ARM_SP] = SLOT(600),
		[SAVED + ARM_PC] = WITH_TABLE,
		[SAVED + 35] = 0x0000021046508001,
	};
	CALLERS(scene, ARCH_AARCH64);
	scene->registers[ARM_LINK] = MISSING;

	assert_stack(scene_unwind(scene, CALLER, (struct bytes){(const u8 *)stack, sizeof stack}),
		     STACK_WHOLE, CALLER, MISSING + 1, WITH_TABLE + 1, IN_START);
}

RUN_TESTS(cmocka_unit_test(every_instruction_of_a_frame_pointer_function_finds_the_caller),
	  cmocka_unit_test(a_function_without_a_frame_pointer_skips_no_caller),
	  cmocka_unit_test(the_function_after_a_call_that_never_returns_is_not_believed),
	  cmocka_unit_test(a_word_that_follows_no_call_is_no_caller),
	  cmocka_unit_test(a_stack_pointer_is_found_in_the_register_that_restores_it),
	  cmocka_unit_test(a_stack_pointer_is_found_in_the_word_that_restores_it),
	  cmocka_unit_test(a_call_without_a_frame_is_believed_if_the_stack_is_one_word_off),
	  cmocka_unit_test(an_endless_loop_is_known_by_its_prologue),
	  cmocka_unit_test(a_symbol_gives_the_start_of_a_function_that_never_returns),
	  cmocka_unit_test(a_function_that_never_returns_is_found_without_a_symbol),
	  cmocka_unit_test(a_case_of_a_switch_is_known_by_where_it_leads),
	  cmocka_unit_test(a_call_of_another_function_is_no_caller),
	  cmocka_unit_test(a_path_ends_at_a_call_that_never_returns),
	  cmocka_unit_test(a_switch_leads_where_its_table_says),
	  cmocka_unit_test(a_jump_after_an_epilogue_is_a_tail_call),
	  cmocka_unit_test(a_register_that_points_to_an_old_frame_is_no_frame_pointer),
	  cmocka_unit_test(code_that_an_interpreter_jumps_to_has_the_interpreters_caller),
	  cmocka_unit_test(a_computed_jump_is_a_switch_or_a_tail_call),
	  cmocka_unit_test(a_realigned_frame_does_not_repeat_its_caller),
	  cmocka_unit_test(exec_leaves_no_user_frame),
	  cmocka_unit_test(a_missing_binary_is_crossed_only_when_nothing_is_skipped),
	  cmocka_unit_test(the_entry_point_has_no_caller),
	  cmocka_unit_test(only_the_parent_returns_from_clone),
	  cmocka_unit_test(a_signal_trampoline_is_known_by_its_code),
	  cmocka_unit_test(unread_generated_code_goes_by_frame_pointers),
	  cmocka_unit_test(generated_code_is_read_again_in_a_new_version),
	  cmocka_unit_test(a_guide_takes_the_steps_through_its_own_frames),
	  cmocka_unit_test(the_caller_of_a_go_switch_is_known_by_what_it_passed),
	  cmocka_unit_test(the_caller_of_a_go_switch_is_known_by_who_called_it),
	  cmocka_unit_test(aarch64_regains_the_stack_pointer_after_generated_code),
	  cmocka_unit_test(aarch64_signal_frames_are_known_without_the_vdso))
