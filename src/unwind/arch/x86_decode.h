/* As much of x86-64's encoding as it takes to follow a function's branches and its stack. */
#pragma once

#include "unwind/arch/arch.h"

bool x86_decode(struct bytes code, struct instruction *instruction);
bool x86_find_cases(const struct unwind_code *code, u64 jump, struct cases *cases);
