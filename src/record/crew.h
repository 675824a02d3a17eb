/* The workers, which unwind samples and write them. Each lane of the output has one at a time. */
#pragma once

#include "record/extension.h"
#include "record/keep.h"
#include "record/output.h"

struct crew;

struct crew_options {
	const struct plan *plan;
	struct output *output;
	struct keep *keep;
	unsigned jobs;
};

MUST_USE struct error *crew_create(const struct crew_options *options, struct crew **crew);
void crew_destroy(struct crew *crew);
DEFINE_DESTROY(crew)

/* The record's bytes must stay until crew_work() has returned. */
MUST_USE struct error *crew_add(struct crew *crew, unsigned lane, const struct passing *sample,
				const struct stamp *stamp);
/* Does all that was added, on as many threads as that is worth, and counts it. */
MUST_USE struct error *crew_work(struct crew *crew, struct account *account);
/* Drops what the workers remember about address spaces, which the model has freed. */
void crew_forget_spaces(struct crew *crew);

/* Fewer samples than this do not repay starting a thread. */
#define SAMPLES_PER_WORKER 2048
