/* AArch64: its registers, its signal frame, and the instructions that build and undo a frame. */
#include "unwind/arch/arch.h"

enum {
	X0 = 0,
	X1 = 1,
	X8 = 8,
	X29 = 29,
	X30 = 30,
	SP = 31,
	PC = 32
};

#define INSTRUCTION_SIZE 4
#define SYSTEM_CALL "\x01\x00\x00\xd4"
enum {
	CLONE = 220,
	EXECVE = 221,
	EXECVEAT = 281,
	CLONE3 = 435
};

static u32 field(u32 word, unsigned low, unsigned width)
{
	return word >> low & ((UINT32_C(1) << width) - 1);
}

static i32 signed_field(u32 word, unsigned low, unsigned width)
{
	return (i32)(word << (32 - low - width)) >> (32 - width);
}

/* Number 31 is the stack pointer in an address or a sum, and zero as data. */
static enum tracked as_data(u32 number)
{
	return number == X29 ? TRACKED_FP : number == X30 ? TRACKED_LINK : TRACKED_NONE;
}

static enum tracked as_address(u32 number)
{
	return number == SP ? TRACKED_SP : as_data(number);
}

static bool is_direct_call(u32 word)
{
	return (word & 0xfc000000) == 0x94000000; /* bl */
}

static bool is_call(u32 word)
{
	return is_direct_call(word) || (word & 0xfeff0000) == 0xd63f0000; /* blr, signed or not */
}

static bool decode_flow(u32 word, struct instruction *instruction)
{
	if (is_call(word)) {
		instruction->flow = FLOW_CALL;
		instruction->target = is_direct_call(word) ? signed_field(word, 0, 26) : 0;
	} else if ((word & 0xfc000000) == 0x14000000) { /* b */
		instruction->flow = FLOW_JUMP;
		instruction->target = signed_field(word, 0, 26);
	} else if ((word & 0xff000000) == 0x54000000 || /* b.cond */
		   (word & 0x7e000000) == 0x34000000) { /* cbz, cbnz */
		instruction->flow = FLOW_BRANCH;
		instruction->target = signed_field(word, 5, 19);
	} else if ((word & 0x7e000000) == 0x36000000) { /* tbz, tbnz */
		instruction->flow = FLOW_BRANCH;
		instruction->target = signed_field(word, 5, 14);
	} else if (word == 0xd65f03c0 || (word & ~0x400U) == 0xd65f0bff || /* ret, retaa, retab */
		   word == 0xd61f0220) { /* br x17, by which a PLT stub hands its call on */
		instruction->flow = FLOW_RETURN;
		instruction->is_tail_call = field(word, 21, 2) == 0;
	} else if ((word & 0xfe000000) == 0xd6000000) { /* any other jump to a register */
		instruction->flow = FLOW_COMPUTED_JUMP;
	} else if ((word & 0xffe00000) == 0xd4200000 || word >> 16 == 0) { /* brk, udf */
		instruction->flow = FLOW_TRAP;
	}
	instruction->target *= INSTRUCTION_SIZE;
	return instruction->flow != FLOW_NEXT;
}

/* One or two registers go to or from memory, and the base may move before or after. */
struct transfer {
	u32 first, second; /* SP for none */
	i32 offset;
	bool loads, moves_base, moves_after;
};

static void add_transfer(u32 word, struct transfer transfer, struct instruction *instruction)
{
	enum effect_kind kind = transfer.loads ? EFFECT_LOAD : EFFECT_STORE;
	enum tracked base = as_address(field(word, 5, 5));
	i32 offset = transfer.moves_after ? 0 : transfer.offset;

	instruction_add(instruction, kind, as_data(transfer.first), base, offset);
	instruction_add(instruction, kind, as_data(transfer.second), base, offset + 8);
	if (transfer.moves_base)
		instruction_add(instruction, EFFECT_SET, base, base, transfer.offset);
}

static void decode_pair(u32 word, struct instruction *instruction)
{
	u32 size = field(word, 30, 2), indexing = field(word, 23, 2);
	bool vector = field(word, 26, 1), whole = !vector && size == 2;

	add_transfer(
		word,
		(struct transfer){
			.first = whole ? field(word, 0, 5) : SP,
			.second = whole ? field(word, 10, 5) : SP,
			.offset = signed_field(word, 15, 7) * (4 << (vector ? size : size / 2)),
			.loads = field(word, 22, 1),
			.moves_base = indexing & 1,
			.moves_after = indexing == 1,
		},
		instruction);
}

static void decode_single(u32 word, struct instruction *instruction)
{
	bool whole = field(word, 30, 2) == 3 && !field(word, 26, 1) && !field(word, 23, 1);
	bool scaled = field(word, 24, 1);
	u32 indexing = scaled ? 0 : field(word, 10, 2);

	add_transfer(
		word,
		(struct transfer){
			.first = whole ? field(word, 0, 5) : SP,
			.second = SP,
			.offset = scaled ? (i32)field(word, 10, 12) * 8 : signed_field(word, 12, 9),
			.loads = field(word, 22, 1),
			.moves_base = indexing & 1,
			.moves_after = indexing == 1,
		},
		instruction);
}

