#include "kernel/ptrace/registers.h"

#include <elf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include "kernel/peek.h"

#if defined(__x86_64__)

#include <sys/reg.h>
#include <sys/syscall.h>

#define KNOWN true
#define USER32_CS 0x23
#define CALL_INSTRUCTION_SIZE 2

enum {
	INSTRUCTION = RIP,
	STACK_POINTER = RSP,
	FRAME_POINTER = RBP,
	RESULT = RAX,
};

static const u8 argument_words[] = {RDI, RSI, RDX, R10, R8, R9};
static const u8 argument_words_32[] = {RBX, RCX, RDX, RSI, RDI, RBP};
static const u8 sample_words[] = {RAX, RBX, RCX, RDX, RSI, RDI, RBP, RSP, RIP, EFLAGS, CS,  SS,
				  DS,  ES,  FS,	 GS,  R8,  R9,	R10, R11, R12, R13,    R14, R15};

/* The calls of 32-bit programs that may have to be repeated, and have our arguments. */
static void translate_call(struct thread_registers *registers)
{
	static const struct {
		u16 theirs, ours;
		bool has_32_bit_times;
	} calls[] = {
		{3, SYS_read},
		{4, SYS_write},
		{177, SYS_rt_sigtimedwait, true},
		{187, SYS_sendfile},
		{239, SYS_sendfile},
		{256, SYS_epoll_wait},
		{319, SYS_epoll_pwait},
		{355, SYS_getrandom},
		{362, SYS_connect},
		{364, SYS_accept4},
		{369, SYS_sendto},
		{371, SYS_recvfrom},
		{420, SYS_semtimedop},
		{421, SYS_rt_sigtimedwait},
		{426, SYS_io_uring_enter},
		{441, SYS_epoll_pwait2},
	};

	for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
		if (calls[i].theirs == registers->words[ORIG_RAX]) {
			registers->call_number = calls[i].ours;
			registers->has_32_bit_times = calls[i].has_32_bit_times;
		}
	}
}

static size_t argument_word(const struct thread_registers *registers, size_t index)
{
	return (registers->abi == PERF_SAMPLE_REGS_ABI_64 ? argument_words
							  : argument_words_32)[index];
}

/* Unlike the register set, this has one layout for 32-bit and 64-bit threads. */
static bool read_words(i32 tid, struct thread_registers *registers)
{
	if (ptrace(PTRACE_GETREGS, tid, 0, registers->words))
		return false;
	registers->thread_pointer = registers->words[FS_BASE];
	registers->abi = registers->words[CS] == USER32_CS ? PERF_SAMPLE_REGS_ABI_32
							   : PERF_SAMPLE_REGS_ABI_64;
	if (registers->abi == PERF_SAMPLE_REGS_ABI_64)
		registers->call_number = (long)registers->words[ORIG_RAX];
	else
		translate_call(registers);
	return true;
}

bool registers_write(i32 tid, const struct thread_registers *registers)
{
	return ptrace(PTRACE_SETREGS, tid, 0, registers->words) == 0;
}

bool registers_complete_call(i32 tid, const struct thread_registers *registers,
			     struct system_call *call)
{
	return true;
}

bool registers_enter_call(const struct thread_registers *registers)
{
	return (i64)registers->words[RAX] == -ENOSYS;
}

/* A 32-bit program only ever repeats the call that it made. */
static void load_call_number(struct thread_registers *registers, long number)
{
	registers->words[RAX] = registers->abi == PERF_SAMPLE_REGS_ABI_64
					? (u64)number
					: registers->words[ORIG_RAX];
}

static bool change_call_number(i32 tid, struct thread_registers *registers, long number)
{
	registers->words[ORIG_RAX] = (u64)number;
	return registers->abi == PERF_SAMPLE_REGS_ABI_64;
}

#elif defined(__aarch64__)

#define KNOWN true
#define CALL_INSTRUCTION_SIZE 4
#define SVC_0 0xd4000001

