/* Calls a function, fires static probes and writes a variable, each a known number of times. */
#define _SDT_HAS_SEMAPHORES 1
#include <pthread.h>
#include <stdio.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <unistd.h>

volatile unsigned short shop_sold_semaphore __attribute__((section(".probes")));
volatile long watched;

__attribute__((noinline)) long triple(long number)
{
	watched = number;
	return 3 * number;
}

static void *work(void *sum)
{
	for (long i = 0; i < 10; i++)
		*(long *)sum += triple(i);
	return NULL;
}

int main(int count, char **words)
{
	long sums[3] = {0};
	pthread_t thread;
	int status = 1;

	work(&sums[0]);
	if (pthread_create(&thread, NULL, work, &sums[1]) || pthread_join(thread, NULL))
		return 1;
	if (fork() == 0) {
		work(&sums[2]);
		_exit(sums[2] != sums[0]);
	}
	wait(&status);
	if (shop_sold_semaphore) {
		DTRACE_PROBE2(shop, sold, -count, sums[0]);
		DTRACE_PROBE2(shop, sold, 7, 8L);
	}
	printf("%ld %ld %d\n", sums[0], sums[1], status);
	fflush(stdout);
	if (count > 1)
		pause();
	return 0;
}
