/* The kernel's extensions of %p that show what an array holds: addresses, UUIDs and hex dumps. */
#pragma once

#include "base/buffer.h"

/*
 * `extension` is the letters after the p, as in "I6c". False for one that is not known, or for too
 * few bytes. `swap` says that the bytes are from a machine of the other byte order.
 */
bool print_pointed_to(struct buffer *out, const char *extension, struct bytes bytes, bool swap);
