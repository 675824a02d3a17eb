#include "model/symbolizer.h"

#include <inttypes.h>
#include <stdatomic.h>

#include "base/pages.h"
#include "base/pool.h"
#include "base/table.h"
#include "object/names/demangle.h"
#include "perfdata/records/mixed_chain.h"

#define MOST_INLINED 256
#define FEWEST_SLOTS 128
#define MOST_SITE_SLOTS                                                            \
	((size_t)1 << 19)  /* past this the cache starts over, to bound its memory \
			    */
#define TOP_ADDRESSES 8192 /* among which callchains have their marks */

/* A function, under the name that the binary gives it, so that it is demangled only once. */
struct known_function {
	struct function function;
	const char *spelling;
	bool overloaded; /* as in its source frame */
};

/* Read without the lock. One that has been outgrown stays, for whoever is still in it. */
struct place_index {
	size_t mask;
	_Atomic uintptr_t slots[]; /* a place's address, with some bits of its hash below that */
};

struct symbolizer {
	struct symbolizer_options options;
	struct place_index *_Atomic place_index;
	_Alignas(128) pthread_mutex_t lock; /* for all below. Binaries are read without it */
	VEC(const struct place *) places;
	VEC(const struct frame *) frames;
	VEC(const struct known_function *) functions;
	struct table frame_index, function_index;
	struct interner files;
	struct arena arena;
};

/* What the binary says about an address, before any of it is interned. */
struct finding {
	struct module *module;
	u64 offset;
	bool kernel;
	bool located; /* the rest has been filled in */
	struct location location;
	struct source_frame source[MOST_INLINED];
	size_t source_count;
};

struct error *symbolizer_create(const struct symbolizer_options *options,
				struct symbolizer **result)
{
	struct symbolizer *symbolizer =
		aligned_alloc(_Alignof(struct symbolizer), sizeof *symbolizer);

	TRY_ALLOC(symbolizer);
	*symbolizer = (struct symbolizer){*options, .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP};
	*result = symbolizer;
	return NULL;
}

void symbolizer_destroy(struct symbolizer *symbolizer)
{
	pthread_mutex_destroy(&symbolizer->lock);
	vec_deinit(&symbolizer->places);
	vec_deinit(&symbolizer->frames);
	vec_deinit(&symbolizer->functions);
	table_deinit(&symbolizer->frame_index);
	table_deinit(&symbolizer->function_index);
	interner_deinit(&symbolizer->files);
	arena_deinit(&symbolizer->arena);
	free(symbolizer);
}

/* What a function's name is made from. All but `spelling` matter only when it is first met. */
struct naming {
	const char *spelling; /* may be NULL, and otherwise outlives the symbolizer */
	const struct location *location;
	const struct source_frame *inlined; /* NULL for the function that holds the address */
};

static void add_name(struct buffer *name, bool mangled, const struct function *function,
		     const struct naming *naming)
{
	const struct location *location = naming->location;
	bool plain = mangled || (function->module && function->module->kind == MODULE_LANGUAGE);

	if (!naming->spelling && function->module)
		buffer_printf(name, "%s+%#" PRIx64, function->module->name, function->start);
	else if (!naming->spelling)
		buffer_add_text(name, "[unknown]");
	else if (!naming->inlined && location->binary && !location->display)
		binary_name_symbol(location->binary, &location->symbol, mangled, name);
	else if (plain)
		buffer_add_text(name, naming->spelling);
	else if (naming->inlined)
		binary_name_inlined(location->binary, naming->inlined, name);
	else if (location->display)
		buffer_add_text(name, location->display);
	else
		demangle(name, naming->spelling);
}

static const struct function *find_function(const struct symbolizer *symbolizer, u64 hash,
					    const struct known_function *wanted)
{
	table_for_each_match (probe, &symbolizer->function_index, hash) {
		const struct known_function *known = symbolizer->functions.items[probe.position];
		const struct function *a = &known->function, *b = &wanted->function;

		if (a->module == b->module && a->start == b->start && a->inlined == b->inlined &&
		    a->kernel == b->kernel && known->overloaded == wanted->overloaded &&
		    same_optional_text(known->spelling, wanted->spelling))
			return a;
	}
	return NULL;
}

