/*
 * Reading a recording's samples, with named stacks. Build with `pkg-config --cflags --libs perch`.
 *
 * Any form will do, perf's or perch's: a file, a stream or a directory, compressed or not. Stack
 * copies are unwound. Memory does not grow with the number of samples.
 *
 * One thread at a time may use a profile, and different profiles share nothing. Names come from the
 * profiled programs, so treat them as untrusted bytes. They live as long as the profile.
 *
 * Structs that the library hands out may grow at their end, so reach each one through its function
 * and never by pointer arithmetic.
 */
#ifndef PERCH_PROFILE_H
#define PERCH_PROFILE_H

#include <stddef.h>
#include <stdint.h>

#include "error.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Leave out inlined calls. */
#define PERCH_PROFILE_NO_INLINE (UINT64_C(1) << 0)
/* Give each frame its source file and line, which takes longer. */
#define PERCH_PROFILE_LINES (UINT64_C(1) << 1)

/* Start from all zeros and set `size`. */
struct perch_profile_options {
	size_t size;	/* sizeof(struct perch_profile_options) */
	uint64_t flags; /* PERCH_PROFILE_* */
	/* May be NULL. Told of damage and losses, perhaps from a thread of the library's own. */
	void (*warn)(void *context, const char *text);
	void *context;
};

/* The stack is known to end before its outermost frame. */
#define PERCH_SAMPLE_TRUNCATED (UINT32_C(1) << 0)

struct perch_sample {
	const char *event;
	const char *thread; /* its name at the time */
	uint64_t time;	    /* in nanoseconds, on the recording's clock */
	uint64_t period;    /* how many events the sample stands for */
	int32_t pid, tid;
	int32_t cpu;	    /* -1 when it was not recorded */
	uint32_t flags;	    /* PERCH_SAMPLE_* */
	size_t frame_count; /* at least 1 */
};

#define PERCH_FRAME_INLINED (UINT32_C(1) << 0) /* into the next frame */
#define PERCH_FRAME_KERNEL (UINT32_C(1) << 1)
#define PERCH_FRAME_UNNAMED (UINT32_C(1) << 2) /* `function` is "module+0xSTART" or "[unknown]" */

struct perch_frame {
	const char *function; /* demangled */
	const char *module;   /* its path; NULL outside every map */
	const char *file;     /* NULL when unknown or not asked for */
	uint32_t line;
	uint32_t flags; /* PERCH_FRAME_* */
};

struct perch_profile;

/* `path` may be "-" for standard input, and `options` NULL. */
PERCH_API PERCH_MUST_USE struct perch_error *
perch_profile_open(const char *path, const struct perch_profile_options *options,
		   struct perch_profile **profile);

/* Gives the next sample in time order, which lasts until the next call, or NULL at the end. */
PERCH_API PERCH_MUST_USE struct perch_error *perch_profile_next(struct perch_profile *profile,
								const struct perch_sample **sample);

/*
 * A frame of the latest sample, from 0 for the innermost, or NULL. It lasts as long as the sample.
 */
PERCH_API const struct perch_frame *perch_profile_frame(const struct perch_profile *profile,
							size_t index);

/* Accepts NULL. */
PERCH_API void perch_profile_close(struct perch_profile *profile);

#ifdef __cplusplus
}
#endif

#endif
