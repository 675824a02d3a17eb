#include "object/elf/elf.h"

#include <endian.h>
#include <errno.h>
#include <gelf.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/prefetch.h"
#include "object/elf/expand.h"
#include "object/elf/sectionless.h"

/* An image that can be mapped starts at a multiple of the first. Its code comes within the second.
 */
#define SMALLEST_PAGE (4 * KIB)
#define FURTHEST_CODE (128 * MIB)
/* A map starts with the page that holds the start of a segment. */
#define LARGEST_PAGE (64 * KIB)

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

/* The part of a span that the file really holds. */
static struct bytes span(const struct elf_file *file, u64 offset, u64 size)
{
	if (offset >= file->image.size)
		return (struct bytes){0};
	return (struct bytes){file->image.data + offset, MIN(size, file->image.size - offset)};
}

static struct error *read_segments(struct elf_file *file, Elf *elf)
{
	size_t count = 0;
	GElf_Phdr header;

	elf_getphdrnum(elf, &count);
	for (size_t i = 0; i < count && gelf_getphdr(elf, (int)i, &header); i++) {
		struct elf_segment segment = {
			.type = header.p_type,
			.flags = header.p_flags,
			.address = header.p_vaddr,
			.offset = header.p_offset,
			.alignment = header.p_align,
			.bytes = span(file, header.p_offset, header.p_filesz),
		};
		TRY_ALLOC(vec_push(&file->segments, segment));
	}
	return NULL;
}

static struct error *read_sections(struct elf_file *file, Elf *elf)
{
	size_t count, names_index;
	GElf_Shdr header;

	if (elf_getshdrnum(elf, &count) != 0 || elf_getshdrstrndx(elf, &names_index) != 0 ||
	    !gelf_getshdr(elf_getscn(elf, names_index), &header))
		return NULL;
	struct bytes names = span(file, header.sh_offset, header.sh_size);

	for (size_t i = 0; i < count && gelf_getshdr(elf_getscn(elf, i), &header); i++) {
		struct elf_section section = {
			.name = string_at(names, header.sh_name) ?: "",
			.type = header.sh_type,
			.link = header.sh_link,
			.flags = header.sh_flags,
			.address = header.sh_addr,
			.size = header.sh_size,
		};
		if (header.sh_type != SHT_NOBITS)
			section.stored = span(file, header.sh_offset, header.sh_size);
		TRY_ALLOC(vec_push(&file->sections, section));
	}
	return NULL;
}

struct bytes build_id_in_notes(struct cursor notes, u64 alignment)
{
	alignment = alignment == 8 ? 8 : 4;
	while (cursor_left(&notes)) {
		u32 name_size = cursor_u32(&notes), size = cursor_u32(&notes);
		u32 type = cursor_u32(&notes);
		const u8 *name = cursor_take(&notes, name_size);

		cursor_seek(&notes, align_up(cursor_offset(&notes), alignment));
		const u8 *contents = cursor_take(&notes, size);
		if (!notes.failed && type == NT_GNU_BUILD_ID && name_size == 4 &&
		    memcmp(name, "GNU", 4) == 0)
			return (struct bytes){contents, size};
		cursor_seek(&notes, align_up(cursor_offset(&notes), alignment));
	}
	return (struct bytes){0};
}

static struct bytes find_build_id(const struct elf_file *file)
{
	struct bytes id = build_id_in_notes(elf_read_section(file, ".note.gnu.build-id"), 4);

	vec_for_each (segment, &file->segments)
		if (!id.size && segment->type == PT_NOTE)
			id = build_id_in_notes(elf_cursor(file, segment->bytes),
					       segment->alignment);
	return id;
}

static void choose_libelf_version(void)
{
	elf_version(EV_CURRENT);
}

static void end_elf(Elf **elf)
{
	elf_end(*elf);
}

/* A libelf handle is for one thread, so all that is needed of the headers is copied out. */
static struct error *read_headers(struct elf_file *file)
{
	static pthread_once_t version_chosen = PTHREAD_ONCE_INIT;
	GElf_Ehdr header;

	if (file->image.size < SELFMAG || memcmp(file->image.data, ELFMAG, SELFMAG) != 0)
		return error_new("%s is not an ELF file", file->path);
	pthread_once(&version_chosen, choose_libelf_version);
	errno = 0;
	AUTO(end_elf) Elf *elf = elf_memory((char *)file->image.data, file->image.size);
	TRY_ALLOC(elf || errno != ENOMEM);
	if (!elf || !gelf_getehdr(elf, &header))
		return error_new("%s has a damaged ELF header", file->path);

