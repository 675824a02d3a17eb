/*
 * Registers, stack bytes and unwind tables give addresses. No I/O happens here.
 *
 * Tables are shared between threads. Each thread has an unwinder of its own, which caches rules.
 */
#pragma once

#include "base/error.h"
#include "base/stack.h"

struct unwind_table;

/* The function whose unwind entry covers an address of the table's binary. */
bool unwind_table_function(struct unwind_table *table, u64 address, u64 *start, u64 *end);
