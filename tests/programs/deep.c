// Works 200 KB down a stack: deep MODE [MICROSECONDS].
//
// In "rivals", two callers take turns of that length. The frames between them and their leaves are
// the same to the byte, so only the leaf tells who called.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ucontext.h>

#define KEEP __attribute__((noinline, noipa))
#define LEVELS 12
#define RUN_NS 600000000L

static volatile long sink;
static long turn_ns = RUN_NS;
static void (*volatile leaf)(long rounds);

static long cpu_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

KEEP void first_leaf(long rounds)
{
	while (rounds--)
		sink++;
}

KEEP void second_leaf(long rounds)
{
	while (rounds--)
		sink--;
}

KEEP void work(void)
{
	for (long end = cpu_ns() + turn_ns; cpu_ns() < end;)
		leaf(20000);
}

KEEP void wide(int levels)
{
	char pad[16384];

	memset(pad, 1, sizeof pad);
	__asm__ volatile("" : : "r"(pad) : "memory");
	if (levels)
		wide(levels - 1);
	else
		work();
	sink++;
}

KEEP void *first(void *unused)
{
	leaf = first_leaf;
	wide(LEVELS);
	sink++;
	return unused;
}

KEEP void *second(void *unused)
{
	leaf = second_leaf;
	wide(LEVELS);
	sink++;
	return unused;
}

// The kernel's copy stops at the first page that was never touched.
KEEP void untouched(void)
{
	volatile char pad[40000];

	pad[0] = 0;
	leaf = first_leaf;
	work();
	sink += pad[0];
}

// Clears the outermost of the frames that have returned, and leaves them so for a while.
KEEP void wipe(void)
{
	char pad[512] = {0};

	__asm__ volatile("" : : "r"(pad) : "memory");
	nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
}

static void in_coroutine(void)
{
	static char stack[1 << 20];
	ucontext_t coroutine, back;

	getcontext(&coroutine);
	coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
	coroutine.uc_link = &back;
	makecontext(&coroutine, (void (*)(void))first, 0);
	swapcontext(&back, &coroutine);
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (strcmp(argv[1], "thread") == 0)
		return pthread_create(&thread, NULL, first, NULL) || pthread_join(thread, NULL);
	if (strcmp(argv[1], "untouched") == 0) {
		untouched();
		return 0;
	}
	if (argc > 2)
		turn_ns = 1000 * strtol(argv[2], NULL, 10);
	if (strcmp(argv[1], "coroutine") == 0) {
		in_coroutine();
		return 0;
	}
	for (int turn = 0; cpu_ns() < RUN_NS; turn++) {
		if (turn % 2 && strcmp(argv[1], "wiped") == 0)
			wipe();
		else if (turn % 2)
			second(NULL);
		else
			first(NULL);
	}
	return 0;
}