	file->wide = header.e_ident[EI_CLASS] == ELFCLASS64;
	file->swap = (header.e_ident[EI_DATA] == ELFDATA2MSB) != (BYTE_ORDER == BIG_ENDIAN);
	file->machine = header.e_machine;
	file->entry_point = header.e_entry;
	TRY(read_segments(file, elf));
	TRY(read_sections(file, elf));
	file->sectionless = !file->sections.count;
	file->cut_short = header.e_shoff && file->sectionless;
	if (file->sectionless)
		TRY(sectionless_restore(file));
	file->whole_build_id = find_build_id(file);
	file->build_id = build_id_from(file->whole_build_id.data, file->whole_build_id.size);
	return NULL;
}

struct error *elf_file_over(struct bytes image, const char *path, const struct notes *notes,
			    struct elf_file **result)
{
	AUTO_DESTROY(elf_file) struct elf_file *file = calloc(1, sizeof *file);

	TRY_ALLOC(file);
	*file = (struct elf_file){.path = strdup(path), .image = image, .notes = notes};
	TRY_ALLOC(file->path);
	TRY(read_headers(file));
	*result = TAKE(file);
	return NULL;
}

struct error *elf_file_take(struct bytes mapping, const char *path, const struct notes *notes,
			    struct elf_file **file)
{
	struct elf_file *opened = NULL;
	struct error *error = elf_file_over(mapping, path, notes, &opened);

	if (!opened) {
		unmap_bytes(&mapping);
		return error_certain(error);
	}
	opened->owns_image = true;
	*file = opened;
	return NULL;
}

static struct error *map_from(int fd, u64 offset, const char *path, const struct notes *notes,
			      struct elf_file **file)
{
	struct stat status;

	if (fstat(fd, &status) != 0)
		return error_errno(errno, "cannot read %s", path);
	if ((u64)status.st_size <= offset)
		return error_new("%s is empty", path);
	size_t size = (size_t)((u64)status.st_size - offset);
	void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, (off_t)offset);
	if (data == MAP_FAILED)
		return error_errno(errno, "cannot map %s", path);
	TRY(elf_file_take((struct bytes){data, size}, path, notes, file));
	(*file)->offset = offset;
	(*file)->version = file_version_of(&status);
	return NULL;
}

struct error *elf_file_map(int fd, const char *path, const struct notes *notes,
			   struct elf_file **file)
{
	return map_from(fd, 0, path, notes, file);
}

static bool starts_image(int fd, u64 offset)
{
	char magic[SELFMAG];

	return pread(fd, magic, SELFMAG, (off_t)offset) == SELFMAG &&
	       memcmp(magic, ELFMAG, SELFMAG) == 0;
}

static u64 end_of(const struct elf_file *file, struct bytes part)
{
	return part.size ? (u64)(part.data - file->image.data) + part.size : 0;
}

/* Gives back what follows an image inside a larger file. */
static void trim_image(struct elf_file *file)
{
	struct cursor header = elf_cursor(file, file->image);
	size_t entry_size = file->wide ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
	u64 page = (u64)getpagesize();

	cursor_seek(&header,
		    file->wide ? offsetof(Elf64_Ehdr, e_shoff) : offsetof(Elf32_Ehdr, e_shoff));
	u64 size = end_of(file,
			  span(file, elf_word(file, &header), file->sections.count * entry_size));
	vec_for_each (segment, &file->segments)
		size = MAX(size, end_of(file, segment->bytes));
	vec_for_each (section, &file->sections)
		size = MAX(size, end_of(file, section->stored));
	if (align_up(size, page) < file->image.size)
		munmap((void *)(file->image.data + align_up(size, page)),
		       file->image.size - align_up(size, page));
	file->image.size = size;
}

/* The image that starts at `start`, if there is one and it has code at `offset`. */
static struct elf_file *inner_image(int fd, u64 start, u64 offset, const char *path,
				    const struct notes *notes)
{
	AUTO_DESTROY(elf_file) struct elf_file *inner = NULL;

	if (starts_image(fd, start))
		error_destroy(map_from(fd, start, path, notes, &inner));
	if (!inner || !elf_file_is_mapped_at(inner, offset))
		return NULL;
	trim_image(inner);
	return TAKE(inner);
}