/* It may give up the lock for a while: the first C++ name of a binary has all the others sorted. */
static const struct function *intern_function(struct symbolizer *symbolizer,
					      struct function function, struct naming naming)
{
	struct known_function wanted = {function, naming.spelling,
					naming.inlined && naming.inlined->overloaded};
	u64 hash = hash_pair((uintptr_t)function.module, function.start || !naming.spelling
								 ? function.start
								 : hash_text(naming.spelling));
	const struct function *found = find_function(symbolizer, hash, &wanted);
	AUTO(buffer_deinit) struct buffer name = {0};

	if (found)
		return found;

	bool is_slow = naming.spelling && spells_parameters(naming.spelling);
	if (is_slow)
		pthread_mutex_unlock(&symbolizer->lock);
	add_name(&name, symbolizer->options.mangled, &function, &naming);
	if (is_slow)
		pthread_mutex_lock(&symbolizer->lock);
	if (is_slow && (found = find_function(symbolizer, hash, &wanted)))
		return found;

	wanted.function.named = naming.spelling != NULL;
	wanted.function.name = arena_strdup(&symbolizer->arena, buffer_text(&name));
	const struct known_function *known = arena_copy(&symbolizer->arena, &wanted, sizeof wanted);
	if (!known || !wanted.function.name || name.failed ||
	    !vec_push(&symbolizer->functions, known) ||
	    !table_add(&symbolizer->function_index, hash, symbolizer->functions.count - 1))
		return NULL;
	return &known->function;
}

static const struct frame *intern_frame(struct symbolizer *symbolizer,
					const struct function *function,
					const struct source_frame *source, u64 address)
{
	enum frame_detail detail = symbolizer->options.detail;
	struct frame wanted = {
		function,
		.address = detail == DETAIL_ADDRESS || symbolizer->options.addresses ? address : 0};

	if (!function)
		return NULL;
	if (detail != DETAIL_FUNCTION && source && source->file) {
		wanted.line = source->line;
		wanted.first_line = source->first_line;
		if (!(wanted.file = intern_text(&symbolizer->files, source->file)))
			return NULL;
	}
	u64 hash = hash_pair((uintptr_t)function + wanted.address,
			     (uintptr_t)wanted.file + wanted.line);
	table_for_each_match (probe, &symbolizer->frame_index, hash) {
		const struct frame *frame = symbolizer->frames.items[probe.position];
		if (frame->function == function && frame->file == wanted.file &&
		    frame->line == wanted.line && frame->address == wanted.address)
			return frame;
	}
	wanted.number = (u32)symbolizer->frames.count;
	const struct frame *frame = arena_copy(&symbolizer->arena, &wanted, sizeof wanted);
	if (!frame || !vec_push(&symbolizer->frames, frame) ||
	    !table_add(&symbolizer->frame_index, hash, wanted.number))
		return NULL;
	return frame;
}

static bool fill_frames(struct symbolizer *symbolizer, struct place *place,
			const struct finding *finding)
{
	struct function inlined = {
		.module = place->module, .inlined = true, .kernel = finding->kernel};
	const struct source_frame *source = finding->source_count ? finding->source : NULL;
	const struct symbol *symbol = &finding->location.symbol;
	struct naming naming = {symbol->name, &finding->location};

	for (size_t i = 0; symbolizer->options.inlines && i + 1 < finding->source_count;
	     i++, source++) {
		if (!source->function)
			continue;
		const char *spelling = source->qualified && !symbolizer->options.mangled
					       ? source->qualified
					       : source->function;
		const struct function *function = intern_function(
			symbolizer, inlined, (struct naming){spelling, &finding->location, source});
		if (!(place->frames[place->frame_count++] =
			      intern_frame(symbolizer, function, source, place->address)))
			return false;
	}
	struct function holder = {.module = place->module,
				  .start = symbol->start,
				  .size = symbol->size,
				  .kernel = finding->kernel};
	const struct function *function = intern_function(symbolizer, holder, naming);
	return (place->frames[place->frame_count++] =
			intern_frame(symbolizer, function, source, place->address));
}

static bool is_symbol(const struct function *function, const struct symbol *symbol)
{
	const struct known_function *known =
		CONTAINER_OF(function, struct known_function, function);

	return function->start == symbol->start &&
	       same_optional_text(known->spelling, symbol->name);
}

