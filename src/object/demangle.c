#include "object/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>

/* Back-references let a short name stand for gigabytes. */
#define LONGEST_RESULT (64 * KIB)

struct sink {
	struct buffer *out;
	size_t limit;
	jmp_buf too_long;
};

static void add_piece(const char *text, size_t length, void *context)
{
	struct sink *sink = context;

	buffer_add(sink->out, text, length);
	if (sink->out->size > sink->limit || sink->out->failed)
		longjmp(sink->too_long, 1);
}

typedef int demangler(const char *name, int options, demangle_callbackref add, void *context);

static bool try_demangler(demangler *run, const char *name, struct buffer *out)
{
	const size_t start = out->size;
	struct sink sink = {.out = out, .limit = start + LONGEST_RESULT};

	if (setjmp(sink.too_long) == 0) {
		if (run(name, DMGL_NO_OPTS, add_piece, &sink))
			return true;
	}
	out->size = start;
	return false;
}

void demangle(struct buffer *out, const char *name)
{
	if (starts_with(name, "_Z") || starts_with(name, "_R")) {
		const char *suffix = strchrnul(name, '@');
		AUTO_FREE char *bare = strndup(name, (size_t)(suffix - name));

		/*
		 * Rust goes first, because its older names are valid C++ ones that end in a hash.
		 */
		if (bare && (try_demangler(rust_demangle_callback, bare, out) ||
			     try_demangler(cplus_demangle_v3_callback, bare, out)))
			name = suffix;
	}
	buffer_add_text(out, name);
}
