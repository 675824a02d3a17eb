/* Finds the very binary that a map names, or says why it cannot. Any number of threads may ask. */
#pragma once

#include "base/notes.h"
#include "object/binary.h"

struct finder;

/* Zeros give the defaults. */
struct finder_options {
	const char *symfs, *vmlinux, *kallsyms;
	bool capture; /* keep a copy of each binary of a live process in the store */
	const struct notes *notes;
};

/* What is known about the file that was mapped. Zero means unknown. */
struct binary_identity {
	const char *path; /* as the process saw it; "[vdso]" for the vdso */
	struct build_id build_id;
	u32 major, minor;
	u64 inode, generation;
	u64 recorded_at; /* seconds since the epoch: a file changed later is not the one that ran */
	bool foreign;	 /* it ran on another machine, so only a build-id can vouch for a file */

	/* While recording: where the file is mapped, so that /proc can give it. */
	i32 live_pid;
	u64 live_start, live_end;
};

enum binary_problem {
	BINARY_FOUND,
	BINARY_MISSING,
	BINARY_CHANGED, /* a file is there, but not the one that ran */
	BINARY_UNREADABLE,
};

MUST_USE struct error *finder_create(const struct finder_options *options, struct finder **finder);
/* Waits for copies that are under way, then frees every binary. */
void finder_destroy(struct finder *finder);
DEFINE_DESTROY(finder)

/* The binary is the finder's, and the same file gives the same one. NULL comes with a problem. */
struct binary *finder_find(struct finder *finder, const struct binary_identity *identity,
			   enum binary_problem *problem);

/* Offers an ELF image that came inside a recording. The bytes must outlive the finder. */
MUST_USE struct error *finder_add_image(struct finder *finder, struct bytes image);
