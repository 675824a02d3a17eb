/* Addresses with their names. Each of these exists once, so equal means the same pointer. */
#pragma once

#include "model/module.h"

struct function {
	const char *name;      /* demangled; "module+0xSTART" without a symbol. Untrusted bytes */
	struct module *module; /* NULL outside every map, and for frames such as "[truncated]" */
	u64 start, size;       /* in the binary's addresses; size 0 when inlined or unknown */
	bool named;	       /* by a symbol or by debug information */
	bool inlined;
	bool kernel;
};

/* A function, and as much about the place in it as the analysis asked for. */
struct frame {
	const struct function *function;
	const char *file; /* NULL when unknown or not asked for */
	u32 line;
	u64 address; /* in the binary's addresses; 0 unless asked for */
};

enum frame_detail {
	DETAIL_FUNCTION,
	DETAIL_LINE,
	DETAIL_ADDRESS, /* and the line */
};
