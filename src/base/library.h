/*
 * Shared libraries that are slow to start and seldom needed, and so are loaded on first use.
 *
 *	#define CAPSTONE_FUNCTIONS(X) X(cs_open) X(cs_close)
 *	DEFINE_LIBRARY(capstone, "libcapstone.so.4", "libcapstone4", CAPSTONE_FUNCTIONS)
 *
 *	struct capstone api;
 *	TRY(capstone_load(&api));
 *	api.cs_open(...);
 *
 * The library's header gives the functions their types. A loaded library stays loaded.
 */
#pragma once

#include "base/error.h"

#define LIBRARY_FIELD(function) __typeof__(function) *function;
#define LIBRARY_NAME(function) #function,

#define DEFINE_LIBRARY(name, file, package, FUNCTIONS)                             \
	struct name {                                                              \
		FUNCTIONS(LIBRARY_FIELD)                                           \
	};                                                                         \
	MUST_USE static inline struct error *name##_load(struct name *functions)   \
	{                                                                          \
		static const char *const names[] = {FUNCTIONS(LIBRARY_NAME) NULL}; \
		return library_load(file, package, names, functions);              \
	}

/* Fills `functions` with one pointer for each name. */
MUST_USE struct error *library_load(const char *file, const char *package, const char *const *names,
				    void *functions);
