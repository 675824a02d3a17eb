/*
 * Gives hostile text to the readers of /proc, /sys, cgroups and tracefs.
 *
 * The input is a set of files, parted by form feeds. The first line of each is its name, which
 * stands for every path that ends in it. The linker sends perch's calls that open files here.
 */
#include <errno.h>

#include "base/cpu_limits.h"
#include "control/region.h"
#include "harness.h"
#include "kernel/cgroup.h"
#include "kernel/cpus.h"
#include "kernel/events/pmu.h"
#include "kernel/peek.h"
#include "kernel/permissions.h"
#include "kernel/ptrace/activity.h"
#include "kernel/task_stat.h"
#include "kernel/task_status.h"
#include "object/kernel/running.h"
#include "perfdata/records/features.h"
#include "perfdata/records/nodes.h"
#include "probe/lasting/registry.h"
#include "record/targets.h"

#define MOST_OPENED 200 /* or else each of 65,536 nodes would have its files */

static struct bytes files; /* no data between inputs, when calls pass through */
static unsigned opened;

static bool find_file(const char *path, struct bytes *contents)
{
	const char *name = path_base(path);
	size_t length = strlen(name);

	for (const u8 *at = files.data, *end = at + files.size, *stop; at < end; at = stop + 1) {
		stop = memchr(at, '\f', (size_t)(end - at)) ?: end;
		if ((size_t)(stop - at) > length && at[length] == '\n' &&
		    memcmp(at, name, length) == 0) {
			*contents =
				(struct bytes){at + length + 1, (size_t)(stop - at) - length - 1};
			return true;
		}
	}
	errno = ENOENT;
	return false;
}

static int open_file(const char *path)
{
	struct bytes contents;

	return opened++ < MOST_OPENED && find_file(path, &contents)
		       ? memory_file_of(contents.data, contents.size).fd
		       : -1;
}

int __real_open64(const char *path, int flags, int mode);
int __real_openat64(int folder, const char *path, int flags, int mode);
FILE *__real_fopen64(const char *path, const char *mode);
int __real_stat64(const char *path, struct stat *status);

int __wrap_open64(const char *path, int flags, int mode)
{
	return files.data ? open_file(path) : __real_open64(path, flags, mode);
}

int __wrap_openat64(int folder, const char *path, int flags, int mode)
{
	return files.data ? open_file(path) : __real_openat64(folder, path, flags, mode);
}

FILE *__wrap_fopen64(const char *path, const char *mode)
{
	if (!files.data)
		return __real_fopen64(path, mode);

	int fd = open_file(path);
	return fd < 0 ? NULL : fdopen(fd, mode);
}

int __wrap_stat64(const char *path, struct stat *status)
{
	if (!files.data)
		return __real_stat64(path, status);
	*status = (struct stat){.st_mode = S_IFREG};
	return find_file(path, &(struct bytes){0}) ? 0 : -1;
}

struct error *__wrap_tracefs_open(int *folder)
{
	return NULL;
}

static struct error *check_map(void *context, const struct proc_map *map)
{
	if (map->start >= map->end || strchr(map->path, '\n'))
		abort();
	return NULL;
}

static void read_process(i32 pid)
{
	AUTO(activity_close) struct activity activity = {pid};
	struct onlooker onlooker = {0};
	char name[THREAD_NAME_SIZE];
	i32 process, parent;

	proc_thread_name(pid, name);
	proc_thread_family(pid, &process, &parent);
	error_destroy(proc_each_map(pid, check_map, NULL));
	task_stat_read(pid, true, &(struct task_stat){0});
	proc_resident_size(pid);
	thread_status_read(pid, &(struct thread_status){0});
	peek_call(pid, &(struct blocked_call){0});
	thread_own_id(pid);
	time_namespace_offset(pid);
	error_destroy(advise_on_ptrace(error_new("refused"), pid));
	for (u64 second = 1; second <= 2; second++)
		activity_look(&activity, &onlooker, second * NS_PER_SECOND);
	activity_stack_start(&activity);
	activity_slept_since(&activity, 3 * NS_PER_SECOND);
	onlooker_settle(&onlooker);
	task_file_close(&onlooker.sched);
}

static void read_cgroups(i32 pid)
{
	AUTO(buffer_deinit) struct buffer folders = {0}, text = {0};
	AUTO_VEC number_list cpus = {0}, pids = {0};
	AUTO_CLOSE int domain = -1;

	if (cpu_allowance(pid) < 1)
		abort();
	cpu_quota_folders(pid, &folders);
	cpuset_add(pid, &cpus);
	container_id_in(path_base(cgroup_of_process(pid, &text) ?: ""));
	error_destroy(cgroup_list_processes(AT_FDCWD, &pids, &domain));
}

static struct error *check_module(void *last_end, const struct kernel_code *module)
{
	if (module->start < *(u64 *)last_end)
		abort();
	*(u64 *)last_end = module->start + module->size;
	return NULL;
}

static void read_machine(void)
{
	AUTO(recording_deinit) struct recording recording = {0};
	AUTO_VEC number_list cpus = {0};

	proc_kernel_text(&(struct kernel_code){0});
	error_destroy(proc_each_kernel_module(check_module, &(u64){0}));
	running_kernel_build_id();
	error_destroy(cpus_online(&cpus));
	cpu_place_of(0);
	error_destroy(recording_describe_host(&recording));
	error_destroy(recording_describe_nodes(&recording));
}

static void read_pmu(void)
{
	AUTO(event_list_deinit) struct event_list list = {0};
	const struct event_sources sources = {.pmu_root = "/nonexistent"};

	/* Without a PMU, libpfm4 would be asked for all of its names. */
	if (find_file("type", &(struct bytes){0}))
		error_destroy(event_list_parse(&list, "unit/named,mask=3/", &sources));
}

static void read_probes(void)
{
	AUTO(probe_lines_deinit) struct probe_lines lines = {0};

	error_destroy(probe_registry_read(&lines));
	vec_for_each (line, &lines.list) {
		AUTO(buffer_deinit) struct buffer text = {0};

		probe_line_format(&text, line);
		if (strchr(buffer_text(&text), '\n') != text.data + text.size - 1)
			abort();
	}
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	files = (struct bytes){data, size};
	opened = 0;
	read_process(getpid());
	read_cgroups(getpid());
	read_machine();
	read_pmu();
	read_probes();
	files = (struct bytes){0};

	/* With another C library the calls may have other names, and read the real files. */
	if (!opened)
		abort();
	return 0;
}
