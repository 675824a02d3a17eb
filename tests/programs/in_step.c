/*
 * in_step PLACE NANOSECONDS SECONDS: a loop whose rounds take just that long, a quarter of it in
 * light() and the rest in heavy(). PLACE is "main", "thread" or "process". With "late", the thread
 * starts once the program has printed its id and read a line.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))
#define LONGEST_STEP 100000 /* in a longer one, the thread was not running */

static volatile long sink;
static long long round_ns, total_ns, worked_ns;

static long long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

KEEP static void work_until(long long end)
{
	static long long last;

	while (worked_ns < end) {
		long long time = now();

		worked_ns += time - last < LONGEST_STEP ? time - last : 0;
		last = time;
	}
}

KEEP static void light(long long start)
{
	work_until(start + round_ns / 4);
	sink += 1;
}

KEEP static void heavy(long long start)
{
	work_until(start + round_ns);
	sink += 2;
}

static void *loop(void *unused)
{
	for (long long start = 0; start < total_ns; start += round_ns) {
		light(start);
		heavy(start);
	}
	return unused;
}

int main(int count, char **words)
{
	pthread_t thread;

	if (count != 4)
		return 2;
	round_ns = atoll(words[2]);
	total_ns = (long long)(atof(words[3]) * 1e9);
	if (strcmp(words[1], "late") == 0) {
		printf("%d\n", getpid());
		fflush(stdout);
		getchar();
	}
	if (strcmp(words[1], "main") == 0) {
		loop(NULL);
	} else if (strcmp(words[1], "process") == 0) {
		if (fork() == 0)
			loop(NULL);
		wait(NULL);
	} else {
		pthread_create(&thread, NULL, loop, NULL);
		pthread_join(thread, NULL);
	}
	return 0;
}
