/* Finds the very binary that a map names, or says why it cannot. Any number of threads may ask. */
#pragma once

#include "base/buffer.h"
#include "base/notes.h"
#include "object/binary.h"
#include "object/elf/identity.h"
#include "object/kernel/guest.h"

struct finder;
struct store;

/* Zeros give the defaults. */
struct finder_options {
	const char *symfs, *vmlinux, *kallsyms;
	bool no_vmlinux; /* neither that one, nor any in the usual places */
	struct guest_files guests;
	bool recording;	   /* ask no server */
	bool carried_only; /* open no file for a recording, which has the names itself */
	bool capture;	   /* let finder_keep() write to the store */
	const struct notes *notes;
};

enum binary_problem {
	BINARY_FOUND,
	BINARY_MISSING,
	BINARY_CHANGED, /* a file is there, but not the one that ran */
	BINARY_UNREADABLE,
	BINARY_NOT_ELF, /* the very file that a running process maps, but of another format */
};

MUST_USE struct error *finder_create(const struct finder_options *options, struct finder **finder);
/* Waits for copies that are under way, then frees every binary. */
void finder_destroy(struct finder *finder);
DEFINE_DESTROY(finder)

const struct finder_options *finder_options(const struct finder *finder);
/* The store of indexes, or NULL if the user has asked to leave the store alone. */
const struct store *finder_indexes(const struct finder *finder);

/*
 * The binary is the finder's, and the same file gives the same one. NULL comes with a problem. For
 * a running process it is the one that finder_capture() took.
 */
struct binary *finder_find(struct finder *finder, const struct binary_identity *identity,
			   enum binary_problem *problem);
/* For a binary that cannot be had: a debug file with its build-id, as a binary without code. */
struct binary *finder_find_debug_file(struct finder *finder,
				      const struct binary_identity *identity);
/* A file that the user has named, whatever it is. */
MUST_USE struct error *finder_open(struct finder *finder, const char *path, struct binary **binary);

/* What a recording holds. */

/* An ATTACHMENT_IDENTITY: see bindings.h. */
MUST_USE struct error *finder_add_binding(struct finder *finder, const char *path,
					  struct bytes binding);
/*
 * Offers an ELF image that came inside a recording. The bytes must outlive the finder. A name that
 * is an id in hexadecimal is the one to find it by; otherwise it goes by its own.
 */
MUST_USE struct error *finder_add_image(struct finder *finder, const char *name,
					struct bytes image);
/*
 * Appends the binding that ties a map to the binary that was found for it, or with NULL to none.
 * Appends nothing if the recording has one.
 */
void finder_write_binding(struct finder *finder, const struct binary_identity *identity,
			  const struct binary *binary, struct buffer *out);

typedef struct error *image_visitor(void *context, const struct build_id *id, struct bytes image);

/* Every binary and debug file that has been found. No other thread may be using the finder. */
MUST_USE struct error *finder_visit_images(struct finder *finder, image_visitor *visit,
					   void *context);

/* While recording. */

/*
 * Takes hold of the file behind a map of a running process, and gives the revision that the map's
 * record must get. `time` is the record's.
 */
u16 finder_capture(struct finder *finder, const struct binary_identity *identity, u64 time);
/* The same for a map that has no record. The binary, which may be NULL, outlasts the next release.
 */
struct binary *finder_capture_binary(struct finder *finder, const struct binary_identity *identity);
/*
 * For a map that was hit: appends its binding, if it has one, and starts copying the binary to the
 * store, with a debug file that lies beside it.
 */
void finder_keep(struct finder *finder, const struct binary_identity *identity,
		 struct buffer *binding);
/* False if the file has been overwritten in place, so that what was read of it may be another's. */
bool finder_is_intact(struct finder *finder, const struct binary_identity *identity);

/* Whether enough has gathered, or enough time has passed, for a release to be worth its cost. */
bool finder_wants_release(struct finder *finder);
/* Says that a map is still in use. `binary` is what finder_find() gave for it, or else NULL. */
void finder_retain(struct finder *finder, const struct binary_identity *identity,
		   const struct binary *binary);
/*
 * Frees binaries that were not retained since the last call, unless they were mapped after `time`.
 * Every pointer to such a binary must have been dropped.
 */
void finder_release_unused(struct finder *finder, u64 time);
/* For the start of another file: forgets the maps whose binaries have been released. */
void finder_forget_released(struct finder *finder);
