#include "analyze/studies/annotation.h"

#include <elf.h>
#include <inttypes.h>

#include "analyze/studies/sources.h"
#include "base/file.h"
#include "object/binary.h"
#include "object/names/demangle.h"

#define MOST_INLINED 256
#define TAB_WIDTH 4
#define BYTES_WIDTH 24
#define HOT_SHARE 0.05 /* of the function's cost */

/* The cost of one address or one source line. */
struct charge {
	struct cost cost;
	const struct entry *last; /* a stack counts once, however often it recurses */
	/* Of an address: its line, and if that is inlined, the function's own line that calls it.
	 */
	struct charge *line, *calling_line;
};

struct annotator {
	struct annotation *annotation;
	struct annotation_style style;
	struct binary *binary;
	struct u64_map addresses, lines; /* to their costs; the second by file and line */
	struct sources sources;
	const struct charge *line, *own_line; /* of the last instruction */
	struct buffer text;
};

static void annotator_deinit(struct annotator *annotator)
{
	u64_map_deinit(&annotator->addresses);
	u64_map_deinit(&annotator->lines);
	sources_deinit(&annotator->sources);
	buffer_deinit(&annotator->text);
}

void annotation_deinit(struct annotation *annotation)
{
	vec_deinit(&annotation->lines);
	vec_deinit(&annotation->newer_sources);
	arena_deinit(&annotation->arena);
}

static bool same_function(const struct profile_function *a, const struct profile_function *b)
{
	return a->start == b->start && a->inlined == b->inlined && same_text(a->name, b->name) &&
	       (a->module && b->module ? same_text(a->module->path, b->module->path)
				       : a->module == b->module);
}

/* The profile's function in whose code most of `wanted` ran. Without any, it stays as it is. */
static struct error *find_holder(const struct profile *profile,
				 const struct profile_function **wanted)
{
	AUTO(u64_map_deinit) struct u64_map holders = {0};
	AUTO_VEC VEC(bool) is_wanted = {0};
	u64 most = 0;

	vec_for_each (frame, &profile->frames)
		TRY_ALLOC(vec_push(&is_wanted, same_function(frame->function, *wanted)));
	vec_for_each (entry, &profile->entries) {
		u32 end = entry->depth;

		/* NOLINTNEXTLINE(*NullDereference): an entry has frames */
		while (end && !is_wanted.items[entry->stack[end - 1]])
			end--;
		if (!end)
			continue;

		const struct profile_function *holder =
			entry_function(profile, entry, entry_holder_of(profile, entry, end - 1));
		struct map_entry *sum = u64_map_put(&holders, (uintptr_t)holder);
		TRY_ALLOC(sum);
		sum->value += profile_weight(profile, entry);
	}
	vec_for_each (frame, &profile->frames) {
		const struct map_entry *sum = u64_map_find(&holders, (uintptr_t)frame->function);

		if (sum && sum->value > most) {
			*wanted = frame->function;
			most = sum->value;
		}
	}
	return NULL;
}

/* Ends the line that `text` holds. */
static struct error *add_line(struct annotator *annotator, struct annotated_line line)
{
	struct annotation *annotation = annotator->annotation;

	line.text = arena_strdup(&annotation->arena, buffer_text(&annotator->text));
	TRY_ALLOC(!annotator->text.failed && line.text && vec_push(&annotation->lines, line));
	annotator->text.size = 0;
	return NULL;
}

/* NULL without memory. */
static const char *move_path(struct annotator *annotator, const char *path)
{
	for (unsigned i = 0; i < annotator->style.stripped_folders && strchr(path + 1, '/'); i++)
		path = strchr(path + 1, '/');
	return arena_printf(&annotator->annotation->arena, "%s/%s", annotator->style.source_folder,
			    path + (*path == '/'));
}

static struct error *find_source(struct annotator *annotator, const char *path, u32 *file)
{
	struct annotation *annotation = annotator->annotation;
	size_t known = annotator->sources.files.count;

