#include "kernel/cpus.h"

#include <ctype.h>
#include <stdio.h>

#include "base/file.h"

#define CPU_FOLDER "/sys/devices/system/cpu"
#define MOST_NODES 1024 /* that a kernel can be built for */

struct error *cpus_online(number_list *cpus)
{
	char line[4096];

	if (read_line(CPU_FOLDER "/online", line, sizeof line))
		return error_wrap(parse_number_list(line, cpus), CPU_FOLDER "/online");

	/* A container may lack /sys. The C library then asks /proc or the scheduler. */
	snprintf(line, sizeof line, "0-%ld", sysconf(_SC_NPROCESSORS_ONLN) - 1);
	return parse_number_list(line, cpus);
}

struct error *cpus_check_online(const number_list *cpus)
{
	AUTO_VEC number_list online = {0};

	TRY(cpus_online(&online));
	vec_for_each (cpu, cpus)
		if (!number_list_has(&online, *cpu))
			return error_hint(error_new("CPU %d is not online", *cpu),
					  CPU_FOLDER "/online lists those that are");
	return NULL;
}

void cpu_watch_deinit(struct cpu_watch *watch)
{
	u64_map_deinit(&watch->sessions);
}

/* The kernel makes a CPU's topology folder anew each time that it comes online. Never 0. */
static u64 session_of(i32 cpu)
{
	struct stat status;
	char path[128];

	snprintf(path, sizeof path, CPU_FOLDER "/cpu%d/topology", cpu);
	return stat(path, &status) == 0 ? status.st_ino : UINT64_MAX;
}

struct error *cpu_watch_look(struct cpu_watch *watch, number_list *arrived)
{
	AUTO_VEC number_list online = {0};

	TRY(cpus_online(&online));
	vec_for_each (entry, &watch->sessions.entries)
		if (!number_list_has(&online, (i32)entry->key))
			entry->value = 0;
	vec_for_each (cpu, &online) {
		struct map_entry *entry = u64_map_put(&watch->sessions, (u64)*cpu);
		u64 session = session_of(*cpu);

		TRY_ALLOC(entry && (entry->value == session || vec_push(arrived, *cpu)));
		entry->value = session;
	}
	return NULL;
}

static i32 topology_number(i32 cpu, const char *file)
{
	char path[128];
	i64 number;

	snprintf(path, sizeof path, CPU_FOLDER "/cpu%d/topology/%s", cpu, file);
	return read_number(path, &number) && number > 0 ? (i32)number : 0;
}

static i32 node_of(i32 cpu)
{
	char nodes[256], path[128];

	read_line("/sys/devices/system/node/possible", nodes, sizeof nodes);
	const char *last = strchr(nodes, '\0');
	while (last > nodes && isdigit((u8)last[-1]))
		last--;
	for (long node = MIN(strtol(last, NULL, 10), MOST_NODES - 1); node > 0; node--) {
		snprintf(path, sizeof path, CPU_FOLDER "/cpu%d/node%ld", cpu, node);
		if (access(path, F_OK) == 0)
			return (i32)node;
	}
	return 0;
}

struct cpu_place cpu_place_of(i32 cpu)
{
	return (struct cpu_place){
		.node = node_of(cpu),
		.socket = topology_number(cpu, "physical_package_id"),
		.die = topology_number(cpu, "die_id"),
		.core = topology_number(cpu, "core_id"),
	};
}
