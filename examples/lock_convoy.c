/*
 * Four workers serve requests, yet no faster than one would: each writes its log line, which takes
 * a while, with the lock on the totals held. With the argument "fixed" it lets go of the lock
 * first.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define WORKERS 4
#define REQUESTS 100
#define KEEP __attribute__((noinline))

static pthread_mutex_t totals_lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned long served, checksum;
static volatile unsigned long logged;
static bool fixed;

KEEP static unsigned long parse_request(unsigned long seed)
{
	for (int i = 0; i < 100000; i++)
		seed = seed * 6364136223846793005 + (seed >> 33);
	return seed;
}

/* Stands for a write to a slow disk. */
KEEP static void write_log_line(void)
{
	usleep(2000);
	logged++;
}

KEEP static void update_totals(unsigned long value)
{
	pthread_mutex_lock(&totals_lock);
	served++;
	checksum += value;
	if (!fixed)
		write_log_line();
	if (pthread_mutex_unlock(&totals_lock) == 0 && fixed)
		write_log_line();
}

static void *serve(void *unused)
{
	pthread_setname_np(pthread_self(), "worker");
	for (unsigned long request = 1; request <= REQUESTS; request++)
		update_totals(parse_request(request));
	return unused;
}

int main(int count, char **words)
{
	pthread_t workers[WORKERS];

	fixed = count > 1 && strcmp(words[1], "fixed") == 0;
	for (int i = 0; i < WORKERS; i++)
		if (pthread_create(&workers[i], NULL, serve, NULL) != 0)
			return 1;
	for (int i = 0; i < WORKERS; i++)
		pthread_join(workers[i], NULL);
	printf("served %lu requests (checksum %lx)\n", served, checksum);
	return 0;
}