enum {
	RESULT = 0,
	DIRECTION = 7, /* in a system call's stop: 0 on the way in, 1 on the way out */
	NUMBER = 8,
	FRAME_POINTER = 29,
	STACK_POINTER = 31,
	INSTRUCTION = 32,
};

static const u8 sample_words[] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
				  11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
				  22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32};

static size_t argument_word(const struct thread_registers *registers, size_t index)
{
	return index;
}

static bool transfer(enum __ptrace_request request, i32 tid, long set, const void *data,
		     size_t size)
{
	struct iovec vector = {(void *)data, size};

	if (ptrace(request, tid, set, &vector))
		return false;
	errno = EINVAL; /* if it is of another size */
	return vector.iov_len == size;
}

static bool set_call_number(i32 tid, long number)
{
	return transfer(PTRACE_SETREGSET, tid, NT_ARM_SYSTEM_CALL, &(int){(int)number},
			sizeof(int));
}

/* The kernel forgets the call before it stops a thread for a signal, or at our request. */
static void guess_call(i32 tid, struct thread_registers *registers)
{
	u64 previous = registers->words[INSTRUCTION] - CALL_INSTRUCTION_SIZE;

	registers->call_is_guessed = (u32)ptrace(PTRACE_PEEKTEXT, tid, previous, 0) == SVC_0;
	if (registers->call_is_guessed)
		registers->call_number = (long)registers->words[NUMBER];
}

static bool read_words(i32 tid, struct thread_registers *registers)
{
	int number;

	if (!transfer(PTRACE_GETREGSET, tid, NT_PRSTATUS, registers->words,
		      sizeof registers->words) ||
	    !transfer(PTRACE_GETREGSET, tid, NT_ARM_TLS, &registers->thread_pointer, sizeof(u64)) ||
	    !transfer(PTRACE_GETREGSET, tid, NT_ARM_SYSTEM_CALL, &number, sizeof number))
		return false;
	registers->abi = PERF_SAMPLE_REGS_ABI_64;
	registers->call_number = number;
	if (number < 0)
		guess_call(tid, registers);
	return true;
}

/* The registers may be from a system call's stop, in which that one does not have its value. */
bool registers_write(i32 tid, const struct thread_registers *registers)
{
	elf_gregset_t words;

	if (!transfer(PTRACE_GETREGSET, tid, NT_PRSTATUS, words, sizeof words))
		return false;

	u64 kept = words[DIRECTION];
	memcpy(words, registers->words, sizeof words);
	words[DIRECTION] = kept;
	return transfer(PTRACE_SETREGSET, tid, NT_PRSTATUS, words, sizeof words);
}

/*
 * The kernel keeps the first argument of the latest call, but shows it only at a stop on the way
 * in. It tells such a stop by its code alone, which a tracer may change for a moment.
 */
static bool ask_for_first_argument(i32 tid, u64 *argument)
{
	struct __ptrace_syscall_info shown = {0};
	siginfo_t stop, on_the_way_in;

	if (ptrace(PTRACE_GETSIGINFO, tid, 0, &stop))
		return false;
	on_the_way_in = stop;
	on_the_way_in.si_code = SIGTRAP | PTRACE_EVENT_SECCOMP << 8;
	ptrace(PTRACE_SETSIGINFO, tid, 0, &on_the_way_in);
	ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof shown, &shown);
	ptrace(PTRACE_SETSIGINFO, tid, 0, &stop);
	*argument = shown.seccomp.args[0];
	return shown.op == PTRACE_SYSCALL_INFO_SECCOMP;
}

/*
 * Before Linux 5.3 only /proc shows it, and only while the thread has a call's number. Newer
 * kernels may overwrite it with the result when that number is set.
 */
static bool peek_first_argument(i32 tid, const struct thread_registers *registers, u64 *argument)
{
	struct blocked_call shown = {0};

	if (registers->call_is_guessed && !set_call_number(tid, registers->call_number))
		return false;

	bool known = peek_call(tid, &shown) && shown.number == registers->call_number;
	if (registers->call_is_guessed) {
		set_call_number(tid, -1);
		known = known && shown.arguments[0] != registers->words[RESULT];
	}
	*argument = shown.arguments[0];
	return known;
}

