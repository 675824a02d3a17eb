/*
 * A fork and then its parent each make so many system calls, and print how often they gave up the
 * CPU. Then another fork asks to be traced, and the exit status says whether it could be.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static void make_calls(long count)
{
	struct rusage usage;

	do
		getrusage(RUSAGE_SELF, &usage);
	while (--count > 0);
	printf("%ld\n", usage.ru_nvcsw);
}

int main(int count, char **words)
{
	int status;

	if (!fork()) {
		make_calls(atol(words[1]));
		return 0;
	}
	wait(NULL);
	make_calls(atol(words[1]));
	if (!fork())
		_exit(ptrace(PTRACE_TRACEME, 0, 0, 0) != 0);
	wait(&status);
	return status != 0;
}
