#include "kernel/cpus.h"

#include <glob.h>
#include <stdio.h>

#include "base/file.h"

#define CPU_FOLDER "/sys/devices/system/cpu"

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

static i32 topology_number(i32 cpu, const char *file)
{
	char path[128];
	i64 number;

	snprintf(path, sizeof path, CPU_FOLDER "/cpu%d/topology/%s", cpu, file);
	return read_number(path, &number) && number > 0 ? (i32)number : 0;
}

static i32 node_of(i32 cpu)
{
	char pattern[128];
	AUTO(globfree) glob_t found = {0};

	snprintf(pattern, sizeof pattern, CPU_FOLDER "/cpu%d/node[0-9]*", cpu);
	if (glob(pattern, 0, NULL, &found) != 0)
		return 0;
	return (i32)strtol(path_base(found.gl_pathv[0]) + strlen("node"), NULL, 10);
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
