/* A cast of a double that does not fit is undefined, and a file's numbers may come to anything. */
#pragma once

#include "base/base.h"

/* Rounds down. NaN and negative numbers give 0. */
static inline u64 saturate_u64(double value)
{
	return value >= 0x1p64 ? UINT64_MAX : value > 0 ? (u64)value : 0;
}
