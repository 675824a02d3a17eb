/*
 * How the functions of libperch fail.
 *
 * A function that can fail returns NULL for success, and otherwise an error, which the caller
 * frees. An error never changes, so threads may share it.
 */
#ifndef PERCH_ERROR_H
#define PERCH_ERROR_H

#if defined(__GNUC__)
#define PERCH_API __attribute__((visibility("default")))
#define PERCH_MUST_USE __attribute__((warn_unused_result))
#else
#define PERCH_API
#define PERCH_MUST_USE
#endif

#ifdef __cplusplus
extern "C" {
#endif

struct perch_error;

/* What went wrong, on one line. It lives as long as the error, and may quote untrusted names. */
PERCH_API const char *perch_error_message(const struct perch_error *error);

/* What the user could do about it, or NULL. It lives as long as the error. */
PERCH_API const char *perch_error_hint(const struct perch_error *error);

/* The errno value that describes the cause, or 0 if none does. */
PERCH_API int perch_error_code(const struct perch_error *error);

/* Accepts NULL. */
PERCH_API void perch_error_free(struct perch_error *error);

#ifdef __cplusplus
}
#endif

#endif
