// Burns CPU under a stack that ordinary calls do not make: odd_stacks MODE.
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))
#define FOR_A_WHILE while (clock() < CLOCKS_PER_SEC / 4)

static volatile long sink;
static char other_stack[256 * 1024];

// The store after each call keeps the compiler from making it a tail call.
KEEP void hot(void)
{
	for (volatile int i = 0; i < 1000000; i++) {
	}
}
KEEP void spin(void)
{
	FOR_A_WHILE hot(); /* NOLINT(bugprone-signal-handler): nothing else calls clock() */
	sink++;
}

KEEP void descend(int levels)
{
	if (levels)
		descend(levels - 1);
	else
		spin();
	sink++;
}
KEEP void very_deep(void)
{
	descend(3000);
	sink++;
}

KEEP void filled_frame(void)
{
	char pad[100000];

	memset(pad, 0, sizeof pad);
	__asm__ volatile("" : : "r"(pad) : "memory");
	spin();
	sink++;
}

KEEP void on_signal(int number)
{
	spin();
	_exit(0);
}
KEEP void waits_for_signal(void)
{
	for (;;)
		hot();
}
KEEP void on_alternate_stack(void)
{
	sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack}, NULL);
	sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK},
		  NULL);
	ualarm(1000, 0);
	waits_for_signal();
}

KEEP void traps_at_once(void)
{
	__builtin_trap();
}
KEEP void signal_at_entry(void)
{
	void (*volatile function)(void) = traps_at_once;

	signal(SIGILL, on_signal);
	signal(SIGTRAP, on_signal);
	function();
	sink++;
}

KEEP void coroutine(void)
{
	ucontext_t inner, outer;

	getcontext(&inner);
	inner.uc_stack = (stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack};
	inner.uc_link = &outer;
	makecontext(&inner, spin, 0);
	swapcontext(&outer, &inner);
}

KEEP void doze(int bytes)
{
	volatile char pad[bytes];

	pad[0] = 0;
	puts("ready");
	fflush(stdout);
	pause();
	sink += pad[0];
}
KEEP void asleep(void)
{
	doze((int)sink + 1000);
	sink++;
}

static void *nothing(void *argument)
{
	return argument;
}
KEEP void many_threads(void)
{
	pthread_t thread;

	FOR_A_WHILE
	{
		if (pthread_create(&thread, NULL, nothing, NULL) == 0)
			pthread_join(thread, NULL);
	}
}

#ifdef __x86_64__
// Neither an unwind entry nor a frame pointer, and junk where that would be.
#define BARE_FUNCTION                                                                   \
	"push %rbp; push %rbx; sub $24, %rsp; mov $1, %ebp; call *%rdi; add $24, %rsp;" \
	"pop %rbx; pop %rbp; ret;"
__asm__(".pushsection .text; .globl bare, bare_end; .type bare, @function; bare:" BARE_FUNCTION
	"bare_end: .size bare, . - bare; .popsection");
void bare(void (*callee)(void));
extern const char bare_end[];

KEEP void assembly(void)
{
	bare(spin);
	sink++;
}

// The frame pointer's register leads to what only looks like a frame record.
KEEP void astray(void)
{
	static const long record[] = {0, 0x123456};

	FOR_A_WHILE __asm__ volatile(
		"push %%rbp; mov %0, %%rbp; mov $1000000, %%ecx; 1: dec %%ecx; jnz 1b; pop %%rbp"
		:
		: "r"(record)
		: "rcx");
}

KEEP void generated(void)
{
	void *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(code, bare, bare_end - (const char *)bare);
	((__typeof__(&bare))code)(spin);
	sleep(1); // its code can be read only while it lives
}

KEEP void saved_in_image(void)
{
	FILE *image = fopen("code.image", "w+");

	fwrite(bare, 1, bare_end - (const char *)bare, image);
	fflush(image);

	void *code = mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(image), 0);
	((__typeof__(&bare))code)(spin);
	sleep(1);
}
#endif

int main(int argc, char **argv)
{
#define MODE(name)                                   \
	if (argc > 1 && strcmp(argv[1], #name) == 0) \
	name()
	MODE(very_deep);
	MODE(filled_frame);
	MODE(on_alternate_stack);
	MODE(signal_at_entry);
	MODE(coroutine);
	MODE(asleep);
	MODE(many_threads);
#ifdef __x86_64__
	MODE(astray);
	MODE(assembly);
	MODE(generated);
	MODE(saved_in_image);
#endif
	return 0;
}