struct error *elf_file_map_around(int fd, u64 offset, const char *path, const struct notes *notes,
				  struct elf_file **result)
{
	AUTO_DESTROY(elf_file) struct elf_file *whole = NULL;
	struct error *error = elf_file_map(fd, path, notes, &whole);
	bool at_home = whole && (elf_file_is_mapped_at(whole, offset) || !elf_file_has_code(whole));

	for (u64 start = offset - offset % SMALLEST_PAGE;
	     !at_home && start && offset - start < FURTHEST_CODE; start -= SMALLEST_PAGE) {
		if ((*result = inner_image(fd, start, offset, path, notes))) {
			error_destroy(error);
			return NULL;
		}
	}
	*result = TAKE(whole);
	return error;
}

bool elf_file_is_mapped_at(const struct elf_file *file, u64 offset)
{
	vec_for_each (segment, &file->segments) {
		u64 start = file->offset + segment->offset;

		if (segment->type == PT_LOAD && segment->bytes.size && offset >= file->offset &&
		    offset + LARGEST_PAGE > start && offset < start + segment->bytes.size)
			return true;
	}
	return false;
}

void elf_file_destroy(struct elf_file *file)
{
	if (!file)
		return;
	vec_for_each (section, &file->sections)
		if (!section->supplied)
			unmap_bytes(&section->expanded);
	if (file->owns_image)
		unmap_bytes(&file->image);
	vec_deinit(&file->sections);
	vec_deinit(&file->segments);
	free(file->path);
	free(file);
}

/* Go's own note ends with a hash of the binary, which saves reading all of what is often large. */
static struct build_id compute_id(const struct elf_file *file)
{
	const struct elf_section *go = elf_section_named(file, ".note.go.buildid");

	if (file->build_id.size)
		return file->build_id;
	return content_id(go && go->stored.size == GO_NOTE_SIZE ? go->stored : file->image);
}

const struct build_id *elf_file_id(const struct elf_file *file)
{
	struct elf_file *memo = (struct elf_file *)file;

	if (once_begin(&memo->identified)) {
		memo->id = compute_id(file);
		once_end(&memo->identified);
	}
	return &file->id;
}

void elf_file_supply_id(struct elf_file *file, struct build_id id)
{
	file->id = id;
	file->identified.done = true;
}

bool elf_file_has_code(const struct elf_file *file)
{
	vec_for_each (section, &file->sections)
		if (section->flags & SHF_EXECINSTR && section->type == SHT_NOBITS)
			return false;
	return file->segments.count > 0;
}

static bool has_old_compression(const struct elf_section *section)
{
	return starts_with(section->name, ".zdebug_");
}

struct elf_section *elf_section_named(const struct elf_file *file, const char *name)
{
	if (!file)
		return NULL;
	vec_for_each (section, &file->sections) {
		if (section->stored.size &&
		    (same_text(section->name, name) ||
		     (has_old_compression(section) && same_text(section->name + 2, name + 1))))
			return section;
	}
	return NULL;
}

struct compressed_section {
	u32 method;
	u64 size; /* once expanded */
	struct bytes packed;
};

static struct compressed_section read_compression(const struct elf_file *file,
						  const struct elf_section *section)
{
	struct cursor header = elf_cursor(file, section->stored);
	struct compressed_section compressed = {ELFCOMPRESS_ZLIB};

	if (section->flags & SHF_COMPRESSED) {
		compressed.method = cursor_u32(&header);
		cursor_take(&header, file->wide ? 4 : 0);
		compressed.size = elf_word(file, &header);
		elf_word(file, &header); /* the alignment */
	} else {
		cursor_take(&header, strlen("ZLIB"));
		header.swap = BYTE_ORDER != BIG_ENDIAN;
		compressed.size = cursor_u64(&header);
	}
	compressed.packed = (struct bytes){header.at, cursor_left(&header)};
	return compressed;
}

static struct error *expand_section(const struct elf_file *file, struct elf_section *section)
{
	struct compressed_section compressed = read_compression(file, section);

