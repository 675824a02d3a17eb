/*
 * As unaware.c, for 32-bit x86 without its libraries: gcc -m32 -nostdlib -static. The exit status
 * is the line that found something disturbed.
 */
#define EXPECT(fact) ((fact) ? 0 : call(EXIT, __LINE__, 0, 0, 0))
#define SIZE (4 << 20)
#define SIGWINCH 28
#define EAGAIN 11

enum {
	EXIT = 1,
	FORK = 2,
	READ = 3,
	OPEN = 5,
	GETPID = 20,
	KILL = 37,
	GETPPID = 64,
	NANOSLEEP = 162,
	SIGTIMEDWAIT = 177,
	EPOLL_CREATE = 254,
	EPOLL_WAIT = 256,
};

static char bytes[SIZE];

static long call(long number, long a, long b, long c, long d)
{
	__asm__ volatile("int $0x80" : "+a"(number) : "b"(a), "c"(b), "d"(c), "S"(d) : "memory");
	return number;
}

/* Ignored signals meet the waits, and samples the reads. */
__attribute__((force_align_arg_pointer)) void _start(void)
{
	const long moment[] = {0, 5000000}, timeout[] = {0, 100000000}, no_signals[2] = {0};
	long self = call(GETPID, 0, 0, 0, 0), poller = call(EPOLL_CREATE, 1, 0, 0, 0);
	long zero = call(OPEN, (long)"/dev/zero", 0, 0, 0);

	if (!call(FORK, 0, 0, 0, 0)) {
		while (call(GETPPID, 0, 0, 0, 0) == self) {
			call(KILL, self, SIGWINCH, 0, 0);
			call(NANOSLEEP, (long)moment, 0, 0, 0);
		}
		call(EXIT, 0, 0, 0, 0);
	}
	EXPECT(call(EPOLL_WAIT, poller, (long)bytes, 1, 100) == 0);
	EXPECT(call(SIGTIMEDWAIT, (long)no_signals, 0, (long)timeout, sizeof no_signals) ==
	       -EAGAIN);
	for (int i = 0; i < 200; i++)
		EXPECT(call(READ, zero, (long)bytes, SIZE, 0) == SIZE);
	call(EXIT, 0, 0, 0, 0);
}
