/* What the functions of the public headers share. */
#pragma once

#include <perch/error.h>

#include "base/error.h"

/* A public error is one of ours under another name. */
MUST_USE static inline struct perch_error *error_export(struct error *error)
{
	return (struct perch_error *)error;
}

MUST_USE static inline struct error *error_import(struct perch_error *error)
{
	return (struct error *)error;
}

/* For a fault that libperch promises an errno value for, and whose message says it all. */
#define error_with_code(number, ...) error_coded(error_new(__VA_ARGS__), number)

/*
 * Copies a caller's options, which begin with their size as a size_t, into our version of the
 * struct. What an older caller lacks is zero. A newer caller's extra fields must be zero.
 */
MUST_USE struct error *options_import(const void *theirs, void *ours, size_t our_size);
