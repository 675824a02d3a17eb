/* The least that any reader must do: hash every sample of a plain perf.data file, on one core. */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define DATA_SECTION 40 /* where the file header has the offset and size of the records */

int main(int argc, char **argv)
{
	struct stat status;
	int fd = argc == 2 ? open(argv[1], O_RDONLY) : -1;

	if (fd < 0 || fstat(fd, &status) != 0)
		return 1;
	const char *file = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (file == MAP_FAILED)
		return 1;

	uint64_t section[2], hash = 0, word;
	struct perf_event_header header;
	memcpy(section, file + DATA_SECTION, sizeof section);
	for (const char *at = file + section[0], *end = at + section[1]; at < end;
	     at += header.size) {
		memcpy(&header, at, sizeof header);
		if (!header.size)
			return 1;
		for (size_t i = 0; header.type == PERF_RECORD_SAMPLE && i < header.size;
		     i += sizeof word) {
			memcpy(&word, at + i, sizeof word);
			hash = (hash ^ word) * 0x9e3779b97f4a7c15;
		}
	}
	printf("%llx\n", (unsigned long long)hash);
	return 0;
}