static void decode_effects(u32 word, struct instruction *instruction)
{
	u32 target = field(word, 0, 5);

	if ((word & 0x3a000000) == 0x28000000) { /* ldp, stp */
		decode_pair(word, instruction);
	} else if ((word & 0x3b000000) == 0x39000000 || (word & 0x3b200000) == 0x38000000) {
		decode_single(word, instruction);	/* ldr, str with an immediate */
	} else if ((word & 0xbf800000) == 0x91000000) { /* add, sub with an immediate */
		i32 amount = (i32)(field(word, 10, 12) << 12 * field(word, 22, 1));
		instruction_add(instruction, EFFECT_SET, as_address(target),
				as_address(field(word, 5, 5)),
				field(word, 30, 1) ? -amount : amount);
	} else if ((word & 0xbfe00000) == 0x8b200000 || /* add, sub with a register */
		   (word & 0xff800000) == 0x92000000 || /* and */
		   (word & 0xffe0f800) == 0x04205000) { /* addvl */
		instruction_add(instruction, EFFECT_SET, as_address(target), TRACKED_NONE, 0);
	} else if ((word & 0xffe0ffe0) == 0xaa0003e0) { /* mov */
		instruction_add(instruction, EFFECT_SET, as_data(target),
				as_data(field(word, 16, 5)), 0);
	}
}

static bool decode(struct bytes code, struct instruction *instruction)
{
	if (code.size < INSTRUCTION_SIZE)
		return false;
	instruction->length = INSTRUCTION_SIZE;
	instruction->is_padding = load_u32(code.data) == 0xd503201f; /* nop */
	if (!decode_flow(load_u32(code.data), instruction))
		decode_effects(load_u32(code.data), instruction);
	return true;
}

static bool follows_call(const struct unwind_code *code, u64 address)
{
	struct bytes before = code_at(code, address - INSTRUCTION_SIZE);

	return address % INSTRUCTION_SIZE == 0 && before.size >= INSTRUCTION_SIZE &&
	       is_call(load_u32(before.data));
}

static bool direct_call(const struct unwind_code *code, u64 address, u64 *target)
{
	u64 call = address - INSTRUCTION_SIZE;
	struct bytes before = code_at(code, call);

	if (before.size < INSTRUCTION_SIZE || !is_direct_call(load_u32(before.data)))
		return false;
	*target = call + (u64)((i64)signed_field(load_u32(before.data), 0, 26) * INSTRUCTION_SIZE);
	return true;
}

static bool is_new_thread(const struct registers *registers, const struct unwind_code *code,
			  u64 bias)
{
	u64 result, number, stack;

	if (!registers_get(registers, X0, &result) || result != 0 ||
	    !registers_get(registers, X8, &number) || !registers_get(registers, X1, &stack))
		return false;
	return (number == CLONE3 || (number == CLONE && stack == registers->values[SP])) &&
	       code_matches(code, registers->values[PC] - bias - INSTRUCTION_SIZE,
			    MACHINE_CODE(SYSTEM_CALL));
}

static bool ends_thread(const struct unwind_code *code, u64 address)
{
	return code_matches(code, address, MACHINE_CODE("\xa8\x0b\x80\xd2" SYSTEM_CALL)); /* exit */
}

static bool may_be_in_exec(const struct registers *registers)
{
	u64 number;

	return registers_get(registers, X8, &number) && (number == EXECVE || number == EXECVEAT);
}

/* After the siginfo and the head of the ucontext come the fault address, x0 to x30, sp and pc. */
#define SAVED(number) (128 + 176 + 8 + 8 * (number))
#define EIGHT(each, from)                                                           \
	each(from), each(from + 1), each(from + 2), each(from + 3), each(from + 4), \
		each(from + 5), each(from + 6), each(from + 7)
#define ALL_REGISTERS(each) \
	EIGHT(each, 0), EIGHT(each, 8), EIGHT(each, 16), EIGHT(each, 24), each(PC)
#define ITSELF(number) (number)

static const struct signal_frame signal_frame = {
	.trampoline = {(const u8 *)"\x68\x11\x80\xd2" SYSTEM_CALL, 8}, /* mov x8, #139 */
	.offsets = {ALL_REGISTERS(SAVED)},
	/* The record of the floating-point registers comes next: its tag, and its size. */
	.magic_offset = SAVED(35),
	.magic = 0x46508001 | UINT64_C(528) << 32,
};

const struct architecture architecture_aarch64 = {
	.word_size = 8,
	.code_alignment = INSTRUCTION_SIZE,
	.sp = SP,
	.fp = X29,
	.pc = PC,
	.link = X30,
	.sample_mask = (UINT64_C(1) << (PC + 1)) - 1,
	.sample_numbers = {ALL_REGISTERS(ITSELF)},
	.address_bits = {48, 52, 47, 42, 39},
	.signal_frame = &signal_frame,
	.follows_call = follows_call,
	.direct_call = direct_call,
	.is_new_thread = is_new_thread,
	.ends_thread = ends_thread,
	.may_be_in_exec = may_be_in_exec,
	.decode = decode,
};
