/* Finds a function and a struct in BTF, the kernel's description of its own types. */
#pragma once

#include "base/cursor.h"

#define BTF_PATH "/sys/kernel/btf/vmlinux"

struct btf {
	struct bytes strings;
	struct cursor types; /* those that have yet to be stepped through */
	u32 id;		     /* of the last one that has been */
};

struct btf_entry {
	u32 id;
	u8 kind;
	u32 name;	       /* an offset in the strings */
	struct cursor members; /* of a struct */
};

/* In anything but BTF of the host's byte order, there are no types. */
struct btf btf_over(struct bytes file);
/* False at the end, and at a kind of type whose size is unknown. */
bool btf_next(struct btf *btf, struct btf_entry *entry);
bool btf_is_named(const struct btf *btf, u32 offset, const char *name);
/* In bytes from the start of the struct. */
bool btf_member_offset(const struct btf *btf, const struct btf_entry *entry, const char *name,
		       u32 *offset);