#define HASH_BITS (_Alignof(struct place) - 1)

static const struct place *place_in(uintptr_t slot)
{
	return (const struct place *)(slot & ~HASH_BITS); /* NOLINT(performance-no-int-to-ptr) */
}

static bool is_place_of(const struct place *place, const struct finding *finding)
{
	return place->offset == finding->offset && place->module == finding->module &&
	       place_function(place)->kernel == finding->kernel &&
	       (!place->varies ||
		(finding->located && is_symbol(place_function(place), &finding->location.symbol)));
}

static const struct place *find_place(const struct symbolizer *symbolizer,
				      const struct finding *finding)
{
	const struct place_index *index = symbolizer->place_index;
	u64 hash = hash_pair((uintptr_t)finding->module, finding->offset);
	uintptr_t slot;

	for (u64 at = hash >> 8; index && (slot = index->slots[at & index->mask]); at++)
		if (!((slot ^ hash) & HASH_BITS) && is_place_of(place_in(slot), finding))
			return place_in(slot);
	return NULL;
}

static void index_place(struct place_index *index, const struct place *place)
{
	u64 hash = hash_pair((uintptr_t)place->module, place->offset), at = hash >> 8;

	while (index->slots[at & index->mask])
		at++;
	atomic_store_explicit(&index->slots[at & index->mask],
			      (uintptr_t)place | (hash & HASH_BITS), memory_order_release);
}

static bool list_place(struct symbolizer *symbolizer, const struct place *place)
{
	struct place_index *index = symbolizer->place_index;
	size_t size = index ? index->mask + 1 : 0;

	if (2 * symbolizer->places.count > size) {
		size_t wanted = MAX(4 * size, FEWEST_SLOTS);
		struct place_index *larger = arena_calloc(
			&symbolizer->arena, 1, sizeof *larger + wanted * sizeof *larger->slots);

		if (!larger)
			return false;
		larger->mask = wanted - 1;
		for (size_t i = 0; i < size; i++)
			if (index->slots[i])
				index_place(larger, place_in(index->slots[i]));
		symbolizer->place_index = index = larger;
	}
	index_place(index, place);
	return true;
}

/* A place that is `listed` can be found again by its address. */
static const struct place *add_place(struct symbolizer *symbolizer, const struct finding *finding,
				     bool listed)
{
	const struct location *location = &finding->location;
	size_t most = symbolizer->options.inlines ? MAX(finding->source_count, 1) : 1;
	struct place *place =
		arena_alloc(&symbolizer->arena, sizeof *place + most * sizeof *place->frames);

	if (!place)
		return NULL;
	*place = (struct place){
		.module = finding->module,
		.offset = finding->offset,
		.address = location->address,
		.varies = location->varies,
		.nameless = location->nameless,
	};
	if (!fill_frames(symbolizer, place, finding))
		return NULL;

	const struct place *rival = listed ? find_place(symbolizer, finding) : NULL;
	if (rival)
		return rival;
	place->number = (u32)symbolizer->places.count;
	if (!vec_push(&symbolizer->places, place) || (listed && !list_place(symbolizer, place)))
		return NULL;
	return place;
}

static void investigate(const struct symbolizer_options *options, const struct space *space,
			struct finding *finding, u64 time)
{
	struct location *location = &finding->location;

	if (!finding->module && finding->offset == language_word(0))
		*location = (struct location){.symbol.name = "[native]"};
	else if (options->nameless)
		*location = (struct location){.address = finding->offset};
	else if (finding->module)
		*location = module_locate(finding->module, finding->offset, time);
	else
		*location = module_locate_unmapped(finding->kernel ? space : NULL, finding->offset);
	finding->located = true;
	finding->source[0] = location->source;
	finding->source_count = location->source.file != NULL;

	bool lines = options->detail != DETAIL_FUNCTION;
	if (location->binary && (lines || options->inlines))
		finding->source_count = (lines ? binary_source_at : binary_inlines_at)(
			location->binary, location->address, finding->source, MOST_INLINED);
}

