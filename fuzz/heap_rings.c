/*
 * Reads any bytes as a ring that a program has written its allocations to, and books what it takes
 * from there as a reader of the recording would. The first word says where in the ring they lie.
 */
#include "analyze/stages/heap/ledger.h"
#include "record/sources/heap/rings.h"

static struct heap_region region;

static struct error *book(struct ledger *ledger, const struct taken_report *report)
{
	const struct heap_report *head = &report->head;

	/* Nothing in a ring tells of tasks, so a value that no program writes stands in. */
	if (head->waits == 2)
		return ledger_exit(ledger, head->pid, head->tid);
	if (head->waits == 3)
		return ledger_birth(ledger, head->pid, head->tid);
	return ledger_apply(ledger, &(struct ledger_change){{HEAP_RECORD_VERSION, head->change,
							     head->address, head->size},
							    head->time,
							    report->thread.pointer,
							    head->pid,
							    head->tid,
							    (u32)report->stack.size,
							    true});
}

/* The holders always add up to the totals, now and at the peaks. */
static void check_sums(const struct ledger *ledger)
{
	u64 held = 0, peaks = 0;

	vec_for_each (holder, &ledger->holders) {
		held += holder->held.bytes;
		peaks += ledger_peak(ledger, holder).bytes;
	}
	if (held != ledger->heap.bytes + ledger->reserved.bytes ||
	    peaks != ledger->heap.peak + ledger->reserved.peak)
		abort();
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	AUTO(ledger_deinit) struct ledger ledger = {0};
	struct heap_rings rings = {&region};
	struct taken_report report = {0};

	if (size < sizeof(u32))
		return 0;

	u32 at = rings.places[0].taken = load_u32(data);
	for (size_t i = sizeof at; i < size; i++)
		region.data[0][at++ % HEAP_RING_SIZE] = data[i];
	region.rings[0].written = at;
	heap_rings_look(&rings, 0);
	while (heap_rings_take(&rings, 0, &report)) {
		error_destroy(book(&ledger, &report));
		ledger_consider_peak(&ledger, report.head.time);
		check_sums(&ledger);
	}
	heap_rings_release(&rings, 0);
	buffer_deinit(&rings.copy);
	return 0;
}
