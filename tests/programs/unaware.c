/*
 * Each scene checks something that a tracer could disturb, and fails if it was. All pass when run
 * alone. They burn CPU time between their steps, so that samples fall among them.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MS 1000000L
#define MIB (1L << 20)

#define EXPECT(fact)                                                                             \
	do {                                                                                     \
		if (!(fact)) {                                                                   \
			fprintf(stderr, "line %d: %s (%s)\n", __LINE__, #fact, strerror(errno)); \
			_exit(1);                                                                \
		}                                                                                \
	} while (0)

static atomic_int caught, finished;

static long now(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000 * MS + time.tv_nsec;
}

static __attribute__((noinline)) void burn(long ns)
{
	for (long end = now(CLOCK_THREAD_CPUTIME_ID) + ns; now(CLOCK_THREAD_CPUTIME_ID) < end;)
		for (volatile int i = 0; i < 2000; i++)
			continue;
}

static int used(long ns)
{
	return now(CLOCK_THREAD_CPUTIME_ID) >= ns;
}

static void count(int signal)
{
	caught++;
}

static void handle(int signal)
{
	sigaction(signal, &(struct sigaction){.sa_handler = count}, NULL);
}

static int wait_ms(int timeout)
{
	static _Thread_local int poller;
	struct epoll_event event;

	poller = poller ?: epoll_create1(0);
	return epoll_wait(poller, &event, 1, timeout);
}

static int status_of(pid_t child, int flags)
{
	int status;

	EXPECT(waitpid(child, &status, flags) == child);
	return status;
}

/* Starts a child that sends us the signal again and again. */
static pid_t pester(int signal, long first_ms, long every_ms, int times)
{
	pid_t parent = getpid(), child = fork();

	if (child)
		return child;
	usleep(first_ms * 1000);
	for (; times--; usleep(every_ms * 1000))
		kill(parent, signal);
	_exit(0);
}

/* Two threads hand a byte to and fro, so stops meet them as they enter and leave their waits. */
static void *volley(void *end)
{
	int fd = (int)(long)end, poller = epoll_create1(0);
	struct epoll_event event = {EPOLLIN};
	char byte;

	epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event);
	do {
		EXPECT(epoll_wait(poller, &event, 1, 60000) == 1);
		EXPECT(read(fd, &byte, 1) == 1);
		byte |= (char)used(300 * MS);
		EXPECT(write(fd, &byte, 1) == 1);
	} while (!byte);
	return NULL;
}

static void busy_waits(void)
{
	pthread_t other;
	int ends[2];

	socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
	EXPECT(write(ends[0], "", 1) == 1);
	pthread_create(&other, NULL, volley, (void *)(long)ends[1]);
	volley((void *)(long)ends[0]);
	pthread_join(other, NULL);
}

static void short_waits(void)
{
	sigset_t none;

	sigemptyset(&none);
	for (int i = 0; i < 300; i++) {
		long start = now(CLOCK_MONOTONIC);

		EXPECT(wait_ms(1) == 0);
		EXPECT(sigtimedwait(&none, NULL, &(struct timespec){0, MS}) < 0 && errno == EAGAIN);
		EXPECT(now(CLOCK_MONOTONIC) - start >= 2 * MS);
		burn(MS / 20);
	}
}

/* A wait that started over at any of the signals would take half as long again, or more. */
static void ignored_signals(void)
{
	pid_t child = pester(SIGWINCH, 1000, 100, 9);
	long start = now(CLOCK_MONOTONIC);

	EXPECT(wait_ms(2000) == 0);
	EXPECT(now(CLOCK_MONOTONIC) - start >= 2000 * MS);
	EXPECT(now(CLOCK_MONOTONIC) - start < 2900 * MS);
	EXPECT(status_of(child, 0) == 0);
}

static void *wait_throughout(void *unused)
{
	while (!finished)
		EXPECT(wait_ms(50) == 0);
	return NULL;
}

/* The ends of children signal a process whose one thread is busy while the other waits. */
static void ending_children(void)
{
	pthread_t other;

	pthread_create(&other, NULL, wait_throughout, NULL);
	for (int i = 0; i < 200; i++) {
		pid_t child = fork();

		if (!child)
			_exit(0);
		burn(MS);
		EXPECT(status_of(child, 0) == 0);
	}
	finished = 1;
	pthread_join(other, NULL);
}

