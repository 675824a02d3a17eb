/* Maps the kernel's rings, and follows their protocol. */
#include "kernel/ring.h"

#include <errno.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "base/prefetch.h"
#include "kernel/events/open.h"
#include "perfdata/records/record.h"

#define PREFETCHED_SIZE KIB

static struct error *open_owner(const struct ring_options *options, int *fd)
{
	struct event_spec spec = {.name = "dummy"};
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.disabled = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.watermark = 1,
		.wakeup_watermark = (u32)options->wake_bytes,
		.use_clockid = 1,
		.clockid = options->clock,
	};

	return event_open(&spec, &attr, TARGET_TASK(getpid(), options->cpu), -1, fd);
}

struct error *ring_map(int fd, size_t size, struct ring *ring)
{
	size_t page = (size_t)getpagesize();
	u8 *memory = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED)
		return error_errno(errno, "cannot map a ring of %zu KB", size / KIB);
	*ring = (struct ring){.control = (struct perf_event_mmap_page *)memory,
			      .data = memory + page,
			      .size = size,
			      .fd = fd};
	return NULL;
}

struct error *ring_open(const struct ring_options *options, struct ring *ring)
{
	AUTO_CLOSE int fd = -1;

	TRY(open_owner(options, &fd));
	TRY(error_wrap(ring_map(fd, options->size, ring), "CPU %d", options->cpu));
	take_fd(&fd);
	return NULL;
}

void ring_close(struct ring *ring)
{
	if (!ring->control)
		return;
	munmap(ring->control, (size_t)getpagesize() + ring->size);
	close(ring->fd);
	*ring = (struct ring){0};
}

struct error *ring_connect(const struct ring *ring, int event_fd)
{
	if (ioctl(event_fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd))
		return error_errno(errno, "cannot connect an event to its ring");
	return NULL;
}

void ring_begin(struct ring *ring)
{
	ring->head = ring_written(ring);
	ring->least_room = ring->size;
	if (ring->head != ring->tail)
		ring->was_crowded =
			ring->head - ring->tail + sizeof(struct ring_scratch) > ring->size / 2;
}

/* The head is read afterwards, so that no moment at which the ring was full goes unseen. */
static void give_back(struct ring *ring)
{
	u64 old_tail = ring->control->data_tail;

	__atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);

	u64 used = __atomic_load_n(&ring->control->data_head, __ATOMIC_RELAXED) - old_tail;
	ring->least_room = MIN(ring->least_room, ring->size - MIN(used, ring->size));
}

/*
 * Stack copies put records pages apart, where the processor would not look ahead. Their sizes are
 * mostly the same, and a record's last field lies just before the next.
 */
static void prefetch_record(const struct ring *ring, u64 start)
{
	for (u64 at = start - sizeof(u64); at < MIN(start + PREFETCHED_SIZE, ring->head); at += 64)
		prefetch(ring->data + (at & (ring->size - 1)));
}

struct bytes ring_next(struct ring *ring, struct ring_scratch *scratch)
{
	size_t offset = ring->tail & (ring->size - 1), before_wrap = ring->size - offset;
	const u8 *data = ring->data + offset;
	size_t size = 0;

	/* Records are whole words, so a header never wraps. */
	if (ring->tail != ring->head)
		size = load_u16(data + offsetof(struct perf_event_header, size));
	if (size < sizeof(struct perf_event_header) || size > ring->head - ring->tail) {
		ring->tail = ring->head;
		size = 0;
	}
	give_back(ring);
	ring->tail += size;
	if (size > PREFETCHED_SIZE)
		prefetch_record(ring, ring->tail + size);
	if (size <= before_wrap)
		return (struct bytes){data, size};
	memcpy(scratch, data, before_wrap);
	memcpy((u8 *)scratch + before_wrap, ring->data, size - before_wrap);
	return (struct bytes){(const u8 *)scratch, size};
}

static bool move_to(i32 cpu)
{
	cpu_set_t only;

	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	return sched_setaffinity(0, sizeof only, &only) == 0;
}

u64 ring_flush_losses(struct ring *ring, i32 cpu, int clock, struct ring_scratch *scratch)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.comm = 1,
		.use_clockid = 1,
		.clockid = clock,
	};
	AUTO_CLOSE int fd = event_open_exactly(&attr, TARGET_TASK(0, cpu), -1);
	AUTO_DESTROY(error) struct error *error = ring_connect(ring, fd);
	char name[16];
	u64 total = 0, count;

	/* Setting a thread's name makes a record, even where the name stays the same. */
	if (error || !move_to(cpu) || prctl(PR_GET_NAME, name) || prctl(PR_SET_NAME, name))
		return 0;
	ring_begin(ring);
	for (struct bytes next; (next = ring_next(ring, scratch)).size;) {
		struct record record = {.data = next.data, .size = (u32)next.size};

		if (record_type(&record) == PERF_RECORD_LOST && decode_lost(&record, &count))
			total += count;
	}
	return total;
}
