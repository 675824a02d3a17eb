/*
 * Seeded stress of the rings: marker_stress ring|library|kill SEED ROUNDS.
 *
 * Every event holds its number, and bytes that follow from that number, so that a torn, repeated,
 * reordered or silently missing one shows. It prints totals, and aborts at the first fault.
 */
#include <inttypes.h>
#include <perch/trace.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/hash.h"
#include "control/settings.h"
#include "control/stats.h"
#include "trace/ring.h"

#define CHECK(condition)                                                        \
	do {                                                                    \
		if (!(condition)) {                                             \
			fprintf(stderr, "line %d: %s\n", __LINE__, #condition); \
			abort();                                                \
		}                                                               \
	} while (0)

enum {
	MAX_WORDS = 24,
	THREADS = 3
};

static u64 seed, room[RING_CHUNK_SIZE / sizeof(u64)];
static struct books totals;

static u64 random_below(u64 limit)
{
	return hash_u64(++seed) % limit;
}

/* Fills the filler of an event, and gives its number of words. */
static size_t filler_of(u64 number, u64 *words)
{
	size_t count = hash_u64(number) % MAX_WORDS;

	for (size_t i = 0; i < count; i++)
		words[i] = hash_pair(number, i);
	return count;
}

/* What a reader has had from one ring. */
struct audit {
	bool numbered; /* its events count up from 0 */
	u64 seen, lost, time;
};

static void audit_chunk(struct audit *audit, const struct ring_chunk *chunk)
{
	const u64 *at = (const u64 *)chunk->events.data;

	audit->lost += chunk->lost;
	for (size_t left = chunk->events.size; left; audit->seen++) {
		u64 filler[MAX_WORDS], size = filler_of(at[2], filler) * sizeof(u64);

		CHECK(trace_label_size(at[1]) == 4 * sizeof(u64) + size && at[3] == size);
		CHECK(memcmp(at + 4, filler, size) == 0);
		CHECK(!audit->numbered ||
		      (at[2] == audit->seen + audit->lost && at[0] >= audit->time));
		audit->time = at[0];
		left -= trace_label_size(at[1]);
		at += trace_label_size(at[1]) / sizeof(u64);
	}
}

static void consume(struct ring_reader *reader, struct trace_slot *slot, struct audit *audit)
{
	struct ring_view view;
	struct ring_chunk chunk;

	CHECK(ring_reader_look(reader, &view));
	while (ring_reader_next(reader, &view, room, &chunk)) {
		audit_chunk(audit, &chunk);
		ring_reader_release(reader, slot);
	}
	ring_reader_release(reader, slot);
}

/* The two ends of a ring at one address, where ThreadSanitizer can see both. */
struct bare_ring {
	struct ring_writer writer;
	struct trace_slot slot;
	u64 event_count;
	bool overwrite, finished;
};

static void *write_bare(void *argument)
{
	struct bare_ring *bare = argument;

	for (u64 number = 0; number < bare->event_count; number++) {
		u64 values[2 + MAX_WORDS] = {number};
		size_t count = 2 + filler_of(number, values + 2);
		u64 size = sizeof(struct trace_event) + count * sizeof(u64);

		values[1] = (count - 2) * sizeof(u64);
		if (hash_u64(~number) % 1000 == 0)
			ring_close_subbuf(&bare->writer);
		if (!ring_has_room(&bare->writer, size) &&
		    !ring_make_room(&bare->writer, size, bare->overwrite))
			continue;
		u64 *to = ring_begin(&bare->writer, number, trace_label(size, 0, 0, 1));
		for (size_t i = 0; i < count; i++)
			STORE(to[i], values[i], RELAXED);
		ring_commit(&bare->writer, 0, size, values[1]);
	}
	STORE(bare->finished, true, RELEASE);
	return NULL;
}

static void stress_ring(u64 round)
{
	u32 size = TRACE_MIN_SUBBUF_SIZE << random_below(7), count = 2 + random_below(5);
	AUTO_FREE void *memory = calloc(1, trace_ring_size(size, count));
	struct bare_ring bare = {.event_count = 20000 + random_below(20000),
				 .overwrite = round % 2};
	struct ring_reader reader = {.mapping = memory, .subbuf_size = size, .subbuf_count = count};
	struct audit audit = {.numbered = true};
	pthread_t thread;

	CHECK(memory);
	ring_writer_init(&bare.writer, memory, &bare.slot, size, count);
	CHECK(pthread_create(&thread, NULL, write_bare, &bare) == 0);
	for (bool finished = false; !finished;) {
		finished = LOAD(bare.finished, ACQUIRE);
		consume(&reader, &bare.slot, &audit);
		if (random_below(64) == 0)
			usleep(random_below(200));
	}
	pthread_join(thread, NULL);
	CHECK(audit.seen + audit.lost == bare.event_count);
	CHECK(audit.lost == (bare.overwrite ? reader.skipped : bare.writer.dropped));
	totals.delivered += audit.seen;
	totals.overwritten += reader.skipped;
	totals.dropped += bare.writer.dropped;
}

static void emit(u64 number)
{
	u64 filler[MAX_WORDS];
	size_t size = filler_of(number, filler) * sizeof(u64);

	PERCH_MARK(stress, event, PERCH_U64(number, number), PERCH_BYTES(filler, filler, size));
}

static void start_trace(const struct tracee *tracee, u64 round)
{
	CHECK(!tracee_set_buffering(tracee, "stress", TRACE_MIN_SUBBUF_SIZE << random_below(4),
				    2 + random_below(4),
				    round % 2 ? TRACE_MODE_OVERWRITE : TRACE_MODE_DISCARD));
	CHECK(!tracee_enable(tracee, "stress", true, NULL) && !tracee_step(tracee, STEP_START));
}

static void consume_all(const struct tracee *tracee, struct audit *audit)
{
	struct region *region = tracee->regions.items[0];

	CHECK(!region_refresh(region));
	vec_for_each (ring, &region->rings)
		consume(&ring->reader, &region->registry->slots[ring->slot], audit);
}

/* Checks the program's own counters against what was really read. */
static struct books settle(const struct tracee *tracee, struct audit *audit)
{
	AUTO(stats_deinit) struct stats before = {0}, after = {0};
	u64 seen = audit->seen;

	CHECK(!stats_gather(tracee, STATS_TOTAL, &before));
	consume_all(tracee, audit);
	CHECK(!stats_gather(tracee, STATS_TOTAL, &after));
	CHECK(before.total.delivered == seen && before.total.buffered == audit->seen - seen);
	CHECK(after.total.delivered == audit->seen && after.total.buffered == 0);
	CHECK(after.total.overwritten + after.total.dropped == audit->lost);
	totals.delivered += after.total.delivered;
	totals.overwritten += after.total.overwritten;
	totals.dropped += after.total.dropped;
	totals.torn += after.total.torn;
	return after.total;
}

static u64 attempts, running_threads;

static void emit_counted(int unused)
{
	emit(__atomic_fetch_add(&attempts, 1, __ATOMIC_RELAXED));
}

static void *emit_some(void *count)
{
	for (size_t i = 0; i < (size_t)count; i++)
		emit_counted(0);
	__atomic_fetch_sub(&running_threads, 1, __ATOMIC_RELAXED);
	return NULL;
}

/* Threads come and go, and take signals, while their process is read and switched. */
static void stress_library(u64 round)
{
	AUTO(tracee_deinit) struct tracee self = {0};
	struct audit audit = {0};
	pthread_t threads[THREADS];

	CHECK(!tracee_open(getpid(), &self));
	start_trace(&self, round);
	attempts = 0;
	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = emit_counted}, NULL);
	for (int wave = 0; wave < 4; wave++) {
		running_threads = THREADS;
		for (int i = 0; i < THREADS; i++)
			CHECK(!pthread_create(&threads[i], NULL, emit_some,
					      (void *)random_below(4000)));
		while (LOAD(running_threads, RELAXED)) {
			pthread_kill(threads[random_below(THREADS)], SIGUSR1);
			consume_all(&self, &audit);
			if (random_below(16) == 0)
				CHECK(!tracee_force_switch(&self) && !usleep(50));
		}
		for (int i = 0; i < THREADS; i++)
			pthread_join(threads[i], NULL);
	}
	struct books books = settle(&self, &audit);
	CHECK(books_attempted(&books) == attempts && !books.torn);
	CHECK(!tracee_step(&self, STEP_DESTROY));
}

