#include "kernel/ptrace/repeat.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/major.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <sys/xattr.h>

#include "base/clock.h"
#include "base/file.h"
#include "kernel/peek.h"
#include "kernel/proc.h"
#include "kernel/process_memory.h"

/* Results with which the kernel asks for a restart. A tracer sees them, and the program never. */
#define FIRST_RESTART_CODE 512
#define LAST_RESTART_CODE 516

/* Of io_uring_enter(). */
#define URING_EXTENDED_ARGUMENT (1 << 3)
#define URING_ABSOLUTE_OR_REGISTERED (3 << 5)
#define URING_TIMEOUT_OFFSET 16

/* A state in /proc/net/unix. */
#define UNIX_CONNECTED 3

/* Waits. */

enum timeout_form {
	TIMEOUT_ELSEWHERE, /* it has none, or the socket holds it */
	TIMEOUT_MILLISECONDS,
	TIMEOUT_TIMESPEC,
	TIMEOUT_URING,
};

/* A call that fails with EINTR before it has done anything. */
static const struct wait_call {
	long number;
	enum timeout_form form;
	u8 argument;
	int timeout_error;
} wait_calls[] = {
#ifdef SYS_epoll_wait
	{SYS_epoll_wait, TIMEOUT_MILLISECONDS, 3},
#endif
	{SYS_epoll_pwait, TIMEOUT_MILLISECONDS, 3},
	{SYS_epoll_pwait2, TIMEOUT_TIMESPEC, 3},
	{SYS_rt_sigtimedwait, TIMEOUT_TIMESPEC, 2, EAGAIN},
	{SYS_semtimedop, TIMEOUT_TIMESPEC, 3, EAGAIN},
	{SYS_io_getevents, TIMEOUT_TIMESPEC, 4},
	{SYS_io_uring_enter, TIMEOUT_URING, 4, ETIME},
	{SYS_semop},
	/* The rest do so on a socket that has a timeout. */
	{SYS_accept},
	{SYS_accept4},
	{SYS_connect},
	{SYS_read},
	{SYS_readv},
	{SYS_recvfrom},
	{SYS_recvmsg},
	{SYS_recvmmsg},
	{SYS_write},
	{SYS_writev},
	{SYS_sendto},
	{SYS_sendmsg},
	{SYS_sendmmsg},
	{SYS_sendfile},
	{SYS_splice},
};

static const struct wait_call *wait_call_of(const struct system_call *call)
{
	for (size_t i = 0; i < ARRAY_SIZE(wait_calls); i++)
		if (wait_calls[i].number == call->number)
			return &wait_calls[i];
	return NULL;
}

static bool fetch(i32 tid, u64 address, void *copy, size_t size)
{
	return address && process_memory_read_once(tid, address, copy, size) == size;
}

static u64 timespec_at(i32 tid, u64 address)
{
	struct timespec time;

	if (!fetch(tid, address, &time, sizeof time) || (u64)time.tv_sec > UINT32_MAX)
		return NO_TIMEOUT;
	return timespec_ns(time);
}

static u64 timespec_32_at(i32 tid, u64 address)
{
	u32 time[2];

	return fetch(tid, address, time, sizeof time) ? time[0] * NS_PER_SECOND + time[1]
						      : NO_TIMEOUT;
}

static u64 timeout_of(i32 tid, const struct system_call *call, const struct wait_call *wait)
{
	u64 value = call->arguments[wait->argument], flags = call->arguments[3];

	switch (wait->form) {
	case TIMEOUT_MILLISECONDS:
		return (i32)value < 0 ? NO_TIMEOUT : (u32)value * NS_PER_MS;
	case TIMEOUT_TIMESPEC:
		return call->has_32_bit_times ? timespec_32_at(tid, value)
					      : timespec_at(tid, value);
	case TIMEOUT_URING:
		if (!(flags & URING_EXTENDED_ARGUMENT) || (flags & URING_ABSOLUTE_OR_REGISTERED) ||
		    !fetch(tid, value + URING_TIMEOUT_OFFSET, &value, sizeof value))
			return NO_TIMEOUT;
		return timespec_at(tid, value);
	default:
		return NO_TIMEOUT;
	}
}

/* Transfers. */

/* Whether the call returns only when it has moved all of its bytes, if its file is one to wait. */
static bool is_transfer(const struct system_call *call)
{
	switch (call->number) {
	case SYS_read:
	case SYS_write:
	case SYS_writev:
	case SYS_getrandom:
	case SYS_sendfile:
		return true;
	case SYS_sendto:
		return !(call->arguments[3] & MSG_DONTWAIT);
	case SYS_sendmsg:
		return !(call->arguments[2] & MSG_DONTWAIT);
	case SYS_recvfrom:
		return (call->arguments[3] & (MSG_WAITALL | MSG_DONTWAIT | MSG_PEEK)) ==
		       MSG_WAITALL;
	default:
		return false;
	}
}

