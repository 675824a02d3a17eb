/*
 * Markers: events that a program declares in one line, and that an operator turns on while it runs.
 *
 *	PERCH_MARK(net, receive, PERCH_U64(bytes, count), PERCH_STR(peer, name));
 *	PERCH_PRINTF(net, retry, "attempt %d of %d", attempt, limit);
 *	PERCH_SPAN(net, request, PERCH_U64(id, id));	// lasts until the end of the scope
 *
 * Build with `pkg-config --cflags --libs perch-trace`, as C99 or C++11 or later, with GCC or Clang.
 * Define PERCH_TRACE_DISABLE to compile every marker out; the library is then not needed.
 *
 * Channels, names and fields are bare words, which need no declaration and are not expanded as
 * macros. A disabled marker costs one branch and evaluates no argument. Markers may be used from
 * any thread and from signal handlers, and leave errno alone.
 */
#ifndef PERCH_TRACE_H
#define PERCH_TRACE_H

/* Keeps -pedantic quiet about markers without fields. */
#pragma GCC system_header

#include <stdint.h>

/* An event with up to 12 fields. */
#define PERCH_MARK(channel, name, ...) PERCH_EVENT_("m" #channel "/" #name " ", ##__VA_ARGS__)

/* The fields. Text and bytes are copied, up to 4,096 bytes of each. Text may be NULL. */
#define PERCH_U64(field, value) ("u" #field " ", PERCH_CAST_(uint64_t, value), )
#define PERCH_I64(field, value) \
	("i" #field " ", PERCH_CAST_(uint64_t, PERCH_CAST_(int64_t, value)), )
#define PERCH_DOUBLE(field, value) ("d" #field " ", perch_double_word_(value), )
#define PERCH_PTR(field, pointer) ("p" #field " ", perch_pointer_word_(pointer), )
#define PERCH_STR(field, text) ("s" #field " ", perch_text_word_(text), )
#define PERCH_BYTES(field, data, size) \
	("b" #field " ", perch_pointer_word_(data), PERCH_CAST_(uint64_t, size), )

/*
 * An event that stores up to 12 arguments as they are. Whoever reads the trace formats them.
 * `format` is a string literal, without numbered arguments such as %1$d.
 */
#define PERCH_PRINTF(channel, name, format, ...) \
	PERCH_FORMAT_("f" #channel "/" #name " " format, format, ##__VA_ARGS__)

/* A stretch of one thread's time. Spans may nest, and both ends may have fields. */
#define PERCH_SPAN_BEGIN(channel, name, ...) PERCH_EVENT_("b" #channel "/" #name " ", ##__VA_ARGS__)
#define PERCH_SPAN_END(channel, name, ...) PERCH_EVENT_("e" #channel "/" #name " ", ##__VA_ARGS__)

/* A span from here to the end of the enclosing block. It is a declaration. */
#define PERCH_SPAN(channel, name, ...) \
	PERCH_SCOPE_(__COUNTER__, #channel "/" #name " ", ##__VA_ARGS__)

/*
 * The rest is the workings. Programs do not use it by name, but are compiled against it: the
 * struct, the descriptions and the three functions never change.
 */

/* A field is a tuple: its description, then its words. These pick one part of every field. */
#define PERCH_DESCRIBE_(description, ...) description
#define PERCH_WORDS_(description, ...) __VA_ARGS__
#define PERCH_EACH_(pick, ...)                                                                   \
	PERCH_PICK_(pick, ##__VA_ARGS__, ("", ), ("", ), ("", ), ("", ), ("", ), ("", ), ("", ), \
		    ("", ), ("", ), ("", ), ("", ), ("", ), ("", ), )
#define PERCH_PICK_(pick, a, b, c, d, e, f, g, h, i, j, k, l, excess, ...)                  \
	pick a pick b pick c pick d pick e pick f pick g pick h pick i pick j pick k pick l \
		PERCH_AT_MOST_12_FIELDS_ excess
#define PERCH_AT_MOST_12_FIELDS_(description, nothing)

/* The words make one expression with the call, so that temporaries outlive it. */
#ifdef __cplusplus
extern "C++" template <unsigned count>
inline const uint64_t *perch_array_(const uint64_t (&words)[count])
{
	return words;
}
#define PERCH_ARRAY_(...) perch_array_({__VA_ARGS__ 0})
#define PERCH_CAST_(type, value) static_cast<type>(value)
#define PERCH_ADDRESS_(pointer) reinterpret_cast<uintptr_t>(pointer)
extern "C" {
#else
#define PERCH_ARRAY_(...) ((const uint64_t[]){__VA_ARGS__ 0})
#define PERCH_CAST_(type, value) ((type)(value))
#define PERCH_ADDRESS_(pointer) ((uintptr_t)(pointer))
#endif

/* One place in the source. Its gate is 0 while disabled, 1 while enabled, 2 until registered. */
struct perch_site {
	const char *gate;
	const char *description;
	uint64_t library_data;
};

void perch_trace_register(struct perch_site *const *first, struct perch_site *const *end);
void perch_trace_emit(const struct perch_site *site, const uint64_t *words);
__attribute__((format(printf, 2, 3))) void perch_trace_printf(const struct perch_site *site,
							      const char *format, ...);

static inline uint64_t perch_double_word_(double value)
{
	uint64_t word;

	__builtin_memcpy(&word, &value, sizeof word);
	return word;
}

static inline uint64_t perch_pointer_word_(const volatile void *pointer)
{
	return PERCH_ADDRESS_(pointer);
}

static inline uint64_t perch_text_word_(const char *text)
{
	return PERCH_ADDRESS_(text);
}

#ifdef PERCH_TRACE_DISABLE

/* The arguments are still checked, and still count as used. */
#define PERCH_EVENT_(heading, ...) \
	((void)(0 && PERCH_ARRAY_(PERCH_EACH_(PERCH_WORDS_, ##__VA_ARGS__))))
#define PERCH_FORMAT_(description, ...) ((void)sizeof(__builtin_printf(__VA_ARGS__)))
#define PERCH_SCOPE_(number, name, ...) PERCH_EVENT_(name, ##__VA_ARGS__)

#else

static inline __attribute__((always_inline)) char perch_gate_(const struct perch_site *site)
{
	return __atomic_load_n(__atomic_load_n(&site->gate, __ATOMIC_ACQUIRE), __ATOMIC_RELAXED);
}

/* For a marker that is reached before its module's constructors have run. */
static __attribute__((cold, noinline, unused)) int perch_register_early_(struct perch_site *site)
{
	perch_trace_register(&site, &site + 1);
	return perch_gate_(site) == 1;
}

static inline __attribute__((always_inline)) int perch_enabled_(struct perch_site *site)
{
	char gate = perch_gate_(site);

	return __builtin_expect(gate, 0) && (gate == 1 || perch_register_early_(site));
}

static inline void perch_end_scope_(struct perch_site *const *end)
{
	if (__builtin_expect(!!*end, 0) && perch_enabled_(*end))
		perch_trace_emit(*end, 0);
}

#define PERCH_EVENT_(heading, ...)                                                                \
	do {                                                                                      \
		PERCH_SITE_(perch_site_, heading PERCH_EACH_(PERCH_DESCRIBE_, ##__VA_ARGS__));    \
		if (perch_enabled_(&perch_site_))                                                 \
			perch_trace_emit(&perch_site_,                                            \
					 PERCH_ARRAY_(PERCH_EACH_(PERCH_WORDS_, ##__VA_ARGS__))); \
	} while (0)

#define PERCH_FORMAT_(description, ...)                                \
	do {                                                           \
		PERCH_SITE_(perch_site_, description);                 \
		if (perch_enabled_(&perch_site_))                      \
			perch_trace_printf(&perch_site_, __VA_ARGS__); \
	} while (0)

/* The variable holds the site of the span's end, if its beginning was written. */
#define PERCH_SCOPE_(number, name, ...)                                                           \
	struct perch_site *const PERCH_SCOPE_NAME_(                                               \
		number) __attribute__((cleanup(perch_end_scope_), unused)) = __extension__({      \
		PERCH_SITE_(perch_begin_, "b" name PERCH_EACH_(PERCH_DESCRIBE_, ##__VA_ARGS__));  \
		PERCH_SITE_(perch_end_, "e" name);                                                \
		int perch_begun_ = perch_enabled_(&perch_begin_);                                 \
		if (perch_begun_)                                                                 \
			perch_trace_emit(&perch_begin_,                                           \
					 PERCH_ARRAY_(PERCH_EACH_(PERCH_WORDS_, ##__VA_ARGS__))); \
		perch_begun_ ? &perch_end_ : 0;                                                   \
	})
#define PERCH_SCOPE_NAME_(number) perch_scope_##number

#ifdef __cplusplus

/* Sections do not mix with templates and inline functions, so each site registers itself. */
extern "C++" {
template <class Place> struct __attribute__((visibility("hidden"))) perch_place_ {
	static perch_site site;
	static const int registered;
};
template <class Place> perch_site perch_place_<Place>::site = {"\2", Place::description(), 0};
template <class Place> const int perch_place_<Place>::registered = perch_register_early_(&site);
}

#define PERCH_SITE_(variable, text)                        \
	struct variable##place {                           \
		static constexpr const char *description() \
		{                                          \
			return text;                       \
		}                                          \
	};                                                 \
	(void)&perch_place_<variable##place>::registered;  \
	perch_site &variable = perch_place_<variable##place>::site

#else

#if __has_attribute(retain)
#define PERCH_KEPT_ used, retain
#else
#define PERCH_KEPT_ used
#endif

/* The linker gathers each executable's or library's sites, and names the ends of the list. */
#define PERCH_SITE_(variable, text)                          \
	static struct perch_site variable = {"\2", text, 0}; \
	static struct perch_site *variable##entry            \
		__attribute__((PERCH_KEPT_, section("perch_sites"))) = &variable

extern struct perch_site *__start_perch_sites[] __attribute__((weak, visibility("hidden")));
extern struct perch_site *__stop_perch_sites[] __attribute__((weak, visibility("hidden")));

static __attribute__((constructor(101))) void perch_register_module_(void)
{
	perch_trace_register(__start_perch_sites, __stop_perch_sites);
}

#endif
#endif

#ifdef __cplusplus
}
#endif

#endif
