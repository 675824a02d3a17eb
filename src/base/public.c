#include "base/public.h"

#include <errno.h>

#define LARGEST_OPTIONS 4096

const char *perch_error_message(const struct perch_error *error)
{
	return error_message((const struct error *)error);
}

const char *perch_error_hint(const struct perch_error *error)
{
	return error_hint_text((const struct error *)error);
}

int perch_error_code(const struct perch_error *error)
{
	return error_number((const struct error *)error);
}

void perch_error_free(struct perch_error *error)
{
	error_destroy((struct error *)error);
}

struct error *options_import(const void *theirs, void *ours, size_t our_size)
{
	size_t size = theirs ? *(const size_t *)theirs : 0;

	if (size < sizeof size || size > LARGEST_OPTIONS)
		return error_hint(error_with_code(EINVAL, "the options do not give their size"),
				  "set their field `size` to the size of the struct");
	for (size_t i = our_size; i < size; i++)
		if (((const u8 *)theirs)[i])
			return error_hint(
				error_with_code(E2BIG, "the options set an unknown field"),
				"the program needs a newer libperch than " PERCH_VERSION);
	memset(ours, 0, our_size);
	memcpy(ours, theirs, MIN(size, our_size));
	return NULL;
}
