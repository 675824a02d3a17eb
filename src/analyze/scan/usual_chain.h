/* A short cut through the resolver, for visitors that look at nothing but a sample's frames. */
#pragma once

#include "analyze/scan/resolver.h"

/*
 * Takes a whole callchain that lies in the program, and whose addresses have all been named before.
 * For any other sample it returns false.
 */
bool follow_usual_chain(struct resolver *resolver, const struct resolved_sample *resolved);
