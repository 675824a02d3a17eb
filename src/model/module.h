/* Something that was mapped: a file, the vdso, the kernel, or a process's anonymous code. */
#pragma once

#include "base/once.h"
#include "model/space.h"
#include "object/locate/finder.h"
#include "perfdata/records/record.h"
#include "unwind/unwind.h"

enum module_kind {
	MODULE_FILE, /* the vdso too */
	MODULE_JIT,  /* anonymous memory */
	MODULE_KERNEL,
	MODULE_KERNEL_EXTRA, /* a kernel module or a BPF program */
	MODULE_LANGUAGE,     /* never mapped: it holds all the functions of Python, or of Java */
	MODULE_GUEST,	     /* any code of a virtual machine: see guests.h */
};

struct module {
	enum module_kind kind;
	u32 number;
	const char *path; /* as perf script prints it */
	const char *name; /* as perf report prints it */
	struct binary_identity identity;
	i32 pid;	/* whose JIT code it is */
	u64 started_at; /* when that process was forked or called exec; 0 if before the recording */
	struct module *parent; /* a forked process inherits the code that its parent had by then */
	/* A BPF program, or other code that is one symbol, which its record names. */
	struct symbol symbol;

	/* For the recorder's use. */
	atomic_uint hit_in; /* the number of the last output file in which it was hit */
	atomic_bool pinned; /* something of it is still to be written, so it must stay loaded */
	atomic_uchar *seen; /* a bit for each granule of its code; freed with the module */
	u64 seen_from, seen_count;

	/* The kernel's map says where one symbol lay, which gives the relocation. */
	const char *anchor;
	u64 anchor_address;

	/* Private: what is loaded on first use. */
	struct modules *owner;
	struct module *namesake; /* the one before it in `by_path` */
	struct once binary_sought, table_sought, debug_sought;
	struct binary *binary;
	struct binary *debug; /* a debug file, where the binary cannot be had */
	enum binary_problem problem;
	struct unwind_table *table;
	bool reached; /* by the collection that is under way */
	bool retired; /* no new map gets it */
};

static inline bool module_is_kernel(const struct module *module)
{
	return module->kind == MODULE_KERNEL || module->kind == MODULE_KERNEL_EXTRA;
}

/* The recorder lays a map of this name over those that it can vouch for no longer. */
#define LOST_MAP_PATH "[lost map records]"

/* Why an address has no name. */
enum nameless {
	NAMED,
	NAMELESS_NO_MAP,
	NAMELESS_STRIPPED,
	NAMELESS_MISSING,
	NAMELESS_CHANGED,
	NAMELESS_UNREADABLE,
	NAMELESS_JIT,
	NAMELESS_JIT_REUSED,
	NAMELESS_KERNEL,
	NAMELESS_GUEST,
	NAMELESS_NOT_STOPPED, /* these two are for the frame that stands for a language's */
	NAMELESS_IN_FLUX,
	NAMELESS_KINDS
};

/* What lies at an offset in a module. */
struct location {
	u64 address;	      /* in the binary's own addresses; without a binary, the offset */
	struct symbol symbol; /* without a name, the start of the unwind entry or else `address` */
	enum nameless nameless;
	struct binary *binary;	    /* to ask for the source at `address`; may be NULL */
	bool varies;		    /* with the time, because JIT code moves */
	const char *display;	    /* what to show, if neither the binary nor the name says it */
	struct source_frame source; /* of a language's frame, which has no binary */
};

/* Any thread may call these. The first call does the work. */

/* NULL, with the reason, when the binary that ran cannot be had. `problem` may be NULL. */
struct binary *module_binary(struct module *module, enum binary_problem *problem);
/* NULL without a binary. */
struct unwind_table *module_unwind_table(struct module *module);
/* In kernel and JIT code, the offset is the run-time address. */
struct location module_locate(struct module *module, u64 offset, u64 time);

/* The module of a language's numbered frame, which is its offset there. May be NULL. */
struct module *module_of_language_frame(const struct space *user, u32 frame);

/* For an address outside every map of the kernel's space, where a BPF program may lie. */
struct location module_locate_unmapped(const struct space *kernel, u64 address);

/* Appends an ATTACHMENT_JIT, if the module's names come from files outside the recording. */
void module_read_jit_files(struct module *module, struct buffer *entries);

/* Appends an ATTACHMENT_IDENTITY, if another machine would need one to find the same binary. */
void module_write_binding(struct module *module, struct buffer *out);

/* A record that would map the module's code again, but for who maps it where. */
struct mmap_record module_map_record(const struct module *module);
/* What a map record says about its file. The path is the record's. */
struct binary_identity identity_of_map(const struct mmap_record *mmap, bool live);
