#include "object/names/demangle.h"

#include <ctype.h>
#include <libiberty/demangle.h>
#include <setjmp.h>

#include "base/library.h"
#include "base/once.h"
#include "object/names/itanium.h"

/* Back-references let a short name stand for gigabytes. */
#define LONGEST_RESULT MIB
/* D's demangler cannot be stopped halfway, so what it is given is bounded instead. */
#define LONGEST_D_NAME (4 * KIB)
#define MOST_D_REFERENCES 32

#define RUST_HASH_START "17h"
#define RUST_HASH_LENGTH (sizeof RUST_HASH_START "0123456789abcdefE" - 1)
#define GO_ASSEMBLY_SUFFIX ".abi0"

/* Appends the readable form of a name, or is false and appends nothing. */
typedef bool demangler(struct buffer *out, const char *name, bool with_parameters);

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

static bool run_libiberty(int (*run)(const char *, int, demangle_callbackref, void *),
			  struct buffer *out, const char *name, int options)
{
	const size_t start = out->size;
	struct sink sink = {.out = out, .limit = start + LONGEST_RESULT};

	if (setjmp(sink.too_long) == 0) {
		if (run(name, options, add_piece, &sink))
			return true;
	}
	out->size = start;
	return false;
}

static bool demangle_rust(struct buffer *out, const char *name, bool with_parameters)
{
	return run_libiberty(rust_demangle_callback, out, name, DMGL_NO_OPTS);
}

/* libiberty comes first because it is perf's, and spells lambdas and templates as perf does. */
static bool demangle_cpp(struct buffer *out, const char *name, bool with_parameters)
{
	AUTO_FREE char *bare = strndup(name, strcspn(name, "."));
	AUTO_FREE char *text = NULL;

	if (!bare)
		return false;
	if (run_libiberty(cplus_demangle_v3_callback, out, bare,
			  with_parameters ? DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP : DMGL_NO_OPTS))
		return true;
#ifdef HAVE_LLVM_DEMANGLER
	text = itanium_demangle(bare, with_parameters);
#endif
	buffer_add_text(out, text ?: "");
	return text;
}

/* Rust's older names are valid C++ ones that end in a hash. */
static bool demangle_rust_or_cpp(struct buffer *out, const char *name, bool with_parameters)
{
	return (strstr(name, RUST_HASH_START) && demangle_rust(out, name, with_parameters)) ||
	       demangle_cpp(out, name, with_parameters);
}

/* The length of a D name without its last list of parameters and the qualifiers after that. */
static size_t length_before_parameters(const char *text)
{
	const char *at = strrchr(text, ')');

	if (!at || strchr(at, '.'))
		return strlen(text);
	for (int depth = 0; at > text; at--) {
		depth += (*at == ')') - (*at == '(');
		if (!depth)
			return (size_t)(at - text);
	}
	return strlen(text);
}

static bool demangle_d(struct buffer *out, const char *name, bool with_parameters)
{
	size_t references = 0, length = 0;

	for (; name[length]; length++)
		references += name[length] == 'Q';
	if (length > LONGEST_D_NAME || references > MOST_D_REFERENCES)
		return false;
	AUTO_FREE char *text = dlang_demangle(name, DMGL_NO_OPTS);
	if (text)
		buffer_add(out, text,
			   with_parameters ? strlen(text) : length_before_parameters(text));
	return text;
}

/* Like snprintf(), it gives the length that the whole result has. That is 0 for an invalid name. */
size_t swift_demangle_getSimplifiedDemangledName(const char *name, char *out, size_t size);

#define SWIFT_FUNCTIONS(X) X(swift_demangle_getSimplifiedDemangledName)
DEFINE_LIBRARY(swift_library, "libswiftDemangle.so", "swiftlang", SWIFT_FUNCTIONS)

