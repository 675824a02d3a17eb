/*
 * Linkers disagree on the order, size and header of their stubs, so counting entries gives wrong
 * names. Instead each stub is decoded for the slot that it jumps through, and the relocation of
 * that slot names it.
 */
#include "object/elf/plt.h"

#include <endian.h>

#include "base/table.h"

struct plt_reader {
	const struct elf_file *file;
	const struct symbol_table *symbols;
	struct u64_map targets; /* from a slot's address to a function's name */
	VEC(u64) lazy_slots;	/* by the number that a stub pushes for the dynamic linker */
};

struct stub {
	u64 slot, size;
};

static bool holds_stubs(const struct elf_section *section)
{
	return starts_with(section->name, ".plt") || same_text(section->name, ".iplt");
}

struct plt_bounds plt_bounds_of(const struct elf_file *file)
{
	struct plt_bounds bounds = {UINT64_MAX, 0};

	vec_for_each (section, &file->sections) {
		if (holds_stubs(section)) {
			bounds.first = MIN(bounds.first, section->address);
			bounds.last = MAX(bounds.last, section->address + section->size - 1);
		}
	}
	return bounds;
}

bool plt_covers(const struct elf_file *file, struct plt_bounds bounds, u64 address)
{
	if (address < bounds.first || address > bounds.last)
		return false;
	vec_for_each (section, &file->sections)
		if (address - section->address < section->size && holds_stubs(section))
			return true;
	return false;
}

static const char *target_of(const struct plt_reader *reader, const struct elf_symbols *imports,
			     const struct elf_relocation *relocation)
{
	u32 indirect =
		reader->file->machine == EM_X86_64 ? R_X86_64_IRELATIVE : R_AARCH64_IRELATIVE;
	struct symbol resolver;

	if (relocation->type == indirect &&
	    symbol_table_at(reader->symbols, relocation->addend, &resolver))
		return resolver.name;
	return elf_symbol(imports, relocation->symbol).name;
}

/* These name no function. They come first, and in a large library they are nearly all. */
static u64 count_relative_relocations(const struct elf_file *file)
{
	struct cursor entries = elf_read_section(file, ".dynamic");

	while (cursor_left(&entries)) {
		u64 tag = cursor_u64(&entries), value = cursor_u64(&entries);

		if (tag == DT_RELACOUNT)
			return value;
	}
	return 0;
}

static struct error *read_relocations(struct plt_reader *reader, struct elf_section *section)
{
	const struct elf_file *file = reader->file;
	struct elf_symbols imports = elf_symbols_in(file, elf_section_named(file, ".dynsym"));
	struct cursor entries = elf_cursor(file, section->stored);
	bool lazy = same_text(section->name, ".rela.plt");

	if (same_text(section->name, ".rela.dyn"))
		cursor_take_array(&entries, count_relative_relocations(file), sizeof(Elf64_Rela));
	for (struct elf_relocation relocation; elf_next_relocation(&entries, &relocation);) {
		const char *target = target_of(reader, &imports, &relocation);
		if (lazy)
			TRY_ALLOC(vec_push(&reader->lazy_slots, relocation.address));
		if (!target[0])
			continue;
		struct map_entry *entry = u64_map_put(&reader->targets, relocation.address);
		TRY_ALLOC(entry);
		entry->pointer = (void *)target;
	}
	return NULL;
}

static bool skip_bytes(struct cursor *code, const char *expected)
{
	size_t size = strlen(expected);

	return cursor_left(code) >= size && memcmp(code->at, expected, size) == 0 &&
	       cursor_take(code, size);
}

/* Stubs are 8 or 16 bytes. `code` covers a section that is loaded at `base`. */
static struct stub decode_x86_64(const struct plt_reader *reader, struct cursor code, u64 base)
{
	bool guarded = skip_bytes(&code, "\xf3\x0f\x1e\xfa"); /* endbr64 */

	if (guarded && skip_bytes(&code, "\x68")) { /* push $number */
		u32 number = cursor_u32(&code);
		bool known = number < reader->lazy_slots.count;
		return (struct stub){known ? reader->lazy_slots.items[number] : 0, 16};
	}
	if (skip_bytes(&code, "\x41\xbb")) /* mov $number, %r11d */
		cursor_u32(&code);
	skip_bytes(&code, "\xf2");	    /* bnd */
	if (!skip_bytes(&code, "\xff\x25")) /* jmp *distance(%rip) */
		return (struct stub){0, 8};
	i32 distance = (i32)cursor_u32(&code);
	u64 slot = base + cursor_offset(&code) + (u64)distance;
	bool lazy = skip_bytes(&code, "\x68");
	return (struct stub){slot, guarded || lazy ? 16 : 8};
}

/* [bti c;] adrp x16, page; ldr x17, [x16, offset]; add x16, ...; [autia1716;] br x17 */
static struct stub decode_aarch64(struct cursor code, u64 base)
{
	const u32 bti_c = 0xd503245f, br_x17 = 0xd61f0220;
	size_t start = cursor_offset(&code);

	code.swap = BYTE_ORDER == BIG_ENDIAN;
	u32 adrp = cursor_u32(&code);
	if (adrp == bti_c)
		adrp = cursor_u32(&code);
	u64 page = (base + cursor_offset(&code) - 4) & ~UINT64_C(0xfff);
	u32 ldr = cursor_u32(&code);
	if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
		return (struct stub){0, 4};

	u32 pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);
	u64 slot = page + (u64)((i64)(i32)(pages << 11) * 2) + (ldr >> 10 & 0xfff) * 8;
	for (unsigned i = 0; i < 3; i++)
		if (cursor_u32(&code) == br_x17)
			return (struct stub){slot, cursor_offset(&code) - start};
	return (struct stub){0, 4};
}

static struct error *read_stubs(const struct plt_reader *reader, const struct elf_section *section,
				struct symbol_table *stubs)
{
	struct cursor code = elf_cursor(reader->file, section->stored);
	AUTO(buffer_deinit) struct buffer name = {0};

	while (cursor_left(&code)) {
		struct stub stub = reader->file->machine == EM_X86_64
					   ? decode_x86_64(reader, code, section->address)
					   : decode_aarch64(code, section->address);
		const struct map_entry *target = u64_map_find(&reader->targets, stub.slot);
		if (stub.slot && target) {
			const char *function = target->pointer;

			name.size = 0;
			buffer_add(&name, function, strcspn(function, "@"));
			buffer_add_text(&name, "@plt");
			TRY(symbol_table_add(stubs, buffer_text(&name),
					     section->address + cursor_offset(&code), stub.size));
		}
		cursor_take(&code, stub.size);
	}
	return buffer_check(&name);
}

static void plt_reader_deinit(struct plt_reader *reader)
{
	u64_map_deinit(&reader->targets);
	vec_deinit(&reader->lazy_slots);
}

struct error *plt_read(const struct elf_file *file, const struct symbol_table *symbols,
		       struct symbol_table *stubs)
{
	AUTO(plt_reader_deinit) struct plt_reader reader = {file, symbols};

	if (!file->wide || (file->machine != EM_X86_64 && file->machine != EM_AARCH64))
		return NULL;
	vec_for_each (section, &file->sections)
		if (section->type == SHT_RELA && section->flags & SHF_ALLOC)
			TRY(read_relocations(&reader, section));
	vec_for_each (section, &file->sections)
		if (holds_stubs(section))
			TRY(read_stubs(&reader, section, stubs));
	return symbol_table_finish(stubs);
}
