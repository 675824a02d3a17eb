/* Which modules a recording's samples fall in. */
#pragma once

#include "model/machine.h"
#include "perfdata/reader.h"
#include "perfdata/sample.h"

/* All zeros is an empty one. */
struct module_hits {
	VEC(struct module *) modules; /* in the order of their first hits */
	VEC(bool) known;	      /* by a module's number */
};

void module_hits_deinit(struct module_hits *hits);

MUST_USE struct error *module_hits_add(struct module_hits *hits, struct module *module);
/* Takes in its address, its callchain and its branches. */
MUST_USE struct error *module_hits_add_sample(struct module_hits *hits, const struct stamp *stamp,
					      const struct sample *sample);

/* Applies all the records that are left to the machine, and takes in every sample. */
MUST_USE struct error *module_hits_scan(struct module_hits *hits, struct reader *reader,
					struct machine *machine);
