/* To preload: a write beyond the first 8 MB of a file waits until there is a file called "thaw". */
#define _GNU_SOURCE
#include <sys/syscall.h>
#include <unistd.h>

ssize_t pwrite64(int fd, const void *data, size_t size, off64_t offset)
{
	while (offset > 8 << 20 && access("thaw", F_OK))
		usleep(10000);
	return syscall(SYS_pwrite64, fd, data, size, offset);
}
