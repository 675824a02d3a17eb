/* Names each distinct address once. Any number of threads may ask, each through its own cache. */
#pragma once

#include "base/table.h"
#include "model/frame.h"
#include "model/space.h"

struct symbolizer;

struct symbolizer_options {
	enum frame_detail detail;
	bool addresses; /* frames have them, whatever the detail */
	bool inlines;	/* without them, a frame's line is that of the innermost inlined call */
	bool mangled;	/* leave names as the linker spells them */
	bool nameless;	/* open no binary: only modules and offsets are wanted */
};

MUST_USE struct error *symbolizer_create(const struct symbolizer_options *options,
					 struct symbolizer **symbolizer);
/* Frees every place, frame and function. */
void symbolizer_destroy(struct symbolizer *symbolizer);
DEFINE_DESTROY(symbolizer)

/* A place that stands for no address, such as "[stack unavailable]". NULL without memory. */
const struct place *symbolizer_label(struct symbolizer *symbolizer, const char *text);

/* Frames are numbered from 0 in the order that they were met, which differs from run to run. */
size_t symbolizer_frame_count(struct symbolizer *symbolizer);
const struct frame *symbolizer_frame(struct symbolizer *symbolizer, u32 number);
/* Gives a frame a copy of a note, while no other thread reads it. False without memory. */
MUST_USE bool symbolizer_annotate(struct symbolizer *symbolizer, u32 number, const char *note);

/* Places are numbered likewise. */
size_t symbolizer_place_count(struct symbolizer *symbolizer);
const struct place *symbolizer_place(struct symbolizer *symbolizer, u32 number);

/* A cached place. It repeats what the hottest loops need, to save them two cache misses. */
struct site {
	u64 address;
	uintptr_t realm;	   /* its space, and the bits below */
	const struct place *place; /* NULL in a free slot */
	u32 frame;		   /* the number of the innermost */
	u32 place_number;
};

#define SITE_KERNEL 1
#define SITE_NAMED 2
#define SITE_SINGLE 4 /* it is one frame, and its address is neither 0 nor near the top */
#define SITE_PLAIN (SITE_NAMED | SITE_SINGLE)

/* One thread's cache. Set `symbolizer` and leave the rest zero. */
struct site_cache {
	struct symbolizer *symbolizer;
	struct site *slots;
	size_t mask, count;
	unsigned shift;	     /* that leaves of a hash as many bits as the mask has */
	struct site passing; /* an answer that holds only for a time */
};

void site_cache_deinit(struct site_cache *cache);

const struct site *site_resolve(struct site_cache *cache, const struct space *space, u64 address,
				bool kernel, u64 time);

static inline uintptr_t site_realm(const struct space *space, bool kernel)
{
	return (uintptr_t)space | SITE_PLAIN | (kernel ? SITE_KERNEL : 0);
}

/* Where the search for a site starts, in a cache that has slots. */
static inline struct site *site_home(const struct site_cache *cache, uintptr_t realm, u64 address)
{
	return &cache->slots[(address + (realm << 17)) * 0x9e3779b97f4a7c15 >> cache->shift];
}

/* Likewise the site, or else the free slot where it belongs. */
static inline struct site *site_slot(const struct site_cache *cache, uintptr_t realm, u64 address)
{
	struct site *site = site_home(cache, realm, address);

	while (unlikely(site->address != address || (site->realm | SITE_PLAIN) != realm) &&
	       site->place)
		site = &cache->slots[(size_t)(site + 1 - cache->slots) & cache->mask];
	return site;
}

/* What lay at a run-time address. Valid until the next call, and NULL without memory. */
static inline const struct site *site_find(struct site_cache *cache, const struct space *space,
					   u64 address, bool kernel, u64 time)
{
	const struct site *site =
		likely(cache->slots) ? site_slot(cache, site_realm(space, kernel), address) : NULL;

	return likely(site && site->place) ? site
					   : site_resolve(cache, space, address, kernel, time);
}
