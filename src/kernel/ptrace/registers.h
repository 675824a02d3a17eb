/* The registers of a thread that ptrace has stopped. All that differs between architectures. */
#pragma once

#include <sys/procfs.h>

#include "base/base.h"

/* One for each bit that attr.sample_regs_user can have. */
#define SAMPLE_REGISTER_LIMIT 64

struct thread_registers {
	elf_gregset_t words;
	u64 instruction, stack_pointer, frame_pointer;
	u64 thread_pointer;    /* fs_base or tpidr_el0 */
	long call_number;      /* ours for the system call that it enters or leaves; else -1 */
	bool call_is_guessed;  /* from its code, so the call may have ended a while ago */
	bool has_32_bit_times; /* as in the call below */
	u64 abi;	       /* PERF_SAMPLE_REGS_ABI_* */
};

/* Whether perch knows this architecture's registers. If not, all of the below fail. */
bool registers_are_known(void);

/* These are false for a thread that was killed in its stop. */
bool registers_read(i32 tid, struct thread_registers *registers);
bool registers_write(i32 tid, const struct thread_registers *registers);

/* Gives those in `mask` as a sample holds them, and returns their number. */
size_t registers_for_sample(const struct thread_registers *registers, u64 mask, u64 *values);

/* The mask for the stack pointer and the instruction pointer alone. */
u64 registers_place_mask(void);

struct system_call {
	long number;
	u64 arguments[6];
	i64 result;
	bool has_32_bit_times; /* its struct timespec is that of a 32-bit program */
};

/* At a system call's stop: whether the thread is on its way in. */
bool registers_enter_call(const struct thread_registers *registers);
/* The call that the thread enters or leaves. False if there is none, or it cannot be told. */
bool registers_get_call(const struct thread_registers *registers, struct system_call *call);
/* On some architectures the result takes the place of the first argument. This gets that back. */
bool registers_complete_call(i32 tid, const struct thread_registers *registers,
			     struct system_call *call);
i64 registers_result(const struct thread_registers *registers);

/* For a thread that leaves a call: it will return `result`, or first make `call`. */
void registers_set_result(struct thread_registers *registers, i64 result);
void registers_rewind(struct thread_registers *registers, const struct system_call *call);
/* For one that enters a call: it makes `call` instead. This writes the registers. */
bool registers_replace_call(i32 tid, struct thread_registers *registers,
			    const struct system_call *call);