static bool descriptor_blocks(i32 tid, int fd)
{
	char name[32], text[128];

	snprintf(name, sizeof name, "fdinfo/%d", fd);
	return proc_read_start(tid, name, text, sizeof text) &&
	       !(proc_field(text, "flags:", 0, 8) & O_NONBLOCK);
}

/* A line has a socket's address, three numbers, its type, its state and its inode. */
static bool is_listed_as_stream(i32 tid, ino_t inode)
{
	AUTO(buffer_deinit) struct buffer text = {0};
	char path[64], columns[48];

	snprintf(path, sizeof path, "/proc/%d/net/unix", tid);
	error_destroy(read_file(path, 16 * MIB, &text));

	int length = snprintf(columns, sizeof columns, " %04X %02X %5lu", SOCK_STREAM,
			      UNIX_CONNECTED, (unsigned long)inode);
	for (const char *at = buffer_text(&text); (at = strstr(at, columns)); at++)
		if (at[length] == ' ' || at[length] == '\n')
			return true;
	return false;
}

/* Before Linux 5.15, the protocol has one name for all kinds of local socket. */
static bool is_stream_socket(i32 tid, const char *path, ino_t inode)
{
	char protocol[32] = "";

	getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1);
	return starts_with(protocol, "TCP") || same_text(protocol, "UNIX-STREAM") ||
	       (same_text(protocol, "UNIX") && is_listed_as_stream(tid, inode));
}

/* /dev/zero, /dev/full, /dev/random and /dev/urandom. */
static bool is_endless(const struct stat *file)
{
	unsigned number = minor(file->st_rdev);

	return S_ISCHR(file->st_mode) && major(file->st_rdev) == MEM_MAJOR &&
	       (number == 5 || (number >= 7 && number <= 9));
}

static bool is_terminal(const struct stat *file)
{
	unsigned kind = major(file->st_rdev);

	return S_ISCHR(file->st_mode) &&
	       (kind == TTY_MAJOR || kind == TTYAUX_MAJOR || kind == UNIX98_PTY_SLAVE_MAJOR);
}

/* Whether nothing but an interruption, an error or the end of the stream makes it come short. */
static bool moves_all(i32 tid, const struct system_call *call)
{
	int fd = (int)call->arguments[0];
	struct stat file;
	char path[64];

	if (call->number == SYS_getrandom)
		return true;
	snprintf(path, sizeof path, "/proc/%d/fd/%d", tid, fd);
	if (stat(path, &file))
		return false;
	if (call->number == SYS_read)
		return is_endless(&file);
	/* Into a pipe, it moves only what fits. */
	if (call->number == SYS_sendfile && !S_ISSOCK(file.st_mode))
		return S_ISREG(file.st_mode);
	/* MSG_WAITALL means nothing to datagrams. */
	if (call->number == SYS_recvfrom && !is_stream_socket(tid, path, file.st_ino))
		return false;
	return (S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode) || is_terminal(&file)) &&
	       descriptor_blocks(tid, fd);
}

/* The first piece of a vector that lies beyond `done` bytes. */
static struct iovec rest_of_vector(i32 tid, u64 vector, u64 count, u64 done)
{
	struct iovec pieces[IOV_MAX];

	if (count > IOV_MAX || !fetch(tid, vector, pieces, count * sizeof *pieces))
		return (struct iovec){0};
	for (size_t i = 0; i < count; done -= pieces[i++].iov_len)
		if (done < pieces[i].iov_len)
			return (struct iovec){(char *)pieces[i].iov_base + done,
					      pieces[i].iov_len - done};
	return (struct iovec){0};
}

/* The call that moves the next bytes. False if none are left. */
static bool rest_of_transfer(i32 tid, const struct system_call *call, struct system_call *rest)
{
	const u64 *arguments = call->arguments;
	u64 done = (u64)call->result, flags = 0;
	long number = SYS_write;
	struct msghdr message;
	struct iovec piece;

	if (call->number == SYS_writev) {
		piece = rest_of_vector(tid, arguments[1], arguments[2], done);
	} else if (call->number == SYS_sendmsg) {
		if (!fetch(tid, arguments[1], &message, sizeof message))
			return false;
		piece = rest_of_vector(tid, (uintptr_t)message.msg_iov, message.msg_iovlen, done);
		number = SYS_sendto;
		flags = arguments[2];
	} else if (call->number == SYS_sendfile) { /* the kernel has moved its offset */
		*rest = *call;
		rest->arguments[3] -= done;
		return done < arguments[3];
	} else {
		size_t buffer = call->number == SYS_getrandom ? 0 : 1;

		*rest = *call;
		rest->arguments[buffer] += done;
		rest->arguments[buffer + 1] -= done;
		return done < arguments[buffer + 1];
	}
	*rest = (struct system_call){
		number, {arguments[0], (uintptr_t)piece.iov_base, piece.iov_len, flags}};
	return piece.iov_len;
}

