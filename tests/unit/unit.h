/* What every unit test needs: cmocka, assertions on errors, and seeded randomness. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>

#include "base/error.h"

/* cmocka.h relies on the headers above. */
#include <cmocka.h>

/* Fails the test, showing the message, if the call returns an error. */
#define assert_ok(call) expect_success(call, __FILE__, __LINE__)
/* Fails the test unless the call returns an error whose message or hint contains `text`. */
#define assert_error(call, text) expect_failure(call, text, __FILE__, __LINE__)

void expect_success(struct error *error, const char *file, int line);
void expect_failure(struct error *error, const char *text, const char *file, int line);

/* The same seed gives the same numbers everywhere. */
u64 random_u64(u64 *seed);
u64 random_below(u64 *seed, u64 limit);

#define RUN_TESTS(...)                                            \
	int main(void)                                            \
	{                                                         \
		const struct CMUnitTest tests[] = {__VA_ARGS__};  \
		return cmocka_run_group_tests(tests, NULL, NULL); \
	}
