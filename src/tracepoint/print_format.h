/* The "print fmt" of a tracepoint: the kernel's kind of printf format, then its arguments. */
#pragma once

#include "tracepoint/expression.h"

struct print_format;

/* `*format` lives in the arena, and is NULL for one that only the kernel can follow. */
MUST_USE struct error *print_format_compile(const struct tracepoint *tracepoint, u8 long_size,
					    struct arena *arena,
					    const struct print_format **format);

/* Names the kernel function around an address, and says where it starts. NULL when unknown. */
struct function_namer {
	const char *(*name)(void *context, u64 address, u64 *start);
	void *context;
};

/* What it appended means nothing if the evaluation has failed. */
void print_format_run(const struct print_format *format, struct evaluation *evaluation,
		      struct function_namer namer, struct buffer *out);