/* Even by a signal that is ignored by default, and in a wait that an ignored one has met before. */
static void real_interruption(void)
{
	handle(SIGURG);
	pester(SIGWINCH, 20, 10, 3);
	pester(SIGURG, 200, 200, 20);
	EXPECT(wait_ms(60000) < 0 && errno == EINTR && caught);
}

static void handled_child_signal(void)
{
	handle(SIGCHLD);
	pester(SIGCHLD, 200, 200, 20);
	EXPECT(wait_ms(10000) < 0 && errno == EINTR && caught);
}

static void fill(unsigned char *bytes, long size)
{
	for (long i = 0; i < size; i++)
		bytes[i] = (unsigned char)(i % 251);
}

static void large_transfers(void)
{
	enum {
		SIZE = 4 * MIB,
		ROUNDS = 24
	};
	static unsigned char sent[SIZE], got[SIZE];
	struct iovec pieces[] = {{sent, 100}, {sent + 100, MIB}, {sent + 100 + MIB, 3 * MIB - 100}};
	struct msghdr message = {.msg_iov = pieces, .msg_iovlen = 3};
	int zero = open("/dev/zero", O_RDONLY), ends[2];

	fill(sent, SIZE);
	socketpair(AF_UNIX, SOCK_STREAM, 0, ends);

	pid_t child = fork();
	for (int i = 0; i < ROUNDS && !child; i++) {
		EXPECT(read(zero, got, SIZE) == SIZE);
		EXPECT(getrandom(got, MIB, 0) == MIB);
		EXPECT(recv(ends[1], got, SIZE, MSG_WAITALL) == SIZE && !memcmp(got, sent, SIZE));
	}
	if (!child)
		_exit(0);
	close(ends[1]);
	for (int i = 0; i < ROUNDS / 4; i++) {
		EXPECT(write(ends[0], sent, SIZE) == SIZE);
		EXPECT(writev(ends[0], pieces, 3) == SIZE);
		EXPECT(send(ends[0], sent, SIZE, 0) == SIZE);
		EXPECT(sendmsg(ends[0], &message, 0) == SIZE);
	}
	EXPECT(status_of(child, 0) == 0);
}

/* To a socket from an offset, and to a file from the position, up to the end. */
static void sent_files(void)
{
	enum {
		SIZE = 4 * MIB,
		ROUNDS = 24
	};
	static unsigned char sent[SIZE], got[SIZE];
	int from = memfd_create("from", 0), to = memfd_create("to", 0), ends[2];

	fill(sent, SIZE);
	EXPECT(write(from, sent, SIZE) == SIZE);
	socketpair(AF_UNIX, SOCK_STREAM, 0, ends);

	pid_t child = fork();
	for (int i = 0; i < ROUNDS && !child; i++)
		EXPECT(recv(ends[1], got, SIZE, MSG_WAITALL) == SIZE && !memcmp(got, sent, SIZE));
	if (!child)
		_exit(0);
	close(ends[1]);
	for (int i = 0; i < ROUNDS; i++) {
		off_t offset = 0;

		EXPECT(sendfile(ends[0], from, &offset, SIZE) == SIZE && offset == SIZE);
		EXPECT(lseek(from, 0, SEEK_SET) == 0 && lseek(to, 0, SEEK_SET) == 0);
		EXPECT(sendfile(to, from, NULL, 2 * SIZE) == SIZE);
	}
	EXPECT(pread(to, got, SIZE, 0) == SIZE && !memcmp(got, sent, SIZE));
	EXPECT(status_of(child, 0) == 0);
}

/* The reader goes away in the middle of a write, which raises a signal that is ignored. */
static void broken_pipe(void)
{
	static char bytes[MIB];
	int ends[2];

	signal(SIGPIPE, SIG_IGN);
	EXPECT(pipe(ends) == 0);
	if (!fork())
		_exit(read(ends[0], bytes, 4096) < 0);
	close(ends[0]);

	ssize_t written = write(ends[1], bytes, MIB);
	EXPECT(written > 0 && written < MIB);
	EXPECT(write(ends[1], bytes, 1) < 0 && errno == EPIPE);
}

