/* Prints a tracepoint's raw bytes as its format says, which is how perf script shows them. */
#pragma once

#include "tracepoint/tracing.h"

struct tracing_printer;

struct tracing_printer_options {
	const struct tracing *tracing; /* must outlive the printer */
	/*
	 * Names the kernel function around an address, for formats with %pS. NULL when unknown.
	 * The name must outlive the printer. Calls never overlap. May itself be NULL.
	 */
	const char *(*kernel_function)(void *context, u64 address, u64 *start);
	void *context;
};

MUST_USE struct error *tracing_printer_create(const struct tracing_printer_options *options,
					      struct tracing_printer **printer);
void tracing_printer_destroy(struct tracing_printer *printer);
DEFINE_DESTROY(tracing_printer)

/*
 * Appends the text, which is untrusted bytes. A value that only the kernel knows is a '?', and a
 * format that cannot be followed gives a list of the fields instead. Any number of threads may
 * print at once.
 */
void tracing_print(struct tracing_printer *printer, struct buffer *out,
		   const struct tracepoint *tracepoint, struct bytes raw);
