/* C++ and Rust names as people write them. */
#pragma once

#include "base/buffer.h"

/*
 * Appends the readable form of a name, without parameters or Rust's hash, as perf prints it.
 * A suffix such as "@plt" is kept. A name that is not mangled is appended as it is.
 */
void demangle(struct buffer *out, const char *name);
