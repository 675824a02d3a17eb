/* This machine's CPUs, and where each one sits. */
#pragma once

#include "base/parse.h"

/* Adds the online CPUs to the list. */
MUST_USE struct error *cpus_online(number_list *cpus);
/* Refuses a list that names a CPU which is not online. */
MUST_USE struct error *cpus_check_online(const number_list *cpus);

/* 0 for what the kernel does not say. */
struct cpu_place {
	i32 node, socket, die, core;
};

struct cpu_place cpu_place_of(i32 cpu);