static void stress_kill(u64 round)
{
	struct progress {
		u64 begun, finished;
	} *progress = mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE,
			   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	AUTO(tracee_deinit) struct tracee victim = {0};
	struct audit audit = {.numbered = true};
	int ready[2], go[2];
	char byte;

	CHECK(progress != MAP_FAILED && pipe(ready) == 0 && pipe(go) == 0);
	pid_t child = fork();
	if (child == 0) {
		close(go[1]);
		CHECK(write(ready[1], "", 1) == 1 && read(go[0], &byte, 1) == 1 &&
		      write(ready[1], "", 1) == 1);
		for (u64 number = 0; number < 1 << 30; number++) {
			STORE(progress->begun, number + 1, SEQ_CST);
			emit(number);
			STORE(progress->finished, number + 1, RELEASE);
		}
		_exit(1);
	}
	CHECK(read(ready[0], &byte, 1) == 1 && !tracee_open(child, &victim));
	start_trace(&victim, round);
	CHECK(write(go[1], "", 1) == 1 && read(ready[0], &byte, 1) == 1);
	for (u64 looks = random_below(3); usleep(random_below(200)), looks--;)
		consume_all(&victim, &audit);
	CHECK(kill(child, SIGKILL) == 0 && waitpid(child, NULL, 0) == child);

	struct books books = settle(&victim, &audit);
	CHECK(progress->finished <= audit.seen + audit.lost &&
	      books_attempted(&books) <= progress->begun);
	CHECK(round % 2 ? !books.dropped : !books.overwritten);
	for (int i = 0; i < 2; i++)
		CHECK(close(ready[i]) == 0 && close(go[i]) == 0);
	munmap(progress, sizeof *progress);
}

int main(int argc, char **argv)
{
	CHECK(argc == 4);
	void (*stress)(u64) = same_text(argv[1], "ring")   ? stress_ring
			      : same_text(argv[1], "kill") ? stress_kill
							   : stress_library;

	seed = strtoull(argv[2], NULL, 10) << 32;
	for (u64 round = 0; round < strtoull(argv[3], NULL, 10); round++)
		stress(round);
	printf("delivered=%" PRIu64 " overwritten=%" PRIu64 " dropped=%" PRIu64 " torn=%" PRIu64
	       "\n",
	       totals.delivered, totals.overwritten, totals.dropped, totals.torn);
	return 0;
}
