// Runs one function, HOT, in the ways that make its binary hard to find: lives MODE [ARGUMENTS].
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifndef HOT
#define HOT hot
#endif

// A quarter of a second of CPU time, however busy the machine is.
__attribute__((noinline)) void HOT(void)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 4; clock() < end;)
		for (volatile int i = 0; i < 1000000; i++) {
		}
}

void (*const entry)(void) = HOT;

static void *load(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);

	if (!library)
		_exit(3);
	return library;
}

static void run_library(void *library)
{
	void (*const *function)(void) = dlsym(library, "entry");

	printf("%p\n", (void *)*function);
	fflush(stdout);
	(*function)();
}

static int copy_to_memory(const char *path)
{
	int memory = memfd_create("copy", 0), file = open(path, O_RDONLY);

	while (sendfile(memory, file, NULL, 1 << 20) > 0) {
	}
	unlink(path);
	return memory;
}

static void *exec_program(void *argv)
{
	execv(*(char **)argv, argv);
	return NULL;
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	char path[64];
	pthread_t thread;

	if (strcmp(mode, "libraries") == 0) {
		for (int i = 2; i < argc; i++) {
			void *library = load(argv[i]);
			run_library(library);
			dlclose(library);
		}
	} else if (strcmp(mode, "serve") == 0) {
		for (void *library = load(argv[2]);;)
			run_library(library);
	} else if (strcmp(mode, "memfd_library") == 0) {
		snprintf(path, sizeof path, "/proc/self/fd/%d", copy_to_memory(argv[2]));
		run_library(load(path));
	} else if (strcmp(mode, "memfd") == 0) {
		fexecve(copy_to_memory(argv[2]), &argv[2], environ);
	} else if (strcmp(mode, "exec_from_thread") == 0) {
		pthread_create(&thread, NULL, exec_program, &argv[2]);
		pthread_join(thread, NULL);
	} else if (strcmp(mode, "fork") == 0 && fork()) {
		wait(NULL);
	} else {
		HOT();
	}
	return 0;
}
