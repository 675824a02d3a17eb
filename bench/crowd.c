/* Work that is spread thinly: crowd threads|maps|functions|regions COUNT. */
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define AT_ONCE 100
#define LIVE_MAPS 20000 /* under the kernel's usual limit */
#define SPIN_SIZE 128	/* generously */
#define SPAN (1L << 16) /* of addresses for each map */

extern const char __executable_start[];

/* It refers to nothing else, so it runs wherever the program's file is mapped. */
__attribute__((noinline)) static void *spin(void *turns)
{
	for (volatile intptr_t i = 0; i < (intptr_t)turns; i++)
		;
	return NULL;
}

static int start_threads(long count)
{
	pthread_t threads[AT_ONCE];

	for (; count > 0; count -= AT_ONCE) {
		for (int i = 0; i < AT_ONCE; i++)
			if (pthread_create(&threads[i], NULL, spin, (void *)1000000) != 0)
				return 1;
		for (int i = 0; i < AT_ONCE; i++)
			pthread_join(threads[i], NULL);
	}
	return 0;
}

static int run_in_maps(long count)
{
	int fd = open("/proc/self/exe", O_RDONLY);
	char *area = mmap(NULL, count * SPAN, PROT_NONE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	long offset = (const char *)spin - __executable_start;

	if (fd < 0 || area == MAP_FAILED)
		return 1;
	for (long i = 0; i < count; i++) {
		char *code = mmap(area + i * SPAN, SPAN / 2, PROT_READ | PROT_EXEC,
				  MAP_PRIVATE | MAP_FIXED, fd, 0);

		if (code == MAP_FAILED)
			return 1;
		((void *(*)(void *))(code + offset))((void *)50000);
		if (i >= LIVE_MAPS)
			munmap(code - LIVE_MAPS * SPAN, SPAN);
	}
	return 0;
}

/* As a JIT compiler that puts each function in the place of the last. */
static int run_functions(long count)
{
	void *code = mmap(NULL, SPIN_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[32];

	snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());

	int map = open(path, O_WRONLY | O_CREAT | O_EXCL, 0600);
	if (code == MAP_FAILED || map < 0)
		return 1;
	memcpy(code, (const void *)spin, SPIN_SIZE);
	__builtin___clear_cache(code, (char *)code + SPIN_SIZE);
	for (long i = 0; i < count; i++) {
		dprintf(map, "%p %x query%ld\n", code, SPIN_SIZE, i);
		((void *(*)(void *))code)((void *)200000);
	}
	return unlink(path) != 0;
}

static int map_regions(long count)
{
	while (count--)
		if (mmap(NULL, SPAN, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) ==
		    MAP_FAILED)
			return 1;
	return 0;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		int (*run)(long count);
	} modes[] = {{"threads", start_threads},
		     {"maps", run_in_maps},
		     {"functions", run_functions},
		     {"regions", map_regions}};

	for (size_t i = 0; argc == 3 && i < sizeof modes / sizeof *modes; i++)
		if (strcmp(argv[1], modes[i].name) == 0)
			return modes[i].run(strtol(argv[2], NULL, 10));
	return 2;
}
