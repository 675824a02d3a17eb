// Runs through every kind of frame that a compiler makes: contortions ROUNDS.
#include <alloca.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define KEEP __attribute__((noinline))

#ifndef LONGJMP
#define LONGJMP 1
#endif

__attribute__((weak)) void witness_step(void);

static volatile long sink;
static jmp_buf way_back;

KEEP static void use(void *memory)
{
	sink += memory != NULL;
}

KEEP static long fibonacci(long n)
{
	return n < 2 ? n : fibonacci(n - 1) * sink + fibonacci(n - 2);
}

KEEP static long many_arguments(long a, long b, long c, long d, long e, long f, long g, long h,
				long i, long j)
{
	return fibonacci(a + sink % 2) + b * c + d * e + f * g + h * i + j;
}

KEEP static void variable_size(size_t size)
{
	use(alloca(size));
	sink += many_arguments(3, sink, sink, sink, sink, sink, sink, sink, sink, sink);
}

KEEP static void realigned(size_t size)
{
	_Alignas(64) char aligned[64];

	use(aligned);
	use(alloca(size));
	variable_size(size);
	sink++;
}

KEEP static void tail_call(void)
{
	char large[5000];

	if (sink != -1)
		use(large);
	variable_size(32);
}

static int compare(const void *left, const void *right)
{
	sink += fibonacci(2);
	return *(const int *)left - *(const int *)right;
}

KEEP static void through_libc(void)
{
	int numbers[] = {5, 3, 9, 1, 7};
	struct timespec now;
	char text[32];

	qsort(numbers, 5, sizeof *numbers, compare);
	clock_gettime(CLOCK_MONOTONIC, &now);
	snprintf(text, sizeof text, "%d %s", numbers[0], "word");
	use(text);
}

static void on_signal(int number)
{
	if (witness_step)
		witness_step();
	realigned(number);
	sink += fibonacci(6);
}

KEEP _Noreturn static void never_returns(void)
{
	sink += fibonacci(5);
	longjmp(way_back, 1);
}

KEEP static void ends_in_a_call(void)
{
	use(NULL);
	never_returns();
}

KEEP static void one_round(void)
{
	realigned(100 + sink % 2);
	tail_call();
	through_libc();
	if (LONGJMP && !setjmp(way_back))
		ends_in_a_call();
}

int main(int argc, char **argv)
{
	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
	for (long round = 0, rounds = argc > 1 ? atol(argv[1]) : 1; round < rounds; round++) {
		one_round();
		if (round % 8 == 0)
			raise(SIGUSR1);
	}
	return 0;
}