	if (compressed.method != ELFCOMPRESS_ZLIB && compressed.method != ELFCOMPRESS_ZSTD)
		return error_new("compression method %u is unknown", compressed.method);
	return expand(compressed.method == ELFCOMPRESS_ZLIB ? COMPRESSION_ZLIB : COMPRESSION_ZSTD,
		      compressed.packed, compressed.size, &section->expanded);
}

u64 elf_section_size(const struct elf_file *file, const struct elf_section *section)
{
	return elf_section_is_compressed(section) ? read_compression(file, section).size
						  : section->stored.size;
}

bool elf_section_is_compressed(const struct elf_section *section)
{
	return section->flags & SHF_COMPRESSED || has_old_compression(section);
}

void elf_section_supply(struct elf_section *section, struct bytes expanded)
{
	if (once_begin(&section->expanding)) {
		section->expanded = expanded;
		section->supplied = true;
		once_end(&section->expanding);
	}
}

void elf_file_complain(const struct elf_file *file, struct error *error)
{
	if (error)
		((struct elf_file *)file)->troubled = true;
	note_error(file->notes, error);
}

struct bytes elf_section_bytes(const struct elf_file *file, struct elf_section *section)
{
	if (!section)
		return (struct bytes){0};
	if (!elf_section_is_compressed(section))
		return section->stored;
	if (once_begin(&section->expanding)) {
		elf_file_complain(file,
				  error_wrap(expand_section(file, section), "cannot read %s of %s",
					     section->name, file->path));
		once_end(&section->expanding);
	}
	return section->expanded;
}

struct cursor elf_read_section(const struct elf_file *file, const char *name)
{
	return elf_cursor(file, elf_section_bytes(file, elf_section_named(file, name)));
}

struct bytes elf_bytes_at(const struct elf_file *file, u64 address)
{
	vec_for_each (segment, &file->segments) {
		u64 skipped = address - segment->address;
		if (segment->type == PT_LOAD && skipped < segment->bytes.size)
			return (struct bytes){segment->bytes.data + skipped,
					      segment->bytes.size - skipped};
	}
	return (struct bytes){0};
}

static size_t symbol_entry_size(const struct elf_file *file)
{
	return file->wide ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

struct elf_symbols elf_symbols_in(const struct elf_file *file, struct elf_section *section)
{
	struct elf_symbols table = {.file = file};

	if (section && section->link < file->sections.count) {
		table.entries = elf_section_bytes(file, section);
		table.names = elf_section_bytes(file, &file->sections.items[section->link]);
		table.count = table.entries.size / symbol_entry_size(file);
	}
	return table;
}

/* It is known to be whole, which lets the compiler drop the checks of each field. */
static inline struct cursor symbol_entry(const struct elf_symbols *table, size_t index)
{
	size_t size = symbol_entry_size(table->file);
	struct cursor entry = cursor_over(table->entries.data + index * size, size);

	entry.swap = table->file->swap;
	return entry;
}

void elf_symbol_prefetch(const struct elf_symbols *table, size_t index)
{
	if (index >= table->count)
		return;
	struct cursor entry = symbol_entry(table, index);
	u32 name = cursor_u32(&entry);

	if (name < table->names.size)
		prefetch(table->names.data + name);
}

struct elf_symbol elf_symbol(const struct elf_symbols *table, size_t index)
{
	struct elf_symbol symbol = {.name = ""};

	if (index >= table->count)
		return symbol;
	struct cursor entry = symbol_entry(table, index);
	symbol.name = string_at(table->names, cursor_u32(&entry)) ?: "";
	if (!table->file->wide) {
		symbol.value = cursor_u32(&entry);
		symbol.size = cursor_u32(&entry);
	}
	u8 kind = cursor_u8(&entry);
	symbol.type = ELF64_ST_TYPE(kind);
	symbol.binding = ELF64_ST_BIND(kind);
	cursor_u8(&entry); /* the visibility */
	symbol.section = cursor_u16(&entry);
	if (table->file->wide) {
		symbol.value = cursor_u64(&entry);
		symbol.size = cursor_u64(&entry);
	}
	return symbol;
}

bool elf_next_relocation(struct cursor *entries, struct elf_relocation *relocation)
{
	relocation->address = cursor_u64(entries);
	u64 info = cursor_u64(entries);
	relocation->type = ELF64_R_TYPE(info);
	relocation->symbol = ELF64_R_SYM(info);
	relocation->addend = cursor_u64(entries);
	return !entries->failed;
}
