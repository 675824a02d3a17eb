/* Work that is spread thinly: crowd threads COUNT, or crowd maps COUNT. */
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define AT_ONCE 100
#define LIVE_MAPS 20000 /* under the kernel's usual limit */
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

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	return (strcmp(argv[1], "maps") == 0 ? run_in_maps
					     : start_threads)(strtol(argv[2], NULL, 10));
}
