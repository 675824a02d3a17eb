/*
 * Has the kernel list its symbols in binary, through a BPF iterator (Linux 6.0 and later).
 *
 * They are those of /proc/kallsyms, in the same order, but half of that file's time goes into
 * printing them. The program that this loads is attached to nothing, and goes with its descriptor.
 */
#pragma once

#include "object/kernel/kallsyms.h"

/* What the program writes for each symbol. */
struct iterated_symbol {
	u64 address;
	char name[48];
	u8 type;
	/* The name is too long or has a module. It follows whole, then the module's; both end in
	 * NUL. */
	u8 continued;
} __attribute__((packed));

/* A descriptor to read them from, or -1: it takes root, and the kernel's BTF. */
int symbol_iterator_open(void);

/* Takes as many whole symbols as there are. False without memory. */
MUST_USE bool symbol_iterator_take(struct kallsyms *table, struct cursor *output);
