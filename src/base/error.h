/*
 * Errors with a chain of causes.
 *
 * A function that can fail returns `struct error *`: NULL for success, otherwise an error that the
 * caller owns. Each layer may put its context in front, so the user reads
 * "cannot read a.data: feature 12: it ends early". The hint is the user's next step.
 */
#pragma once

#include "base/base.h"

struct error;

/* None of these gives NULL: without memory they give the error that says so. */
#define error_new(...) error_certain(error_create(0, __VA_ARGS__))
/* The message, then strerror(number). */
#define error_errno(number, ...) error_certain(error_create(number, __VA_ARGS__))
#define error_no_memory() error_certain((struct error *)&out_of_memory)

/* These amend an error and give it back. NULL passes through, so they can wrap a call. */
#define error_wrap(error, ...) ERROR_AMEND(UNIQUE(wrapped), error_add_context, error, __VA_ARGS__)
#define error_hint(error, ...) ERROR_AMEND(UNIQUE(hinted), error_set_hint, error, __VA_ARGS__)

/* Sets what error_number() gives, and leaves the message as it is. */
#define error_coded(error, number) ERROR_AMEND(UNIQUE(coded), error_set_number, error, number)

/* The whole chain on one line. It may hold untrusted bytes. */
const char *error_message(const struct error *error);
/* NULL when there is none. */
const char *error_hint_text(const struct error *error);
/* The errno value at the root of the chain, or 0. */
int error_number(const struct error *error);

/* Accepts NULL. */
void error_destroy(struct error *error);
DEFINE_DESTROY(error)

/* Returns `first` if it is an error and drops `second`; otherwise `second`. */
MUST_USE static inline struct error *error_first(struct error *first, struct error *second)
{
	if (!first)
		return second;
	error_destroy(second);
	return first;
}

/* Passes a failure on to the caller. */
#define TRY(call)                              \
	do {                                   \
		struct error *tried_ = (call); \
		if (unlikely(tried_))          \
			return tried_;         \
	} while (0)

/* The same for an allocation, which fails with NULL or false. */
#define TRY_ALLOC(allocation)                     \
	do {                                      \
		if (unlikely(!(allocation)))      \
			return error_no_memory(); \
	} while (0)

/* The workings. They are macros so that compilers and analysers see which results are NULL. */
extern const struct error out_of_memory;
PRINTF_LIKE(2, 3) struct error *error_create(int number, const char *format, ...);
PRINTF_LIKE(2, 3) void error_add_context(struct error *error, const char *format, ...);
PRINTF_LIKE(2, 3) void error_set_hint(struct error *error, const char *format, ...);

void error_set_number(struct error *error, int number);

MUST_USE static inline struct error *error_certain(struct error *error)
{
	if (!error)
		__builtin_unreachable();
	return error;
}

#define ERROR_AMEND(name, amend, call, ...)       \
	({                                        \
		struct error *name = (call);      \
		if (unlikely(name))               \
			amend(name, __VA_ARGS__); \
		name;                             \
	})