static void large_fork(void)
{
	char *memory =
		mmap(NULL, 256 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(memory, 256 * MIB, MADV_NOHUGEPAGE);
	memset(memory, 1, 256 * MIB);
	for (int i = 0; i < 5; i++) {
		pid_t child = fork();

		if (!child)
			_exit(memory[MIB]);
		EXPECT(WEXITSTATUS(status_of(child, 0)) == 1);
	}
}

static void take_value(int signal, siginfo_t *details, void *context)
{
	EXPECT(details->si_value.sival_int == caught++ && details->si_pid != getpid());
}

/* None is lost, doubled, reordered or changed. */
static void queued_signals(void)
{
	enum {
		COUNT = 500
	};
	pid_t parent = getpid();

	sigaction(SIGRTMIN, &(struct sigaction){.sa_sigaction = take_value, .sa_flags = SA_SIGINFO},
		  NULL);
	if (!fork()) {
		for (int i = 0; i < COUNT; i++, usleep(200))
			EXPECT(sigqueue(parent, SIGRTMIN, (union sigval){i}) == 0);
		_exit(0);
	}
	while (caught < COUNT)
		burn(MS);
}

static void own_profiler(void)
{
	handle(SIGPROF);
	setitimer(ITIMER_PROF, &(struct itimerval){{0, 10000}, {0, 10000}}, NULL);
	burn(400 * MS);
	EXPECT(caught >= 15 && caught <= 80);
}

static void own_trap_and_urgent_signal(void)
{
	handle(SIGTRAP);
	handle(SIGURG);
	for (int i = 1; i <= 5000; i++) {
		if (i % 50 == 0)
			burn(MS);
		raise(SIGTRAP);
		raise(SIGURG);
		EXPECT(caught == 2 * i);
	}
}

static void job_control(void)
{
	atomic_long *steps = mmap(NULL, sizeof *steps, PROT_READ | PROT_WRITE,
				  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t child = fork();

	if (!child)
		for (;;)
			++*steps;
	for (int i = 0; i < 10; i++) {
		kill(child, SIGSTOP);
		EXPECT(WSTOPSIG(status_of(child, WUNTRACED)) == SIGSTOP);

		long before = *steps;
		usleep(20000);
		EXPECT(*steps == before);
		kill(child, SIGCONT);
		EXPECT(WIFCONTINUED(status_of(child, WCONTINUED)));
		while (*steps == before)
			usleep(1000);
	}
	kill(child, SIGTERM);
	EXPECT(WTERMSIG(status_of(child, 0)) == SIGTERM);
}

static void *replace_process(void *unused)
{
	burn(20 * MS);
	execl("/proc/self/exe", "unaware", "own_profiler", NULL);
	return NULL;
}

static void exec_from_a_thread(void)
{
	pthread_t other;

	pthread_create(&other, NULL, replace_process, NULL);
	burn(60000 * MS);
	EXPECT(0);
}

static void *outlive(void *unused)
{
	burn(100 * MS);
	exit(0);
}

static void first_thread_ends(void)
{
	pthread_t other;

	pthread_create(&other, NULL, outlive, NULL);
	pthread_exit(NULL);
}

#define SCENE(name)         \
	{                   \
#name, name \
	}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*play)(void);
	} scenes[] = {
		SCENE(busy_waits),	  SCENE(short_waits),
		SCENE(ignored_signals),	  SCENE(ending_children),
		SCENE(real_interruption), SCENE(handled_child_signal),
		SCENE(large_transfers),	  SCENE(broken_pipe),
		SCENE(large_fork),	  SCENE(queued_signals),
		SCENE(own_profiler),	  SCENE(own_trap_and_urgent_signal),
		SCENE(job_control),	  SCENE(exec_from_a_thread),
		SCENE(first_thread_ends), SCENE(sent_files),
	};

	for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++) {
		if (argc == 1) {
			puts(scenes[i].name);
		} else if (strcmp(argv[1], scenes[i].name) == 0) {
			scenes[i].play();
			return 0;
		}
	}
	return argc > 1;
}
