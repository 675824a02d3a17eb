/*
 * Tables that take long to build, kept so that the next look at the same thing is immediate.
 *
 * An index is a few runs of bytes in the host's byte order, under a checksum. That guards against
 * damage only: whoever uses the parts must still check every position that it finds in them.
 */
#pragma once

#include <pthread.h>

#include "object/store/store.h"

#define INDEX_PARTS 8

#define VEC_BYTES(vec) \
	((struct bytes){(const u8 *)(vec)->items, (vec)->count * sizeof *(vec)->items})

/* A list that lies in an index has items but no capacity. */
#define vec_deinit_unless_borrowed(vec) ((vec)->capacity ? vec_deinit(vec) : (void)0)

struct index_layout {
	const char *name;
	u32 version;
};

/* Set the first three fields and leave the rest zero. Without a store, nothing is found or kept. */
struct index {
	const struct store *store;
	const struct index_layout *layout;
	struct store_key key;
	struct bytes parts[INDEX_PARTS]; /* each aligned to 8 bytes */

	struct bytes mapping;
	pthread_t saver;
	bool saving;
};

/* Waits for a save, and unmaps what was loaded. */
void index_deinit(struct index *index);

/* Fills in `parts`. False if there is no index of this version, or it is damaged. */
bool index_load(struct index *index);
/* The same for bytes that are at hand. */
bool index_parse(struct index *index, struct bytes file);

/*
 * Starts storing `parts`, which must stay as they are until index_deinit(). An index only saves
 * time, so a failure is silent.
 */
void index_save(struct index *index);
/* The same on the caller's thread. */
void index_save_now(struct index *index);
