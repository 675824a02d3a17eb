#include "kernel/survivor.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

static void close_others(const number_list *kept, int lifeline)
{
	int highest = lifeline;

	vec_for_each (fd, kept)
		highest = MAX(highest, *fd);
	closefrom(highest + 1);
	for (int fd = 0; fd < highest; fd++) {
		bool keep = fd == lifeline;

		vec_for_each (wanted, kept)
			keep |= fd == *wanted;
		if (!keep)
			close(fd);
	}
}

/* In a session of its own, it is spared the signals that are sent to a terminal or a job. */
static _Noreturn void survive(const struct survivor_plan *plan, int lifeline)
{
	sigset_t all;
	char byte;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	setsid();
	prctl(PR_SET_NAME, plan->name);
	close_others(&plan->kept, lifeline);
	if (TEMP_FAILURE_RETRY(read(lifeline, &byte, 1)) == 0 && plan->last_act)
		plan->last_act(plan->context);
	_exit(0);
}

struct error *survivor_start(const struct survivor_plan *plan, struct survivor *survivor)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) != 0)
		return error_errno(errno, "cannot start %s", plan->name);
	AUTO_CLOSE int watched = ends[0];
	AUTO_CLOSE int lifeline = ends[1];
	pid_t pid = fork();
	if (pid < 0)
		return error_errno(errno, "cannot start %s", plan->name);
	if (pid == 0)
		survive(plan, watched);
	*survivor = (struct survivor){pid, take_fd(&lifeline)};
	return NULL;
}

void survivor_release(struct survivor *survivor)
{
	if (survivor->pid)
		close(survivor->lifeline);
	survivor->pid = 0;
}

void survivor_cancel(struct survivor *survivor)
{
	if (survivor->pid) {
		kill(survivor->pid, SIGKILL);
		TEMP_FAILURE_RETRY(waitpid(survivor->pid, NULL, 0));
	}
	survivor_release(survivor);
}
