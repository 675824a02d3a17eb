/*
 * Waits in known places, and prints how many nanoseconds it spent in each function, so that a test
 * can hold a profile against the truth on however busy a machine.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))
#define TIMED(total, call) ((total) -= now(CLOCK_MONOTONIC), call, (total) += now(CLOCK_MONOTONIC))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t table = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static int there[2], back[2];
static volatile long sink;

static long long now(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static inline __attribute__((always_inline)) void burn(long milliseconds)
{
	long long end = now(CLOCK_THREAD_CPUTIME_ID) + milliseconds * 1000000;

	while (now(CLOCK_THREAD_CPUTIME_ID) < end)
		for (long i = 0, own = 0; i < 100000; i++)
			__asm__ volatile("" : "+r"(own));
}

static void send(int fd)
{
	sink += write(fd, "x", 1);
}

static int receive(int fd)
{
	char byte;

	return read(fd, &byte, 1) == 1;
}

static pthread_t start(void *(*body)(void *), const char *name)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, body, NULL))
		exit(1);
	pthread_setname_np(thread, name);
	return thread;
}

KEEP void wait_sleep(int microseconds)
{
	sink += usleep(microseconds);
}

KEEP void wait_pipe(void)
{
	sink += receive(back[0]);
}

KEEP void wait_lock(void)
{
	sink += pthread_mutex_lock(&lock);
}

KEEP void wait_to_read(void)
{
	sink += pthread_rwlock_rdlock(&table);
}

KEEP void wait_condition(void)
{
	struct timespec until;

	clock_gettime(CLOCK_REALTIME, &until);
	until.tv_sec += (until.tv_nsec + 50000000) / 1000000000;
	until.tv_nsec = (until.tv_nsec + 50000000) % 1000000000;
	sink += pthread_cond_timedwait(&never, &lock, &until);
}

KEEP void compute(void)
{
	burn(100);
}

/* Each wait starts only once the main thread is about to wait for it. */
static void *holder(void *unused)
{
	pthread_mutex_lock(&lock);
	pthread_rwlock_wrlock(&table);
	receive(there[0]);
	usleep(200000);
	send(back[1]);
	receive(there[0]);
	usleep(300000);
	pthread_mutex_unlock(&lock);
	receive(there[0]);
	usleep(150000);
	pthread_rwlock_unlock(&table);
	return unused;
}

static void mix(void)
{
	long long times[6] = {0};
	pthread_t thread = start(holder, "holder");

	TIMED(times[0], wait_sleep(150000));
	send(there[1]);
	TIMED(times[1], wait_pipe());
	send(there[1]);
	TIMED(times[2], wait_lock());
	send(there[1]);
	TIMED(times[3], wait_to_read());
	TIMED(times[4], wait_condition());
	TIMED(times[5], compute());
	pthread_join(thread, NULL);
	printf("wait_sleep %lld\nwait_pipe %lld\nwait_lock %lld\nwait_to_read %lld\n"
	       "wait_condition %lld\ncompute %lld\n",
	       times[0], times[1], times[2], times[3], times[4], times[5]);
}

static void *echo(void *unused)
{
	while (receive(there[0]))
		send(back[1]);
	return unused;
}

static void move_to(int cpu)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	sched_setaffinity(0, sizeof cpus, &cpus);
}

KEEP void round_trip(void)
{
	send(there[1]);
	wait_pipe();
	sink++;
}

/* Two switches a round trip, and with `sleeps` a few long waits among them. */
static void storm(long trips, int sleeps)
{
	long long busy = 0, quick = 0, asleep = 0;

	move_to(sched_getcpu());
	start(echo, "echo");
	for (long i = 1; i <= trips; i++) {
		long long trip = 0;

		TIMED(trip, round_trip());
		busy += trip;
		quick += trip < 100000 ? trip : 0;
		if (sleeps && i % (trips / sleeps) == 0)
			TIMED(asleep, wait_sleep(150000));
	}
	printf("round_trip %lld\nquick_trips %lld\nwait_sleep %lld\n", busy, quick, asleep);
}

static atomic_llong pool_times[3];

KEEP void wait_early(unsigned *seed)
{
	sink += usleep(1500 + rand_r(seed) % 1000);
}

KEEP void wait_late(unsigned *seed)
{
	sink += usleep(1500 + rand_r(seed) % 1000) + 1;
}

/* Two short waits of one length, one after the other in time, and a long one now and then. */
static void *pool_worker(void *number)
{
	unsigned seed = (uintptr_t)number;
	long long times[3] = {0};

	for (int i = 0; i < 400; i++) {
		if (i < 100)
			TIMED(times[0], wait_early(&seed));
		else
			TIMED(times[1], wait_late(&seed));
		if (i % 100 == (intptr_t)number)
			TIMED(times[2], wait_sleep(50000));
	}
	for (int i = 0; i < 3; i++)
		pool_times[i] += times[i];
	return NULL;
}

static void pool(void)
{
	pthread_t threads[64];

	for (uintptr_t i = 0; i < 64; i++)
		if (pthread_create(&threads[i], NULL, pool_worker, (void *)i))
			exit(1);
	for (int i = 0; i < 64; i++)
		pthread_join(threads[i], NULL);
	printf("wait_early %lld\nwait_late %lld\nwait_sleep %lld\n", (long long)pool_times[0],
	       (long long)pool_times[1], (long long)pool_times[2]);
}

/* Sleeps on the first CPU, and computes on the second. */
static void commute(int first, int second)
{
	long long asleep = 0, away = 0;

	move_to(first);
	TIMED(asleep, wait_sleep(100000));
	move_to(second);
	for (int i = 0; i < 5; i++)
		TIMED(away, compute());
	move_to(first);
	printf("wait_sleep %lld\ncompute %lld\n", asleep, away);
}

static void *stuck_on_lock(void *unused)
{
	wait_lock();
	return unused;
}

static void stuck(void)
{
	pthread_mutex_lock(&lock);
	start(stuck_on_lock, "stuck");
	puts("ready");
	fflush(stdout);
	wait_pipe();
}

KEEP void *parallel_part(void *unused)
{
	burn(250);
	return unused;
}

KEEP void serial_part(void)
{
	burn(250);
}

static void fan_out(void *(*body)(void *))
{
	pthread_t threads[] = {start(body, "worker"), start(body, "worker")};

	pthread_join(threads[0], NULL);
	pthread_join(threads[1], NULL);
}

/* Threads of one process take turns at its lock on the list of maps. */
static long times_asleep(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_nvcsw;
}

/* Until the threads have often had to wait for each other, however busy the machine is. */
static void *remap(void *unused)
{
	while (times_asleep() < 200)
		munmap(mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0),
		       1 << 20);
	return unused;
}

int main(int count, char **words)
{
	long long life = 0;

	if (count < 2 || pipe(there) || pipe(back))
		return 2;
	if (strcmp(words[1], "mix") == 0) {
		TIMED(life, mix());
	} else if (strcmp(words[1], "storm") == 0 && count == 4) {
		TIMED(life, storm(atol(words[2]), atoi(words[3])));
	} else if (strcmp(words[1], "pool") == 0) {
		pool();
	} else if (strcmp(words[1], "commute") == 0 && count == 4) {
		TIMED(life, commute(atoi(words[2]), atoi(words[3])));
	} else if (strcmp(words[1], "stuck") == 0) {
		stuck();
	} else if (strcmp(words[1], "remap") == 0) {
		fan_out(remap);
	} else if (strcmp(words[1], "stages") == 0) {
		serial_part();
		fan_out(parallel_part);
	}
	printf("main %lld\n", life);
	return 0;
}
