// A small server's day: three workers take requests from a pipe. requests [COUNT]
#define _GNU_SOURCE
#include <perch/trace.h>
#include <pthread.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, noclone))
#define WORKERS 3
#define ROWS 12000

struct row {
	char path[40];
	double score;
};

static int queue[2];
static pthread_mutex_t journal_lock = PTHREAD_MUTEX_INITIALIZER;
static FILE *journal;

KEEP static void load_rows(struct row *rows, int count, unsigned seed)
{
	PERCH_SPAN(server, load);
	for (int i = 0; i < count; i++) {
		snprintf(rows[i].path, sizeof rows[i].path, "/item/%d", rand_r(&seed));
		rows[i].score = strtod(rows[i].path + strlen("/item/"), NULL);
	}
}

KEEP static int filter_rows(struct row *rows, int count)
{
	PERCH_SPAN(server, filter);
	regex_t pattern;
	int kept = 0;

	if (regcomp(&pattern, "^/item/[0-9]*[0-6]$", REG_EXTENDED | REG_NOSUB))
		abort();
	for (int i = 0; i < count; i++)
		if (regexec(&pattern, rows[i].path, 0, NULL, 0) == 0)
			rows[kept++] = rows[i];
	regfree(&pattern);
	return kept;
}

static int by_path(const void *a, const void *b)
{
	return strverscmp(((const struct row *)a)->path, ((const struct row *)b)->path);
}

KEEP static void sort_rows(struct row *rows, int count)
{
	PERCH_SPAN(server, sort);
	qsort(rows, (size_t)count, sizeof *rows, by_path);
}

KEEP static void write_journal(const struct row *rows, int count)
{
	PERCH_SPAN(server, journal);
	pthread_mutex_lock(&journal_lock);
	rewind(journal);
	for (int i = 0; i < count; i += 3) {
		fprintf(journal, "%s %.2f\n", rows[i].path, rows[i].score);
		fflush(journal);
	}
	pthread_mutex_unlock(&journal_lock);
}

KEEP static void handle_request(unsigned id)
{
	PERCH_SPAN(server, request, PERCH_U64(id, id));
	int count = ROWS * (int)(1 + id * 7 % 4);
	struct row *rows = calloc((size_t)count, sizeof *rows);

	if (!rows)
		abort();
	load_rows(rows, count, id);
	count = filter_rows(rows, count);
	sort_rows(rows, count);
	write_journal(rows, count);
	free(rows);
}

KEEP static void *serve(void *name)
{
	pthread_setname_np(pthread_self(), name);
	for (unsigned id; read(queue[0], &id, sizeof id) == sizeof id;)
		handle_request(id);
	return NULL;
}

int main(int argc, char **argv)
{
	static char names[WORKERS][16] = {"worker 1", "worker 2", "worker 3"};
	unsigned requests = argc > 1 ? (unsigned)atoi(argv[1]) : 12;
	pthread_t workers[WORKERS];

	if (pipe(queue) || !(journal = tmpfile()))
		return 1;
	for (int i = 0; i < WORKERS; i++)
		if (pthread_create(&workers[i], NULL, serve, names[i]))
			return 1;
	for (unsigned id = 0; id < requests; id++) {
		PERCH_MARK(server, accept, PERCH_U64(id, id));
		if (write(queue[1], &id, sizeof id) != sizeof id)
			return 1;
		usleep(id % 3 == 2 ? 60000 : 8000);
	}
	close(queue[1]);
	for (int i = 0; i < WORKERS; i++)
		pthread_join(workers[i], NULL);
	return 0;
}