	if (annotator->style.source_folder && *path)
		TRY_ALLOC(path = move_path(annotator, path));
	*file = sources_find(&annotator->sources, path);
	TRY_ALLOC(*file != NOT_INTERNED);
	/* A system header is no part of the build, and is often newer than it for no reason. */
	if (*file >= known && !starts_with(path, "/usr/") &&
	    !source_carried(annotator->sources.profile, path) &&
	    source_is_newer(path, annotation->function->module))
		TRY_ALLOC(vec_push(&annotation->newer_sources, path));
	return NULL;
}

static void add_expanding_tabs(struct buffer *out, const char *text)
{
	for (size_t start = out->size; *text; text++) {
		if (*text == '\t')
			buffer_fill(out, ' ', TAB_WIDTH - (out->size - start) % TAB_WIDTH);
		else
			buffer_add_char(out, *text);
	}
}

/* Finds it or adds it. NULL without memory. */
static struct charge *charge_in(struct annotator *annotator, struct u64_map *charges, u64 key)
{
	struct map_entry *entry = u64_map_put(charges, key);

	if (entry && !entry->pointer)
		entry->pointer =
			arena_calloc(&annotator->annotation->arena, 1, sizeof(struct charge));
	return entry ? entry->pointer : NULL;
}

/* The source of one address. */
struct source_place {
	struct source_frame frame;
	u32 file;
	struct charge *charge; /* NULL where there is none */
};

/* `calling` is set only in inlined code. */
static struct error *find_lines(struct annotator *annotator, u64 address, struct source_place *line,
				struct source_place *calling)
{
	struct source_frame frames[MOST_INLINED];
	size_t count = annotator->style.no_source
			       ? 0
			       : binary_source_at(annotator->binary, address, frames, MOST_INLINED);
	struct source_place *places[] = {line, calling};

	line->charge = calling->charge = NULL;
	for (size_t i = 0; i < MIN(count, ARRAY_SIZE(places)); i++) {
		struct source_place *place = places[i];

		place->frame = frames[i ? count - 1 : 0];
		if (!place->frame.file)
			continue;
		TRY(find_source(annotator, place->frame.file, &place->file));
		TRY_ALLOC(place->charge = charge_in(annotator, &annotator->lines,
						    (u64)place->file << 32 | place->frame.line));
	}
	return NULL;
}

/* `charge` may be NULL. */
static void add_cost(struct charge *charge, const struct entry *entry, struct cost cost)
{
	if (!charge || charge->last == entry)
		return;
	charge->last = entry;
	charge->cost.own += cost.own;
	charge->cost.calls += cost.calls;
}

static struct error *charge_address(struct annotator *annotator, u64 address,
				    const struct entry *entry, struct cost cost)
{
	struct charge *charge = charge_in(annotator, &annotator->addresses, address);
	struct source_place line, calling;

	TRY_ALLOC(charge);
	if (!charge->last) {
		TRY(find_lines(annotator, address, &line, &calling));
		charge->line = line.charge;
		charge->calling_line = calling.charge;
	}
	add_cost(charge, entry, cost);
	add_cost(charge->line, entry, cost);
	add_cost(charge->calling_line, entry, (struct cost){.calls = cost_total(cost)});
	return NULL;
}

static bool follows_system_call(struct binary *binary, u64 address)
{
	bool arm = binary_machine(binary) == EM_AARCH64;
	const char *call = arm ? "\x01\x00\x00\xd4" : "\x0f\x05";
	size_t size = arm ? 4 : 2;
	struct bytes code = binary_bytes_at(binary, address - size);

	return code.size >= size && memcmp(code.data, call, size) == 0;
}

/*
 * A program's callers have an address inside their call. The kernel's have the one after it, and so
 * has a program that is in a system call.
 */
static u64 address_at(const struct annotator *annotator, const struct profile *profile,
		      const struct entry *entry, u32 level)
{
	const struct profile_frame *frame = &profile->frames.items[entry->stack[level]];
	u32 callee = level + 1;

	while (callee < entry->depth && entry_function(profile, entry, callee)->inlined)
		callee++;
	if (callee < entry->depth ? entry_function(profile, entry, callee)->kind != FRAME_KERNEL
				  : entry->activity == ACTIVITY_RUNNING)
		return frame->address;
	return frame->address - (frame->function->kind == FRAME_KERNEL ||
				 follows_system_call(annotator->binary, frame->address));
}

