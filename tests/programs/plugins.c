/*
 * plugins: stops its parent, the recorder, while it maps more than any ring holds. Then it runs
 * two.so at the address where the last record that fitted has one.so, which never runs.
 * With -DPLUGIN=NAME it is such a library.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef PLUGIN

static double cpu_time(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

void PLUGIN(double seconds)
{
	for (double end = cpu_time() + seconds; cpu_time() < end;)
		for (volatile int i = 0; i < 100000; i++)
			continue;
}

#else

/* Its other threads run on until the one that got the signal has had its turn. */
static void stop(pid_t pid)
{
	char path[64], state = 0;

	kill(pid, SIGSTOP);
	snprintf(path, sizeof path, "/proc/%d/stat", pid);
	for (FILE *file; state != 'T' && (file = fopen(path, "r")); fclose(file))
		if (fscanf(file, "%*d %*s %c", &state) != 1 || state != 'T')
			usleep(1000);
}

int main(void)
{
	pid_t recorder = getppid();
	cpu_set_t allowed, here;

	/* Each CPU has its own ring. */
	sched_getaffinity(0, sizeof allowed, &allowed);
	CPU_ZERO(&here);
	CPU_SET(sched_getcpu(), &here);
	sched_setaffinity(0, sizeof here, &here);
	stop(recorder);
	for (int i = 0; i < 3000; i++)
		dlclose(dlopen("./one.so", RTLD_NOW));

	void (*work)(double) = (void (*)(double))dlsym(dlopen("./two.so", RTLD_NOW), "plugin_two");
	pid_t child = fork();

	sched_setaffinity(0, sizeof allowed, &allowed);
	pthread_setname_np(pthread_self(), child ? "parent" : "child");
	work(0.05);
	if (child)
		kill(recorder, SIGCONT);
	work(0.5);
	wait(NULL);
	return 0;
}

#endif
