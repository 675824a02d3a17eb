// A library to preload. It stops the program again and again, and each time writes down the
// registers, the stack, and what backtrace() makes of them: see tests/witness.py. It ends the
// program once it has enough.
//
// It stops after every instruction if WITNESS_STEP is set (x86-64 only), and otherwise by a timer.
#define _GNU_SOURCE
#include <execinfo.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define STACK_LIMIT 64000
#define FRAME_LIMIT 1024
#define OWN_FRAMES 3 // take_backtrace(), the handler and its trampoline

static int output;
static atomic_long stops_left;
static timer_t timer;
static uint64_t main_stack_top;
static __thread sigjmp_buf *way_out;

struct stop {
	uint64_t registers[33]; // as samples number them
	uint64_t frame_count, stack_size;
};

// Returns the stack pointer.
static uint64_t read_registers(const mcontext_t *context, uint64_t *registers)
{
#ifdef __x86_64__
	static const int order[] = {REG_RAX, REG_RBX, REG_RCX, REG_RDX, REG_RSI,
				    REG_RDI, REG_RBP, REG_RSP, REG_RIP};
	for (int i = 0; i < 9; i++)
		registers[i] = context->gregs[order[i]];
	for (int i = 0; i < 8; i++)
		registers[16 + i] = context->gregs[REG_R8 + i];
	return context->gregs[REG_RSP];
#else
	for (int i = 0; i < 31; i++)
		registers[i] = context->regs[i];
	registers[32] = context->pc;
	return registers[31] = context->sp;
#endif
}

// Counting from the end of one stop lets the program get on, however slow a stop is.
static void arm_timer(void)
{
	long nanoseconds = 50000 + stops_left * 7919 % 100000;
	timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = nanoseconds}, NULL);
}

static void on_fault(int number)
{
	if (!way_out)
		abort();
	siglongjmp(*way_out, 1);
}

// Zero where backtrace() crashes, as it does midway through longjmp().
__attribute__((noinline)) static int take_backtrace(void **frames)
{
	sigjmp_buf here;

	way_out = &here;
	int count = sigsetjmp(here, 1) ? 0 : backtrace(frames, FRAME_LIMIT);
	way_out = NULL;
	return count;
}

__attribute__((destructor)) static void finish(void)
{
	stops_left = 0;

	int from = open("/proc/self/maps", O_RDONLY), to = creat("maps", 0600);
	char text[4096];
	for (ssize_t size; (size = read(from, text, sizeof text)) > 0;)
		if (write(to, text, size) != size)
			abort();
	_exit(0);
}

static void on_stop(int number, siginfo_t *info, void *context)
{
	void *frames[FRAME_LIMIT];
	struct stop stop = {0};

	long left = --stops_left;
	if (left == 0)
		finish();
	if (left < 0)
		return;
	uint64_t sp = read_registers(&((ucontext_t *)context)->uc_mcontext, stop.registers);
	uint64_t top = gettid() == getpid() ? main_stack_top : pthread_self();
	stop.stack_size = top - sp < STACK_LIMIT ? (top - sp) & ~7 : STACK_LIMIT;
	int count = take_backtrace(frames);
	stop.frame_count = count - OWN_FRAMES;

	struct iovec parts[] = {{&stop, sizeof stop},
				{frames + OWN_FRAMES, stop.frame_count * sizeof *frames},
				{(void *)sp, stop.stack_size}};
	if (count > OWN_FRAMES && writev(output, parts, 3) < 0)
		abort();
	if (number == SIGPROF)
		arm_timer();
}

// The kernel turns stepping off for a signal handler, which can call this to turn it on again.
void witness_step(void)
{
#ifdef __x86_64__
	if (getenv("WITNESS_STEP"))
		__asm__ volatile("pushfq; .cfi_adjust_cfa_offset 8; orq $0x100, (%rsp);"
				 "popfq; .cfi_adjust_cfa_offset -8");
#endif
}

__attribute__((constructor)) static void begin(void)
{
	struct sigaction action = {.sa_sigaction = on_stop, .sa_flags = SA_SIGINFO | SA_RESTART};
	struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGPROF};
	void *frame;

	backtrace(&frame, 1); // the first call loads libgcc, which a handler must not do
	output = open("stops", O_WRONLY | O_CREAT | O_TRUNC | O_APPEND, 0600);
	stops_left = getenv("WITNESS_STEP") ? 100000 : 4000;
	main_stack_top = (uintptr_t)environ;
	signal(SIGSEGV, on_fault);
	sigaction(SIGTRAP, &action, NULL);
	sigaction(SIGPROF, &action, NULL);
	if (!getenv("WITNESS_STEP") && timer_create(CLOCK_MONOTONIC, &event, &timer) == 0)
		arm_timer();
	witness_step();
}
