/*
 * Loads three files and computes a little. One of them is a named pipe whose writer is slow, as a
 * file on a distant server might be. A CPU profile shows only the computing.
 */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define SLOW_FILE "prices.fifo"
#define KEEP __attribute__((noinline))

static unsigned long digest;

KEEP static void load_file(const char *path)
{
	char block[4096];
	int fd = open(path, O_RDONLY);

	for (ssize_t size; fd >= 0 && (size = read(fd, block, sizeof block)) > 0;)
		digest += (unsigned long)size;
	if (fd >= 0)
		close(fd);
	digest++;
}

KEEP static void load_accounts(void)
{
	load_file("/etc/passwd");
	load_file("/etc/group");
	digest++;
}

KEEP static void load_prices(void)
{
	load_file(SLOW_FILE);
	digest++;
}

KEEP static void compute_report(void)
{
	for (long i = 0; i < 50000000; i++)
		digest = digest * 6364136223846793005 + (digest >> 33);
}

static _Noreturn void write_slowly(void)
{
	int fd = open(SLOW_FILE, O_WRONLY);

	usleep(600000);
	_exit(fd < 0 || write(fd, "apple 3\n", 8) != 8);
}

int main(void)
{
	if (mkfifo(SLOW_FILE, 0600) != 0) {
		perror(SLOW_FILE);
		return 1;
	}
	pid_t writer = fork();
	if (writer == 0)
		write_slowly();
	if (writer > 0) {
		load_accounts();
		load_prices();
		compute_report();
		waitpid(writer, NULL, 0);
	}
	unlink(SLOW_FILE);
	printf("%lx\n", digest);
	return writer < 0;
}