/* From the inside out, so that a function which recurses has its own cost as such. */
static struct error *gather_costs(struct annotator *annotator, const struct profile *profile)
{
	struct annotation *annotation = annotator->annotation;
	struct charge whole = {0};
	u64 all = 0;

	vec_for_each (entry, &profile->entries) {
		u64 weight = profile_weight(profile, entry);
		u32 own = entry_holder_of(profile, entry, entry_own_level(profile, entry));

		if (weight && annotator->style.by_samples)
			weight = entry->values[VALUE_SAMPLES];
		all += weight;
		for (u32 level = weight ? entry->depth : 0; level--;) {
			struct cost cost = level == own ? (struct cost){weight}
							: (struct cost){.calls = weight};

			if (entry_function(profile, entry, level) != annotation->function)
				continue;
			add_cost(&whole, entry, cost);
			annotation->skids |= cost.own && entry->activity == ACTIVITY_RUNNING &&
					     profile->events.items[entry->event].skids;
			if (annotator->binary)
				TRY(charge_address(annotator,
						   address_at(annotator, profile, entry, level),
						   entry, cost));
		}
	}
	annotation->cost = whole.cost;
	annotation->whole = annotator->style.of_profile ? all : cost_total(whole.cost);
	annotation->own_whole = annotator->style.of_profile ? all : whole.cost.own;
	return NULL;
}

static struct error *add_source_line(struct annotator *annotator, const struct source_place *place,
				     bool inlined)
{
	const struct source_frame *frame = &place->frame;
	const char *text = sources_line(&annotator->sources, place->file, frame->line);

	buffer_printf(&annotator->text, "%s:%u",
		      annotator->style.full_paths ? frame->file : path_base(frame->file),
		      frame->line);

	struct annotated_line line = {
		.is_source = true,
		.place_length = (u32)annotator->text.size,
		.address = (u64)place->file << 32 | frame->line,
		.cost = place->charge->cost,
	};
	if (inlined && frame->function) {
		buffer_add_text(&annotator->text, " in ");
		demangle(&annotator->text, frame->function);
	}
	if (text) {
		buffer_add_text(&annotator->text, ":  ");
		add_expanding_tabs(&annotator->text, text + strspn(text, " \t"));
	}
	return add_line(annotator, line);
}

/* Starts the source lines that are new at the instruction. */
static struct error *add_source(struct annotator *annotator, u64 address)
{
	struct source_place line, calling;

	TRY(find_lines(annotator, address, &line, &calling));
	if (!line.charge)
		return NULL;
	if (calling.charge && calling.charge != annotator->own_line)
		TRY(add_source_line(annotator, &calling, false));
	if (line.charge != annotator->line ||
	    (calling.charge && calling.charge != annotator->own_line))
		TRY(add_source_line(annotator, &line, calling.charge));
	annotator->line = line.charge;
	annotator->own_line = calling.charge ?: line.charge;
	return NULL;
}

static struct error *add_instruction(struct annotator *annotator,
				     const struct instruction *instruction, const u8 *bytes,
				     struct cost cost)
{
	struct buffer *text = &annotator->text;
	struct symbol symbol;

	if (annotator->style.with_bytes) {
		for (u32 i = 0; i < instruction->size; i++)
			buffer_printf(text, "%02x ", bytes[i]);
		buffer_fill(text, ' ', BYTES_WIDTH - MIN(text->size, BYTES_WIDTH));
	}
	if (*instruction->operands)
		buffer_printf(text, "%-7s %s", instruction->mnemonic, instruction->operands);
	else
		buffer_add_text(text, instruction->mnemonic);
	if (instruction->target &&
	    binary_symbol_at(annotator->binary, instruction->target, &symbol)) {
		buffer_add_text(text, " <");
		demangle(text, symbol.name);
		if (instruction->target != symbol.start)
			buffer_printf(text, "+%#" PRIx64, instruction->target - symbol.start);
		buffer_add_char(text, '>');
	}
	return add_line(annotator,
			(struct annotated_line){.address = instruction->address, .cost = cost});
}

