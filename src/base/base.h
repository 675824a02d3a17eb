/* The vocabulary that every file shares: integer names, compiler hints and scope-exit cleanup. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int8_t i8;
typedef int16_t i16;
typedef int32_t i32;
typedef int64_t i64;

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define MUST_USE __attribute__((warn_unused_result))
#define NOINLINE __attribute__((noinline))
#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))

/* A name for a macro's own variable that no nested use of the macro shadows. */
#define UNIQUE(name) PASTE(name##_, __COUNTER__)
#define PASTE(a, b) PASTE_EXPANDED(a, b)
#define PASTE_EXPANDED(a, b) a##b

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* These evaluate their arguments twice. */
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define SWAP(a, b)                          \
	do {                                \
		__auto_type swapped_ = (a); \
		(a) = (b);                  \
		(b) = swapped_;             \
	} while (0)

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SECOND UINT64_C(1000000000)

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

/* `alignment` is a power of two. */
static inline u64 align_up(u64 value, u64 alignment)
{
	return (value + alignment - 1) & ~(alignment - 1);
}

/* calloc() for a type with an alignment of its own. */
static inline void *calloc_aligned(size_t count, size_t size, size_t alignment)
{
	void *memory =
		__builtin_mul_overflow(count, size, &size) ? NULL : aligned_alloc(alignment, size);
	return memory ? memset(memory, 0, size) : NULL;
}

/* Borrowed bytes. */
struct bytes {
	const u8 *data;
	size_t size;
};

/* Unaligned loads in the host's byte order. */
static inline u16 load_u16(const void *from)
{
	u16 value;
	/* NOLINTNEXTLINE(*NonNullParamChecker): callers check their bounds */
	memcpy(&value, from, sizeof value);
	return value;
}

static inline u32 load_u32(const void *from)
{
	u32 value;
	memcpy(&value, from, sizeof value);
	return value;
}

static inline u64 load_u64(const void *from)
{
	u64 value;
	/* NOLINTNEXTLINE(*NonNullParamChecker): callers check their bounds */
	memcpy(&value, from, sizeof value);
	return value;
}

static inline bool same_text(const char *a, const char *b)
{
	return strcmp(a, b) == 0;
}

/* Either may be NULL, which equals only NULL. */
static inline bool same_optional_text(const char *a, const char *b)
{
	return a == b || (a && b && same_text(a, b));
}

static inline bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), tail = strlen(suffix);
	return length >= tail && memcmp(text + length - tail, suffix, tail) == 0;
}

/*
 * Scope-exit cleanup, which makes an early return safe:
 *
 *	AUTO_FREE char *path = strdup(name);
 *	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
 *	AUTO(buffer_deinit) struct buffer text = {0};
 *	AUTO_DESTROY(reader) struct reader *reader = NULL;	// after DEFINE_DESTROY(reader)
 *
 * TAKE() hands an owned pointer on and leaves NULL behind; take_fd() leaves -1.
 */
#define AUTO(function) __attribute__((cleanup(function), unused))
#define AUTO_FREE AUTO(free_pointee)
#define AUTO_CLOSE AUTO(close_pointee)
#define AUTO_DESTROY(type) AUTO(type##_destroy_pointee)

#define DEFINE_DESTROY(type)                                            \
	static inline void type##_destroy_pointee(struct type **object) \
	{                                                               \
		if (*object)                                            \
			type##_destroy(*object);                        \
	}

#define TAKE(pointer)                           \
	({                                      \
		__auto_type taken_ = (pointer); \
		(pointer) = NULL;               \
		taken_;                         \
	})

static inline void free_pointee(void *pointer)
{
	free(*(void **)pointer);
}

static inline void close_pointee(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

static inline int take_fd(int *fd)
{
	int taken = *fd;
	*fd = -1;
	return taken;
}
