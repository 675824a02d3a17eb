/* The source lines that the page shows: those with frames, and a few around them. */
#include "base/escape.h"
#include "base/file.h"
#include "base/sort.h"
#include "output/code_kind.h"
#include "output/html/data.h"

#define CONTEXT_LINES 2
#define LONGEST_LINE 300
#define LARGEST_SOURCE (64 * MIB)

/* `wanted` has the frames of one source, with their lines in rising order as the keys' low half. */
static void add_lines(struct buffer *out, const char *text, const struct keyed *wanted,
		      size_t count)
{
	const struct keyed *end = wanted + count;
	const char *separator = "";

	for (u64 line = 1; *text; line++) {
		size_t length = strcspn(text, "\n");

		while (wanted < end && (u64)(u32)wanted->key + CONTEXT_LINES < line)
			wanted++;
		if (wanted == end)
			break;
		if ((u32)wanted->key <= line + CONTEXT_LINES) {
			char shown[LONGEST_LINE + 1] = {0};

			memcpy(shown, text, MIN(strcspn(text, "\r\n"), LONGEST_LINE));
			buffer_printf(out, "%s\"%u\":", separator, (u32)line);
			escape_json(out, shown);
			separator = ",";
		}
		text += length + (text[length] == '\n');
	}
}

static bool is_newer_than_binary(const char *path, const struct module *module)
{
	struct stat source, binary;

	return module && stat(path, &source) == 0 && stat(module->path, &binary) == 0 &&
	       source.st_mtime > binary.st_mtime;
}

static struct error *add_source(struct page *page, const struct keyed *frames, size_t count,
				struct buffer *out)
{
	const struct frame *frame = frames->pointer;
	AUTO(buffer_deinit) struct buffer text = {0};
	/* Most libraries' sources are not there. The page then shows only the lines' numbers. */
	AUTO_DESTROY(error) struct error *missing = read_file(frame->file, LARGEST_SOURCE, &text);

	buffer_add_text(out, "{\"path\":");
	escape_json(out, frame->file);
	buffer_add_text(out, ",\"lines\":{");
	add_lines(out, missing ? "" : buffer_text(&text), frames, count);
	buffer_add_text(out, "}}");

	if (!missing && code_kind_of(frame->function) == CODE_PROGRAM &&
	    is_newer_than_binary(frame->file, frame->function->module)) {
		struct caveat caveat = {
			arena_printf(&page->arena, "%s is newer than the binary that ran",
				     frame->file),
			"its lines may have moved: build and record again",
		};
		TRY_ALLOC(caveat.text && vec_push(&page->caveats, caveat));
	}
	return NULL;
}

struct error *page_add_sources(struct page *page, struct buffer *out)
{
	const struct profile *profile = page->profile;
	AUTO_FREE struct keyed *order = calloc(2 * profile->frames.count + 1, sizeof *order);
	size_t count = 0;

	TRY_ALLOC(order);
	for (size_t i = 0; i < profile->frames.count; i++) {
		const struct page_frame *frame = &page->frames.items[i];

		if (frame->line)
			order[count++] = (struct keyed){(u64)frame->source << 32 | frame->line,
							.pointer = &profile->frames.items[i]};
	}
	sort_keyed(order, order + count, count);

	buffer_add_char(out, '[');
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && order[end].key >> 32 == order[first].key >> 32)
			end++;
		buffer_add_text(out, first ? ",\n" : "");
		TRY(add_source(page, order + first, end - first, out));
	}
	buffer_add_char(out, ']');
	return NULL;
}
