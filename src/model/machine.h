/*
 * The recorded machine over time: its tasks, their address spaces and the modules mapped there.
 *
 * One thread applies records in time order, and stamps each sample with its task and its address
 * space. What a stamp points to never changes and lives as long as the machine, so any thread may
 * follow it later, without locks, while more records are applied.
 */
#pragma once

#include "model/module.h"
#include "model/space.h"
#include "perfdata/record.h"

/* A thread under one of its names. */
struct task {
	i32 pid, tid;
	const char *comm; /* equal names are the same pointer */
};

struct stamp {
	const struct task *task;
	const struct space *user, *kernel;
};

struct machine;

struct machine_options {
	const struct recording *recording; /* must outlive the machine */
	struct finder *finder;		   /* likewise */
	bool live;			   /* the records come from processes that are running */
	const struct notes *notes;
};

MUST_USE struct error *machine_create(const struct machine_options *options,
				      struct machine **machine);
void machine_destroy(struct machine *machine);
DEFINE_DESTROY(machine)

/* Takes in a record of any type, and passes over those that change nothing here. */
MUST_USE struct error *machine_apply(struct machine *machine, const struct record *record);

/* The thread as it is now. One that no record has named is made up. False without memory. */
MUST_USE bool machine_stamp(struct machine *machine, i32 pid, i32 tid, struct stamp *stamp);

/* Modules are numbered from 0 as they are first mapped. For the applying thread only. */
size_t machine_module_count(const struct machine *machine);
struct module *machine_module(const struct machine *machine, size_t number);