static struct cost cost_of(const struct annotator *annotator, const struct instruction *instruction)
{
	struct cost sum = {0};

	for (u32 i = 0; i < instruction->size; i++) {
		const struct map_entry *entry =
			u64_map_find(&annotator->addresses, instruction->address + i);
		const struct charge *charge = entry ? entry->pointer : &(struct charge){0};

		sum.own += charge->cost.own;
		sum.calls += charge->cost.calls;
	}
	return sum;
}

static bool falls_through(const char *mnemonic)
{
	return !starts_with(mnemonic, "ret") && !starts_with(mnemonic, "jmp") &&
	       !starts_with(mnemonic, "nop") && !same_text(mnemonic, "b") &&
	       !same_text(mnemonic, "br");
}

static struct error *explain_missing_source(struct annotator *annotator)
{
	struct annotation *annotation = annotator->annotation;
	const struct interned *paths = annotator->sources.paths.entries.items;

	if (!paths)
		annotation->missing_source = "its binary has no line numbers; build it with -g";
	else if (!annotator->sources.files.items->lines.count)
		TRY_ALLOC(annotation->missing_source =
				  arena_printf(&annotation->arena,
					       "cannot read %s; 'perch archive --source' brings it "
					       "along from where it is",
					       paths->text));
	return NULL;
}

static struct error *add_lines(struct annotator *annotator)
{
	struct annotation *annotation = annotator->annotation;
	const struct profile_function *function = annotation->function;
	struct bytes code = binary_bytes_at(annotator->binary, function->start);
	AUTO_DESTROY(disassembler) struct disassembler *disassembler = NULL;
	size_t before = 0; /* the line of the instruction that leads to this one, plus one */

	code.size = MIN(code.size, function->size);
	if (!code.size)
		return error_new("%s does not hold its code, or does not say where that ends",
				 function->module->path);
	TRY(disassembler_create(binary_machine(annotator->binary), annotator->style.syntax,
				&disassembler));
	for (size_t at = 0; at < code.size;) {
		struct instruction instruction =
			disassemble(disassembler, (struct bytes){code.data + at, code.size - at},
				    function->start + at);
		struct cost cost = cost_of(annotator, &instruction);

		if (before && annotation->skids &&
		    (double)cost.own >= HOT_SHARE * (double)cost_total(annotation->cost))
			annotation->lines.items[before - 1].suspected = true;
		TRY(add_source(annotator, instruction.address));
		TRY(add_instruction(annotator, &instruction, code.data + at, cost));
		before = falls_through(instruction.mnemonic) ? annotation->lines.count : 0;
		at += instruction.size;
	}
	return annotator->style.no_source ? NULL : explain_missing_source(annotator);
}

static struct error *explain_absence(const struct annotation *annotation)
{
	const struct profile_function *function = annotation->function;

	if (function->inlined)
		return error_hint(error_new("it was inlined"), "annotate its caller");
	if (!cost_total(annotation->cost))
		return error_new("no sample fell in the function, or in what it calls");
	if (function->kind == FRAME_KERNEL)
		return error_hint(error_new("the kernel's code is not at hand"), "give --vmlinux");
	if (function->kind == FRAME_JIT || function->kind == FRAME_LANGUAGE)
		return error_new("it is generated code, which no binary holds");
	return error_hint(error_new("the binary that ran is not at hand"),
			  "'perch report --quality' says why");
}

struct error *annotation_build(const struct profile *profile,
			       const struct profile_function *function,
			       struct binary_source binaries, struct annotation_style style,
			       struct annotation *annotation)
{
	AUTO(annotator_deinit)
	struct annotator annotator = {annotation, style, .sources.profile = profile};

	TRY(find_holder(profile, &function));
	annotation->function = function;
	if (!function->inlined)
		annotator.binary = binaries.find(binaries.context, function);
	TRY(gather_costs(&annotator, profile));
	return error_wrap(annotator.binary && cost_total(annotation->cost)
				  ? add_lines(&annotator)
				  : explain_absence(annotation),
			  "cannot annotate %s", function->name);
}