/* Both. */

bool repeat_may_be_needed(const struct system_call *call)
{
	return call->result == -EINTR ? wait_call_of(call) != NULL
				      : call->result > 0 && is_transfer(call);
}

bool repeat_is_at_stake(i32 tid)
{
	struct blocked_call blocked;
	const struct wait_call *wait = peek_call(tid, &blocked)
					       ? wait_call_of(&(struct system_call){blocked.number})
					       : NULL;

	return wait && wait->form != TIMEOUT_ELSEWHERE;
}

bool repeat_would_show(i32 tid)
{
	struct blocked_call blocked;

	if (!peek_call(tid, &blocked))
		return false;

	struct system_call call = {blocked.number};
	const struct wait_call *wait = wait_call_of(&call);
	memcpy(call.arguments, blocked.arguments, sizeof call.arguments);
	return (wait && timeout_of(tid, &call, wait) != NO_TIMEOUT) ||
	       (is_transfer(&call) && moves_all(tid, &call));
}

static void rewind_to(struct repeat *repeat, i32 tid, const struct system_call *call)
{
	struct thread_registers registers = repeat->returning;

	registers_rewind(&registers, call);
	repeat->stage = registers_write(tid, &registers) ? REPEAT_REWOUND : REPEAT_NONE;
}

static void finish(struct repeat *repeat, i32 tid, i64 result)
{
	registers_set_result(&repeat->returning, result);
	registers_write(tid, &repeat->returning);
	repeat->stage = REPEAT_NONE;
}

static bool get_spoilt_call(i32 tid, const struct thread_registers *registers,
			    struct system_call *call)
{
	return registers_get_call(registers, call) && repeat_may_be_needed(call) &&
	       registers_complete_call(tid, registers, call);
}

/* A thread that is back from a handler looks as it did before, but for the first argument. */
static bool is_back_from_handler(const struct repeat *repeat,
				 const struct thread_registers *registers,
				 const struct system_call *call)
{
	return registers->call_is_guessed && registers->instruction == repeat->shown.instruction &&
	       registers->stack_pointer == repeat->shown.stack_pointer &&
	       call->arguments[0] != repeat->shown.first_argument;
}

bool repeat_begin(struct repeat *repeat, i32 tid, const struct thread_registers *registers)
{
	struct system_call call, rest;

	if (!get_spoilt_call(tid, registers, &call) ||
	    is_back_from_handler(repeat, registers, &call))
		return false;
	if (call.result > 0 && !(rest_of_transfer(tid, &call, &rest) && moves_all(tid, &call)))
		return false;

	repeat->returning = *registers;
	repeat->call = call;
	repeat->timeout = NO_TIMEOUT;
	if (call.result < 0) {
		const struct wait_call *wait = wait_call_of(&call);

		repeat->timeout = timeout_of(tid, &call, wait);
		repeat->timeout_result = -wait->timeout_error;
		rest = call;
	}
	rewind_to(repeat, tid, &rest);
	return repeat->stage != REPEAT_NONE;
}

static bool is_interruption(i64 result)
{
	return result == -EINTR || (-result >= FIRST_RESTART_CODE && -result <= LAST_RESTART_CODE);
}

void repeat_continue(struct repeat *repeat, i32 tid, const struct thread_registers *registers)
{
	struct system_call *call = &repeat->call, rest;
	i64 result = registers_result(registers);

	if (call->result < 0) {
		repeat->stage = REPEAT_NONE;
		if (result == -EINTR)
			rewind_to(repeat, tid, call);
		else /* what was a wait may now be half a transfer */
			repeat_begin(repeat, tid, registers);
		return;
	}
	call->result += MAX(result, 0);
	if ((result > 0 || is_interruption(result)) && rest_of_transfer(tid, call, &rest))
		rewind_to(repeat, tid, &rest);
	else
		finish(repeat, tid, call->result);
}

void repeat_abandon(struct repeat *repeat, i32 tid, const struct thread_registers *registers)
{
	struct system_call call = repeat->call;

	if (repeat->stage == REPEAT_REWOUND) {
		registers = &repeat->returning;
		finish(repeat, tid, call.result);
	} else if (!get_spoilt_call(tid, registers, &call) ||
		   is_back_from_handler(repeat, registers, &call)) {
		return;
	}
	repeat->shown = (struct shown_call){registers->instruction, registers->stack_pointer,
					    call.arguments[0]};
}

void repeat_time_out(struct repeat *repeat, i32 tid)
{
	finish(repeat, tid, repeat->timeout_result);
}

/* A wait can simply start over. Nobody would add up the parts of a transfer. */
void repeat_leave(struct repeat *repeat, i32 tid)
{
	if (repeat_is_transfer(repeat))
		finish(repeat, tid, repeat->call.result);
	repeat->stage = REPEAT_NONE;
}
