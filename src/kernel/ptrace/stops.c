/* Answers each kind of stop so that the thread goes on as it would have without a tracer. */
#include <errno.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "kernel/peek.h"
#include "kernel/proc.h"
#include "kernel/ptrace/news.h"
#include "kernel/ptrace/tracer_state.h"
#include "kernel/task_status.h"

#define SYSTEM_CALL_STOP (SIGTRAP | 0x80)
/* How long a debugger waits for us to let go of a thread that will not stop. */
#define LEAVING_PATIENCE_NS NS_PER_SECOND

struct stop {
	struct tracer *tracer;
	struct tracee *tracee;
	struct thread_registers registers;
	int signal;  /* to pass on */
	bool listen; /* job control keeps the thread stopped */
	bool leave;  /* this thread alone is let go */
};

/* Resuming. */

static bool needs_call_stops(const struct tracee *tracee)
{
	return tracee->repeat.stage != REPEAT_NONE || tracee->privileged ||
	       call_watch_is_on(&tracee->process->watch);
}

/* A repeated transfer and an exec that must be done again cannot be left halfway. */
static bool should_leave(const struct stop *stop)
{
	const struct tracee *tracee = stop->tracee;

	return (stop->leave || stop->tracer->ending || tracee->process->leaving) &&
	       !tracee->privileged &&
	       !(repeat_is_transfer(&tracee->repeat) && tracee->repeat.stage == REPEAT_RUNNING);
}

/* False if the thread is ours no longer. One that was killed meanwhile will yet tell of its end. */
static bool resume(const struct stop *stop)
{
	struct tracee *tracee = stop->tracee;

	if (should_leave(stop)) {
		repeat_leave(&tracee->repeat, tracee->tid);
		return ptrace(PTRACE_DETACH, tracee->tid, 0, stop->signal) != 0;
	}
	ptrace(stop->listen		  ? PTRACE_LISTEN
	       : needs_call_stops(tracee) ? PTRACE_SYSCALL
					  : PTRACE_CONT,
	       tracee->tid, 0, stop->signal);
	if ((stop->tracer->ending || tracee->process->leaving) && !tracee->privileged)
		tracee_interrupt(tracee);
	return true;
}

/* Interrupted system calls. */

/* The wait of a thread that was found awake may have only just begun, and must not end early. */
static void set_deadline(struct tracer *tracer, struct tracee *tracee)
{
	u64 timeout = tracee->repeat.timeout, began = monotonic_ns();

	if (timeout != NO_TIMEOUT && !tracee->found_awake)
		began = activity_slept_since(&tracee->activity, began);
	tracee->deadline = timeout == NO_TIMEOUT ? NEVER_AGAIN : began + timeout;
	tracer->next_deadline = MIN(tracer->next_deadline, tracee->deadline);
}

/* For a stop that the program is not to notice. If a real signal follows, that undoes this. */
static void hide_interruption(struct stop *stop)
{
	struct tracee *tracee = stop->tracee;
	struct repeat *repeat = &tracee->repeat;

	if (repeat->stage == REPEAT_NONE) {
		if (repeat_begin(repeat, tracee->tid, &stop->registers))
			set_deadline(stop->tracer, tracee);
	} else if (repeat->stage == REPEAT_RUNNING) {
		repeat_continue(repeat, tracee->tid, &stop->registers);
	}
	if (repeat->stage == REPEAT_REWOUND && repeat->timeout != NO_TIMEOUT &&
	    tracee->deadline <= monotonic_ns())
		repeat_time_out(repeat, tracee->tid);
}

static void show_interruption(struct stop *stop)
{
	repeat_abandon(&stop->tracee->repeat, stop->tracee->tid, &stop->registers);
}

/* Signals. */

/* In doubt it is not: an EINTR too many is harmless beside one that a handler counts on. */
static bool is_ignored(i32 tid, int signal)
{
	u64 by_default = signal_bit(SIGCHLD) | signal_bit(SIGCONT) | signal_bit(SIGURG) |
			 signal_bit(SIGWINCH);
	struct thread_status status;

	return thread_status_read(tid, &status) && status.shows_signals &&
	       ((status.ignored | (by_default & ~status.caught)) & signal_bit(signal));
}

/*
 * A signal for a whole process wakes one of its threads, but goes to whichever looks first, and a
 * thread looks as it leaves a stop. The woken one would then return EINTR with no stop for us to
 * mend that in. So it is given one.
 */
