/* The places where binaries and their debug files are kept. A file counts only if its id matches.
 */
#pragma once

#include "object/elf.h"

struct search_image {
	struct bytes bytes;
	struct build_id id;
};

/* Any number of threads may search at once. */
struct search {
	const char *symfs; /* "" for none */
	const struct notes *notes;
	pthread_mutex_t lock;
	VEC(struct search_image) images; /* those that came inside the recording */
};

void search_deinit(struct search *search);

MUST_USE struct error *search_add_image(struct search *search, struct bytes image);

/* Each of these gives a file that the caller owns, or NULL. */

/* A binary with its code, from anywhere but the path that it ran from. */
struct elf_file *search_binary(struct search *search, const struct build_id *id);
/* The file that says most about `binary`, which ran from `path`, if it says more than that does. */
struct elf_file *search_debug_file(struct search *search, const struct elf_file *binary,
				   const char *path);