bool registers_complete_call(i32 tid, const struct thread_registers *registers,
			     struct system_call *call)
{
	return ask_for_first_argument(tid, &call->arguments[0]) ||
	       peek_first_argument(tid, registers, &call->arguments[0]);
}

bool registers_enter_call(const struct thread_registers *registers)
{
	return registers->words[DIRECTION] == 0;
}

static void load_call_number(struct thread_registers *registers, long number)
{
	registers->words[NUMBER] = (u64)number;
}

static bool change_call_number(i32 tid, struct thread_registers *registers, long number)
{
	return set_call_number(tid, number);
}

#else

#define KNOWN false
#define CALL_INSTRUCTION_SIZE 0

enum {
	INSTRUCTION,
	STACK_POINTER,
	FRAME_POINTER,
	RESULT,
};

static const u8 sample_words[1];

static size_t argument_word(const struct thread_registers *registers, size_t index)
{
	return 0;
}

static bool read_words(i32 tid, struct thread_registers *registers)
{
	return false;
}

bool registers_write(i32 tid, const struct thread_registers *registers)
{
	return false;
}

bool registers_complete_call(i32 tid, const struct thread_registers *registers,
			     struct system_call *call)
{
	return false;
}

bool registers_enter_call(const struct thread_registers *registers)
{
	return false;
}

static void load_call_number(struct thread_registers *registers, long number)
{
}

static bool change_call_number(i32 tid, struct thread_registers *registers, long number)
{
	return false;
}

#endif

bool registers_are_known(void)
{
	return KNOWN;
}

bool registers_read(i32 tid, struct thread_registers *registers)
{
	registers->call_number = -1;
	registers->call_is_guessed = registers->has_32_bit_times = false;
	if (!read_words(tid, registers))
		return false;
	registers->instruction = registers->words[INSTRUCTION];
	registers->stack_pointer = registers->words[STACK_POINTER];
	registers->frame_pointer = registers->words[FRAME_POINTER];
	return true;
}

size_t registers_for_sample(const struct thread_registers *registers, u64 mask, u64 *values)
{
	size_t count = 0;

	for (size_t bit = 0; bit < SAMPLE_REGISTER_LIMIT; bit++)
		if (mask >> bit & 1)
			values[count++] = bit < ARRAY_SIZE(sample_words)
						  ? registers->words[sample_words[bit]]
						  : 0;
	return count;
}

u64 registers_place_mask(void)
{
	u64 mask = 0;

	for (size_t bit = 0; bit < ARRAY_SIZE(sample_words); bit++)
		if (sample_words[bit] == STACK_POINTER || sample_words[bit] == INSTRUCTION)
			mask |= UINT64_C(1) << bit;
	return mask;
}

bool registers_get_call(const struct thread_registers *registers, struct system_call *call)
{
	call->number = registers->call_number;
	call->result = registers_result(registers);
	call->has_32_bit_times = registers->has_32_bit_times;
	for (size_t i = 0; i < ARRAY_SIZE(call->arguments); i++)
		call->arguments[i] = registers->words[argument_word(registers, i)];
	return call->number >= 0;
}

i64 registers_result(const struct thread_registers *registers)
{
	return (i64)registers->words[RESULT];
}

void registers_set_result(struct thread_registers *registers, i64 result)
{
	registers->words[RESULT] = (u64)result;
}

static void load_arguments(struct thread_registers *registers, const struct system_call *call)
{
	for (size_t i = 0; i < ARRAY_SIZE(call->arguments); i++)
		registers->words[argument_word(registers, i)] = call->arguments[i];
}

void registers_rewind(struct thread_registers *registers, const struct system_call *call)
{
	registers->words[INSTRUCTION] -= CALL_INSTRUCTION_SIZE;
	load_call_number(registers, call->number);
	load_arguments(registers, call);
}

bool registers_replace_call(i32 tid, struct thread_registers *registers,
			    const struct system_call *call)
{
	load_arguments(registers, call);
	return change_call_number(tid, registers, call->number) && registers_write(tid, registers);
}