static void stop_woken_siblings(const struct stop *stop)
{
	for (size_t i = 0; i < tracer_count(stop->tracer); i++) {
		struct tracee *other = tracer_at(stop->tracer, i);

		if (other->process == stop->tracee->process && other != stop->tracee &&
		    peek_state(other->tid) == 'R') {
			other->found_awake = true;
			tracee_interrupt(other);
		}
	}
}

/*
 * That can come too late. Where we know of a signal beforehand, we follow the waits that it may
 * end.
 */
static void guard_waits(struct tracer *tracer, i32 pid, int signal)
{
	const struct traced_process *process = tracer_find_process(tracer, pid);

	if (!process || process->thread_count == 1 || !is_ignored(pid, signal))
		return;
	for (size_t i = 0; i < tracer_count(tracer); i++) {
		struct tracee *tracee = tracer_at(tracer, i);

		if (tracee->process == process && tracee->repeat.stage == REPEAT_NONE &&
		    repeat_is_at_stake(tracee->tid))
			tracee_interrupt(tracee);
	}
}

static bool may_take_anothers_signal(const struct tracee *tracee)
{
	siginfo_t pending[4];
	struct __ptrace_peeksiginfo_args shared = {0, PTRACE_PEEKSIGINFO_SHARED,
						   ARRAY_SIZE(pending)};

	if (tracee->process->thread_count == 1)
		return false;

	long count = ptrace(PTRACE_PEEKSIGINFO, tracee->tid, &shared, pending);
	while (count-- > 0)
		if (!(tracee_blocked_signals(tracee) & signal_bit(pending[count].si_signo)) &&
		    is_ignored(tracee->tid, pending[count].si_signo))
			return true;
	return false;
}

/* Whether the signal would have interrupted a system call without a tracer too. */
static bool is_real(struct tracee *tracee, int signal)
{
	bool ends_pause = signal == SIGCONT && tracee->paused;

	tracee->paused &= !ends_pause;
	/* The call itself raises SIGPIPE, and would again. */
	return ends_pause || signal == SIGPIPE || !is_ignored(tracee->tid, signal);
}

/* One of ours that was pending has absorbed the same signal, which the thread was just raising. */
static void restore_raised_signal(struct stop *stop, int signal)
{
	const struct tracee *tracee = stop->tracee;
	struct system_call call;

	if (!registers_get_call(&stop->registers, &call) || call.number != SYS_tgkill ||
	    (int)call.arguments[2] != signal || (i32)call.arguments[1] != tracee->tid)
		return;

	siginfo_t raised = {.si_signo = signal, .si_code = SI_TKILL};
	raised.si_pid = tracee->process->pid;
	raised.si_uid = getuid();
	ptrace(PTRACE_SETSIGINFO, tracee->tid, 0, &raised);
	stop->signal = signal;
}

static void on_signal(struct stop *stop, int signal)
{
	struct tracer_client *client = stop->tracer->options.client;
	struct tracee *tracee = stop->tracee;
	siginfo_t details = {0};
	struct system_call call;

	ptrace(PTRACE_GETSIGINFO, tracee->tid, 0, &details);
	if (client->owns_signal && client->owns_signal(client, tracee, &details)) {
		tracee->stop_wanted = tracee->found_awake = true;
		hide_interruption(stop);
		restore_raised_signal(stop, signal);
		return;
	}
	stop->signal = signal;

	bool shared = tracee->process->thread_count > 1 && details.si_code != SI_TKILL &&
		      signal != SIGSEGV;
	bool in_call = tracee->repeat.stage != REPEAT_NONE ||
		       (registers_get_call(&stop->registers, &call) && repeat_may_be_needed(&call));
	if (!shared && !in_call)
		return;
	if (is_real(tracee, signal)) {
		show_interruption(stop);
		return;
	}
	if (shared)
		stop_woken_siblings(stop);
	hide_interruption(stop);
}

/* Giving way. */

static void tell_of_leaving(const struct tracer *tracer, i32 pid, const char *reason)
{
	struct tracer_client *client = tracer->options.client;

	if (client->gives_way)
		client->gives_way(client, pid, reason);
}

