/*
 * Puts into a recording what it needs to read the same after a rebuild, a reboot or a SIGKILL: the
 * identities of binaries, the vdso, and the names of all the functions that were hit. The binaries
 * that were hit go to the store, if the finder captures.
 */
#pragma once

#include "model/machine.h"
#include "perfdata/write/writer.h"
#include "runtime/frame_table.h"

struct symbol_capture;

struct symbol_capture_options {
	struct machine *machine;    /* a live one, which must outlive the symbol capture */
	struct finder *finder;	    /* the machine's */
	struct frame_table *frames; /* of languages; may be NULL */
	bool everything;	    /* also what no sample hit, as when stacks are unwound later */
	bool samples_kernel;
	bool streaming; /* names must be written before the samples that need them */
	const struct notes *notes;
};

MUST_USE struct error *symbol_capture_create(const struct symbol_capture_options *options,
					     struct symbol_capture **capture);
void symbol_capture_destroy(struct symbol_capture *capture);
DEFINE_DESTROY(symbol_capture)

/*
 * Takes hold of the file behind an MMAP or MMAP2 record while its process lives, and passes over
 * other records. Call it as early as possible, in any order and from any thread, and before the
 * record is applied or written: it sets the record's revision.
 */
void symbol_capture_map(struct symbol_capture *capture, const struct record *record);
/* The same for a process that has ended, whose files are sought where `relative` sees them. */
void symbol_capture_past_map(struct symbol_capture *capture, const struct record *record,
			     i32 relative);

/*
 * Notes a sample's addresses: its callchain, with or without context markers, or its ip, or its
 * branches. From any thread. `addresses` holds `count` u64s at any alignment.
 */
void symbol_capture_addresses(struct symbol_capture *capture, const struct stamp *stamp,
			      const void *addresses, size_t count);

/*
 * These two are for the thread that applies records to the machine.
 *
 * symbol_capture_flush() writes what is new and at hand, and waits only for a stream: call it each
 * round. symbol_capture_finish() waits and writes the rest. It comes before each writer_finish(),
 * and the next file starts afresh.
 */
MUST_USE struct error *symbol_capture_flush(struct symbol_capture *capture, struct writer *writer);
MUST_USE struct error *symbol_capture_finish(struct symbol_capture *capture, struct writer *writer);