static const struct place *place_at(struct symbolizer *symbolizer, const struct space *space,
				    struct module *module, u64 offset, bool kernel, u64 time)
{
	const struct place *place;
	struct finding finding;

	finding.module = module;
	finding.offset = offset;
	finding.kernel = kernel;
	finding.located = false;
	if ((place = find_place(symbolizer, &finding)))
		return place;
	investigate(&symbolizer->options, space, &finding, time);

	LOCK_SCOPE(&symbolizer->lock);
	if ((place = find_place(symbolizer, &finding)))
		return place; /* another thread was faster */
	return add_place(symbolizer, &finding, true);
}

const struct place *symbolizer_label(struct symbolizer *symbolizer, const char *text)
{
	LOCK_SCOPE(&symbolizer->lock);
	struct finding finding = {0};

	finding.location.symbol.name = intern_text(&symbolizer->files, text);
	return finding.location.symbol.name ? add_place(symbolizer, &finding, false) : NULL;
}

size_t symbolizer_frame_count(struct symbolizer *symbolizer)
{
	LOCK_SCOPE(&symbolizer->lock);
	return symbolizer->frames.count;
}

const struct frame *symbolizer_frame(struct symbolizer *symbolizer, u32 number)
{
	LOCK_SCOPE(&symbolizer->lock);
	return symbolizer->frames.items[number];
}

bool symbolizer_annotate(struct symbolizer *symbolizer, u32 number, const char *note)
{
	LOCK_SCOPE(&symbolizer->lock);
	struct frame *frame = (struct frame *)symbolizer->frames.items[number];

	return (frame->note = arena_strdup(&symbolizer->arena, note));
}

size_t symbolizer_place_count(struct symbolizer *symbolizer)
{
	LOCK_SCOPE(&symbolizer->lock);
	return symbolizer->places.count;
}

const struct place *symbolizer_place(struct symbolizer *symbolizer, u32 number)
{
	LOCK_SCOPE(&symbolizer->lock);
	return symbolizer->places.items[number];
}

void site_cache_deinit(struct site_cache *cache)
{
	free(TAKE(cache->slots));
}

static bool make_room(struct site_cache *cache)
{
	size_t size = cache->slots ? cache->mask + 1 : 0;

	if (8 * cache->count < 5 * size)
		return true;
	if (size == MOST_SITE_SLOTS) {
		memset(cache->slots, 0, size * sizeof *cache->slots);
		cache->count = 0;
		return true;
	}

	size_t wanted = MAX(4 * size, FEWEST_SLOTS);
	AUTO_FREE struct site *old = calloc_resident(wanted * sizeof *old, 2 * sizeof *old);
	if (!old)
		return false;
	SWAP(old, cache->slots);
	cache->mask = wanted - 1;
	cache->shift = (unsigned)__builtin_clzll(cache->mask);
	for (const struct site *site = old; size--; site++)
		if (site->place)
			*site_slot(cache, site->realm | SITE_PLAIN, site->address) = *site;
	return true;
}

static const struct place *find_place_in(struct symbolizer *symbolizer, const struct space *space,
					 u64 address, bool kernel, u64 time)
{
	const struct mapping *mapping = space_find(space, address);
	struct module *module = mapping ? mapping->module : NULL;
	u64 offset = mapping ? address - mapping->start + mapping->offset : address;

	if (!mapping && is_language_word(address)) {
		module = module_of_language_frame(space, language_word_frame(address));
		offset = module ? language_word_frame(address) : address | 1;
	}
	return place_at(symbolizer, space, module, offset, kernel, time);
}

const struct site *site_resolve(struct site_cache *cache, const struct space *space, u64 address,
				bool kernel, u64 time)
{
	const struct place *place = find_place_in(cache->symbolizer, space, address, kernel, time);
	uintptr_t realm = site_realm(space, kernel);

	if (!place || !make_room(cache))
		return NULL;

	struct site *site = place->varies ? &cache->passing : site_slot(cache, realm, address);
	if (place->nameless)
		realm ^= SITE_NAMED;
	if (place->frame_count > 1 || address + TOP_ADDRESSES <= TOP_ADDRESSES)
		realm ^= SITE_SINGLE;
	cache->count += !place->varies;
	*site = (struct site){address, realm, place, place->frames[0]->number, place->number};
	return site;
}