/* The thread stays in its stop until all others of that process have been let go. */
static void hand_over(struct stop *stop, struct traced_process *process)
{
	struct tracer *tracer = stop->tracer;

	process->leaving = true;
	for (size_t i = 0; i < tracer_count(tracer); i++)
		if (tracer_at(tracer, i)->process == process &&
		    tracer_at(tracer, i) != stop->tracee)
			tracee_interrupt(tracer_at(tracer, i));
	stop->tracee->awaited = process->pid;
	stop->tracee->patience = monotonic_ns() + LEAVING_PATIENCE_NS;
	tracer->next_deadline = 0;
	news_take(stop->tracee->tid, WSTOPPED);
}

static void watch_call(struct stop *stop, const struct system_call *call)
{
	struct tracer *tracer = stop->tracer;
	u64 request = call->arguments[0];

	if (call_watch_count(&stop->tracee->process->watch, call->number))
		note_warning(
			tracer->options.notes,
			"process %d has LeakSanitizer, so perch must stop each of its system "
			"calls, which then look slower than they are; profile a build without it",
			stop->tracee->process->pid);
	/* LeakSanitizer starts a hidden thread, which attaches to all the others. */
	if (call->number == SYS_clone && (call->arguments[0] & CLONE_UNTRACED))
		hand_over(stop, stop->tracee->process);
	if (call->number != SYS_ptrace)
		return;
	if (request == PTRACE_TRACEME) {
		tell_of_leaving(tracer, stop->tracee->tid, "its parent traces it");
		stop->leave = true;
	} else if (request == PTRACE_ATTACH || request == PTRACE_SEIZE) {
		const struct tracee *wanted = tracer_find(tracer, (i32)call->arguments[1]);

		if (!wanted)
			return;
		tell_of_leaving(tracer, wanted->process->pid, "another process traces it");
		hand_over(stop, wanted->process);
	}
}

static void on_call(struct stop *stop)
{
	struct tracee *tracee = stop->tracee;
	struct system_call call;

	if (!registers_enter_call(&stop->registers)) {
		hide_interruption(stop);
	} else if (tracee->repeat.stage == REPEAT_REWOUND) {
		tracee->repeat.stage = REPEAT_RUNNING;
		stop->tracer->next_deadline = MIN(stop->tracer->next_deadline, tracee->deadline);
	} else if (tracee->privileged) {
		program_run_again(tracee->tid, &stop->registers, tracee->privileged);
		tracee->privileged = 0;
		stop->leave = true;
	} else if (registers_get_call(&stop->registers, &call)) {
		watch_call(stop, &call);
	}
}

/* Births, execs and ends. */

static struct error *on_exec(struct stop *stop)
{
	struct tracer *tracer = stop->tracer;
	struct tracer_client *client = tracer->options.client;
	struct tracee *tracee = stop->tracee;
	struct traced_process *process = tracee->process;

	if (client->exec)
		TRY(client->exec(client, tracee));
	process->watch = call_watch_start(
		process->leaving ? PTRACE_UNUSED
				 : program_ptrace_use(&tracer->programs, process->pid),
		false);
	switch (program_privileges(tracee->tid)) {
	case PRIVILEGES_WITHHELD:
		tell_of_leaving(tracer, process->pid, "it would lose its privileges");
		tracee->privileged = stop->registers.stack_pointer;
		break;
	case PRIVILEGES_UNKNOWN:
		note_warning(tracer->options.notes,
			     "process %d runs a program that perch may not read; if that is "
			     "set-user-id, it runs without its privileges",
			     process->pid);
		process->leaving = true;
		break;
	case PRIVILEGES_INTACT:
		break;
	}
	return NULL;
}

/* A thread that calls exec takes the place of its process's first, which ends unreported. */
static struct error *follow_renaming(struct tracer *tracer, i32 pid)
{
	struct tracee *first = tracer_find(tracer, pid), *caller;
	unsigned long former;

	news_take(pid, WSTOPPED); /* until then the kernel refuses all requests under the new id */
	if (ptrace(PTRACE_GETEVENTMSG, pid, 0, &former) || (i32)former == pid ||
	    !(caller = tracer_find(tracer, (i32)former)))
		return NULL;
	if (first)
		tracer_remove(tracer, first, false);
	TRY(tracer_add(tracer, pid, pid, 0, TRACEE_RENAMED, &first));
	tracer_remove(tracer, caller, true);
	return NULL;
}

/* A new thread's first stop may come before or after its parent's, so that one tells us nothing. */
static struct error *admit(struct tracer *tracer, i32 tid, struct tracee **tracee)
{
	i32 pid = tid, parent = 0;

