/*
 * Puts into a recording what it needs to read the same after a rebuild, a reboot or a SIGKILL: the
 * identities of binaries, the vdso, and the kernel and JIT symbols that were hit. The binaries that
 * were hit go to the store, if the finder captures.
 */
#pragma once

#include "model/machine.h"
#include "perfdata/writer.h"

struct keep;

struct keep_options {
	struct machine *machine; /* a live one, which must outlive the keep */
	struct finder *finder;	 /* the machine's */
	bool everything;	 /* stacks are unwound later, so any user code may turn out hit */
	bool streaming;		 /* names must be written before the samples that need them */
	const struct notes *notes;
};

MUST_USE struct error *keep_create(const struct keep_options *options, struct keep **keep);
void keep_destroy(struct keep *keep);
DEFINE_DESTROY(keep)

/*
 * Takes hold of the file behind an MMAP or MMAP2 record while its process lives, and passes over
 * other records. Call it as early as possible, in any order and from any thread.
 */
void keep_map(struct keep *keep, const struct record *record);

/*
 * Notes a sample's addresses: its callchain, with or without context markers, or its ip, or its
 * branches. From any thread. `addresses` holds `count` u64s at any alignment.
 */
void keep_hits(struct keep *keep, const struct stamp *stamp, const void *addresses, size_t count);

/*
 * These two are for the thread that applies records to the machine.
 *
 * keep_flush() writes what is new and at hand, and waits only for a stream: call it each round.
 * keep_finish() waits and writes the rest. It comes before each writer_finish(), and the next file
 * starts afresh.
 */
MUST_USE struct error *keep_flush(struct keep *keep, struct writer *writer);
MUST_USE struct error *keep_finish(struct keep *keep, struct writer *writer);
