/* x86-64, and the 32-bit processes that it runs: their registers, calls and signal frames. */
#include "unwind/arch/x86_decode.h"

enum {
	RAX,
	RDX,
	RCX,
	RBX,
	RSI,
	RDI,
	RBP,
	RSP,
	R8,
	R9,
	R10,
	R11,
	R12,
	R13,
	R14,
	R15,
	RIP
};
enum {
	EAX,
	ECX,
	EDX,
	EBX,
	ESP,
	EBP,
	ESI,
	EDI,
	EIP
};

#define CALL_LENGTH_LIMIT 7
#define DIRECT_CALL_LENGTH 5
#define NO_SUCH_CALL 38 /* ENOSYS, as this architecture numbers it */

/* Calls are encoded alike in both modes, apart from prefixes, which change nothing here. */
static bool follows_call(const struct unwind_code *code, u64 address)
{
	for (u64 length = CALL_LENGTH_LIMIT; length >= 2; length--) {
		struct bytes before = code_at(code, address - length);
		struct instruction instruction = {0};

		if (before.size && (before.data[0] == 0xe8 || before.data[0] == 0xff) &&
		    x86_decode(before, &instruction) && instruction.flow == FLOW_CALL &&
		    instruction.length == length)
			return true;
	}
	return false;
}

static bool direct_call(const struct unwind_code *code, u64 address, u64 *target)
{
	struct bytes before = code_at(code, address - DIRECT_CALL_LENGTH);

	if (before.size < DIRECT_CALL_LENGTH || before.data[0] != 0xe8)
		return false;
	*target = address + (u64)(i64)(i32)load_u32(before.data + 1);
	return true;
}

/* A system call leaves the address after it in rcx. The child then has a test and a jump to go. */
static bool is_new_thread(const struct registers *registers, const struct unwind_code *code,
			  u64 bias)
{
	const struct bytes clone = MACHINE_CODE("\xb8\x38\x00\x00\x00\x0f\x05");
	const struct bytes clone3 = MACHINE_CODE("\xb8\xb3\x01\x00\x00\x0f\x05");
	u64 result, after, stack;

	if (!registers_get(registers, RAX, &result) || result != 0 ||
	    !registers_get(registers, RCX, &after) || registers->values[RIP] - after > 5 ||
	    !registers_get(registers, RSI, &stack))
		return false;
	return code_matches(code, after - bias - clone3.size, clone3) ||
	       (stack == registers->values[RSP] &&
		code_matches(code, after - bias - clone.size, clone));
}

/* The function's result becomes the argument of exit, in glibc's way or in musl's. */
static bool ends_thread(const struct unwind_code *code, u64 address)
{
	return code_matches(code, address,
			    MACHINE_CODE("\x48\x89\xc7\xb8\x3c\x00\x00\x00\x0f\x05")) ||
	       code_matches(code, address, MACHINE_CODE("\x89\xc7\x31\xc0\xb0\x3c\x0f\x05"));
}

/* The kernel has put an error in place of the call's number, so any call could be. */
static bool may_be_in_exec(const struct registers *registers)
{
	u64 result, after;

	return registers_get(registers, RAX, &result) && result == (u64)-NO_SUCH_CALL &&
	       registers_get(registers, RCX, &after) && after == registers->values[RIP];
}

/* The saved registers follow the head of the ucontext. */
#define SAVED(index) (40 + 8 * (index))

static const struct signal_frame signal_frame = {
	/* mov $15, %rax; syscall */
	.trampoline = {(const u8 *)"\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05", 9},
	.offsets = {[R8] = SAVED(0),
		    [R9] = SAVED(1),
		    [R10] = SAVED(2),
		    [R11] = SAVED(3),
		    [R12] = SAVED(4),
		    [R13] = SAVED(5),
		    [R14] = SAVED(6),
		    [R15] = SAVED(7),
		    [RDI] = SAVED(8),
		    [RSI] = SAVED(9),
		    [RBP] = SAVED(10),
		    [RBX] = SAVED(11),
		    [RDX] = SAVED(12),
		    [RAX] = SAVED(13),
		    [RCX] = SAVED(14),
		    [RSP] = SAVED(15),
		    [RIP] = SAVED(16)},
};

const struct architecture architecture_x86_64 = {
	.word_size = 8,
	.code_alignment = 1,
	.sp = RSP,
	.fp = RBP,
	.pc = RIP,
	.link = RIP,
	.sample_mask = 0xff01ff, /* the flags and the segments lie between */
	.sample_numbers = {RAX, RBX, RCX, RDX, RSI, RDI, RBP, RSP, RIP, [16] = R8, R9, R10, R11,
			   R12, R13, R14, R15},
	.address_bits = {64},
	.signal_frame = &signal_frame,
	.follows_call = follows_call,
	.direct_call = direct_call,
	.is_new_thread = is_new_thread,
	.ends_thread = ends_thread,
	.may_be_in_exec = may_be_in_exec,
	.decode = x86_decode,
	.find_cases = x86_find_cases,
};

const struct architecture architecture_x86 = {
	.word_size = 4,
	.code_alignment = 1,
	.sp = ESP,
	.fp = EBP,
	.pc = EIP,
	.link = EIP,
	.sample_mask = 0x1ff,
	.sample_numbers = {EAX, EBX, ECX, EDX, ESI, EDI, EBP, ESP, EIP},
	.address_bits = {32},
	.follows_call = follows_call,
	.direct_call = direct_call,
};