	proc_thread_family(tid, &pid, &parent);
	return tracer_add(tracer, pid, tid, pid == tid ? parent : 0, TRACEE_BORN, tracee);
}

static void on_end(struct tracer *tracer, i32 tid)
{
	struct workload *command = tracer->options.command;
	struct tracee *tracee = tracer_find(tracer, tid);

	if (tracee && tid == tracee->process->pid)
		guard_waits(tracer, tracee->process->parent, SIGCHLD);
	if (tracee)
		tracer_remove(tracer, tracee, true);
	/* Only now does its parent hear of it. */
	if (command && tid == workload_pid(command))
		workload_has_ended(command);
	news_take(tid, WEXITED);
}

static struct error *dispatch(struct stop *stop, int event, int signal)
{
	if (event == PTRACE_EVENT_EXEC)
		return on_exec(stop);
	if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) {
		show_interruption(stop);
		stop->listen = stop->tracee->paused = true;
	} else if (event == PTRACE_EVENT_STOP) {
		/* This also tells of SIGCONT, which the program does notice. */
		if (!stop->tracee->listening)
			hide_interruption(stop);
	} else if (signal == SYSTEM_CALL_STOP) {
		on_call(stop);
	} else if (!event) {
		on_signal(stop, signal);
	}
	return NULL;
}

static struct error *on_stop(struct stop *stop, int event, int signal)
{
	struct tracer_client *client = stop->tracer->options.client;
	struct tracee *tracee = stop->tracee;

	/* It was killed in its stop, or is a 32-bit program whose registers we cannot read. */
	if (!registers_read(tracee->tid, &stop->registers)) {
		if (errno != ESRCH && !ptrace(PTRACE_DETACH, tracee->tid, 0, 0))
			tracer_remove(stop->tracer, tracee, false);
		return NULL;
	}
	tracee->interrupted = false;
	tracee->activity.stops++;

	struct error *error = dispatch(stop, event, signal);
	bool shown = tracee->stop_wanted && !error && client->stopped;
	tracee->stop_wanted = tracee->found_awake = false;
	tracee->listening = stop->listen;
	if (shown)
		error = client->stopped(client, tracee, &stop->registers);
	if (may_take_anothers_signal(tracee))
		stop_woken_siblings(stop);

	bool ours = tracee->awaited || resume(stop);
	if (shown && !error && client->resumed)
		error = client->resumed(client, tracee);
	if (!ours)
		tracer_remove(stop->tracer, tracee, false);
	return error;
}

struct error *tracer_answer(struct tracer *tracer, const siginfo_t *event)
{
	struct stop stop = {tracer};
	i32 tid = event->si_pid;

	if (!news_is_stop(event)) {
		on_end(tracer, tid);
		return NULL;
	}

	int code = news_stop_code(event);
	if (code >> 8 == PTRACE_EVENT_EXEC)
		TRY(follow_renaming(tracer, tid));
	if (!(stop.tracee = tracer_find(tracer, tid)))
		TRY(admit(tracer, tid, &stop.tracee));
	return on_stop(&stop, code >> 8, code & 0xff);
}

static bool may_go_on(const struct tracer *tracer, const struct tracee *tracee, u64 now)
{
	const struct traced_process *awaited = tracer_find_process(tracer, tracee->awaited);

	return !awaited || awaited->thread_count == (awaited == tracee->process) ||
	       now >= tracee->patience;
}

void tracer_meet_deadlines(struct tracer *tracer, u64 now)
{
	tracer->next_deadline = NEVER_AGAIN;
	for (size_t i = tracer_count(tracer); i--;) {
		struct tracee *tracee = tracer_at(tracer, i);

		if (tracee->awaited && may_go_on(tracer, tracee, now)) {
			tracee->awaited = 0;
			if (!resume(&(struct stop){tracer, tracee}))
				tracer_remove(tracer, tracee, false);
		} else if (tracee->awaited) {
			tracer->next_deadline = MIN(tracer->next_deadline, tracee->patience);
		} else if (tracee->repeat.stage == REPEAT_RUNNING && tracee->deadline <= now) {
			tracee_interrupt(tracee);
		} else if (tracee->repeat.stage == REPEAT_RUNNING) {
			tracer->next_deadline = MIN(tracer->next_deadline, tracee->deadline);
		}
	}
}