static bool demangle_swift(struct buffer *out, const char *name, bool with_parameters)
{
	static struct once sought;
	static struct swift_library swift;
	const size_t most = 4 * KIB;

	if (once_begin(&sought)) {
		error_destroy(swift_library_load(&swift));
		once_end(&sought);
	}
	char *room = buffer_room(out, most);
	if (!room || !swift.swift_demangle_getSimplifiedDemangledName || strlen(name) > most)
		return false;
	size_t length = swift.swift_demangle_getSimplifiedDemangledName(name, room, most);
	out->size += length < most ? length : 0;
	return length && length < most;
}

/*
 * "camlStdlib__List__map_482" is Stdlib.List.map_482. OCaml 5 also parts modules with "." or "$".
 * Other characters are "$" and two hexadecimal digits, or "$$" and those where "$" parts modules.
 */
static bool demangle_ocaml(struct buffer *out, const char *name, bool with_parameters)
{
	const char *at = name + strlen("caml");

	if (!isupper((u8)*at))
		return false;
	while (*at) {
		const char *digits = at + 1 + starts_with(at, "$$");

		if (*at == '$' && digits[0] >= '2' && digits[0] <= '7' && isxdigit((u8)digits[1])) {
			buffer_add_char(out,
					(char)strtol((char[]){digits[0], digits[1], 0}, NULL, 16));
			at = digits + 2;
		} else if (starts_with(at, "__") || *at == '$') {
			buffer_add_char(out, '.');
			at += *at == '$' ? 1 : 2;
		} else {
			buffer_add_char(out, *at++);
		}
	}
	return true;
}

static demangler *demangler_for(const char *name)
{
	static const struct {
		const char *prefix;
		demangler *run;
	} languages[] = {
		{"_Z", demangle_rust_or_cpp}, {"_R", demangle_rust},  {"_D", demangle_d},
		{"$s", demangle_swift},	      {"$S", demangle_swift}, {"caml", demangle_ocaml},
	};

	for (size_t i = 0; i < ARRAY_SIZE(languages); i++)
		if (starts_with(name, languages[i].prefix))
			return languages[i].run;
	return NULL;
}

static void add_readable(struct buffer *out, const char *name, bool with_parameters)
{
	demangler *run = demangler_for(name);
	const char *suffix = strchrnul(name, '@');
	AUTO_FREE char *bare = run ? strndup(name, (size_t)(suffix - name)) : NULL;

	if (bare && run(out, bare, with_parameters))
		buffer_add_text(out, suffix);
	else if (ends_with(name, GO_ASSEMBLY_SUFFIX))
		buffer_add(out, name, strlen(name) - strlen(GO_ASSEMBLY_SUFFIX));
	else
		buffer_add_text(out, name);
}

void demangle(struct buffer *out, const char *name)
{
	add_readable(out, name, false);
}

void demangle_with_parameters(struct buffer *out, const char *name)
{
	add_readable(out, name, true);
}

bool spells_parameters(const char *name)
{
	return name[0] == '_' && (name[1] == 'Z' || (name[1] == 'D' && isdigit((u8)name[2])));
}

/* Dots belong to the names of Go and OCaml, and to Rust's older ones. */
size_t function_spelling_length(const char *name)
{
	static const char *const clones[] = {".cold",	    ".constprop.", ".isra.", ".llvm.",
					     ".localalias", ".lto_priv.",  ".part.", ".abi0"};
	size_t length = strcspn(name, "@");

	for (size_t i = 0; strchr(name, '.') && i < ARRAY_SIZE(clones); i++) {
		const char *suffix = strstr(name, clones[i]);

		length = suffix ? MIN(length, (size_t)(suffix - name)) : length;
	}
	if (starts_with(name, "_ZN") && length > RUST_HASH_LENGTH && name[length - 1] == 'E' &&
	    starts_with(name + length - RUST_HASH_LENGTH, RUST_HASH_START))
		length -= RUST_HASH_LENGTH;
	return length;
}
