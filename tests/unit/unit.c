#include "unit.h"

#include "base/hash.h"

void expect_success(struct error *error, const char *file, int line)
{
	if (!error)
		return;
	print_error("unexpected error: %s\n", error_message(error));
	error_destroy(error);
	_fail(file, line);
}

void expect_failure(struct error *error, const char *text, const char *file, int line)
{
	const char *message = error ? error_message(error) : "success";
	const char *hint = error ? error_hint_text(error) : NULL;
	bool found = error && (strstr(message, text) || (hint && strstr(hint, text)));

	if (!found)
		print_error("expected an error with \"%s\", got: %s\n", text, message);
	error_destroy(error);
	if (!found)
		_fail(file, line);
}

u64 random_u64(u64 *seed)
{
	return hash_u64(hash_u64(++*seed));
}

u64 random_below(u64 *seed, u64 limit)
{
	return random_u64(seed) % limit;
}
