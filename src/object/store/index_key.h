/*
 * Names the index of what is derived from a binary.
 *
 * Programs may share a build-id and differ in a few bytes of a section that is too large to read
 * each time. So a key also holds the versions of the files that those sections lie in.
 */
#pragma once

#include "object/elf/elf.h"
#include "object/store/store.h"

struct store_key index_key_of(const struct elf_file *binary);
/* Makes it depend on a section, of the binary or of its debug file. `file` may be NULL. */
void index_key_add(struct store_key *key, const struct elf_file *file, struct bytes section);
void index_key_add_number(struct store_key *key, u64 number);
