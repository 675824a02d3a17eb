/*
 * Finds a process's marker memory through /proc. That reaches into containers, needs nothing from
 * the process, and leaves it to the kernel to admit only the same user or root.
 */
#include "control/tracee.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/file.h"
#include "kernel/proc.h"
#include "kernel/task_status.h"

#define MEMORY_LINK "/memfd:" TRACE_MEMORY_NAME " (deleted)"

struct region_query {
	struct tracee *tracee;
	i32 own_pid;
};

static void close_folder(DIR **folder)
{
	if (*folder)
		closedir(*folder);
}

void tracee_deinit(struct tracee *tracee)
{
	vec_for_each (region, &tracee->regions)
		region_destroy(*region);
	vec_deinit(&tracee->regions);
}

static struct error *tracee_adopt(struct tracee *tracee, struct region **region)
{
	TRY_ALLOC(vec_push(&tracee->regions, *region));
	*region = NULL;
	return NULL;
}

static bool tracee_has_memory(const struct tracee *tracee, const struct region *region)
{
	struct stat new, known;

	vec_for_each (other, &tracee->regions)
		if (fstat(region->fd, &new) == 0 && fstat((*other)->fd, &known) == 0 &&
		    new.st_ino == known.st_ino)
			return true;
	return false;
}

/* A process that controls or records others holds their memory too. */
static struct error *try_memory(struct region_query *search, const char *path)
{
	AUTO_DESTROY(region) struct region *region = NULL;

	TRY(region_open_memory(path, search->tracee->pid, &region));
	if (!region || LOAD(region->registry->header.pid, RELAXED) != search->own_pid ||
	    tracee_has_memory(search->tracee, region))
		return NULL;
	return tracee_adopt(search->tracee, &region);
}

static struct error *denied(int number)
{
	return error_hint(error_errno(number, "cannot look into it"),
			  "only its own user and root may control or read a process");
}

static struct error *search_descriptors(struct region_query *search)
{
	char path[sizeof "/proc/2147483647/fd/" + NAME_MAX], link[sizeof MEMORY_LINK];
	int length = snprintf(path, sizeof path, "/proc/%d/fd/", search->tracee->pid);
	AUTO(close_folder) DIR *folder = opendir(path);

	if (!folder)
		return denied(errno);
	for (const struct dirent *entry; (entry = readdir(folder));) {
		ssize_t size = readlinkat(dirfd(folder), entry->d_name, link, sizeof link);

		if (size < 0 && errno == EACCES)
			return denied(errno);
		if (size != sizeof link - 1 || memcmp(link, MEMORY_LINK, size) != 0)
			continue;
		snprintf(path + length, sizeof path - length, "%s", entry->d_name);
		TRY(try_memory(search, path));
	}
	return NULL;
}

static struct error *try_map(void *context, const struct proc_map *map)
{
	struct region_query *search = context;
	char path[96];

	if (map->offset || !same_text(map->path, MEMORY_LINK))
		return NULL;
	snprintf(path, sizeof path, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, search->tracee->pid,
		 map->start, map->end);
	struct error *error = try_memory(search, path);
	if (!error || error_number(error) != EPERM)
		return error;
	return error_hint(error_wrap(error, "it has closed the marker library's descriptor"),
			  "run perch as root, or start the program under perch record --markers");
}

static struct error *search_process(struct tracee *tracee)
{
	struct region_query search = {tracee, thread_own_id(tracee->pid)};

	TRY(search_descriptors(&search));
	return tracee->regions.count ? NULL : proc_each_map(tracee->pid, try_map, &search);
}

struct error *tracee_open(i32 pid, struct tracee *result)
{
	AUTO(tracee_deinit) struct tracee tracee = {0};
	i32 parent;
	bool exists = proc_thread_family(pid, &tracee.pid, &parent);
	AUTO_DESTROY(error) struct error *error = exists ? search_process(&tracee) : NULL;

	if (!exists || !thread_own_id(tracee.pid))
		return error_hint(error_errno(ESRCH, "process %d", pid),
				  "if it had a buffer path, name that folder instead of the PID");
	if (error)
		return error_wrap(TAKE(error), "process %d", pid);
	if (!tracee.regions.count)
		return error_hint(
			error_new("process %d does not use the marker library", pid),
			"link it with perch-trace; perch ctl --list shows the processes that are");
	*result = tracee;
	tracee = (struct tracee){0};
	return NULL;
}

struct error *tracees_add_process(tracee_list *tracees, i32 pid)
{
	TRY_ALLOC(vec_reserve(tracees, 1));
	TRY(tracee_open(pid, &tracees->items[tracees->count]));
	tracees->count++;
	return NULL;
}

static struct error *add_file(tracee_list *tracees, const char *path)
{
	AUTO_DESTROY(region) struct region *region = NULL;
	AUTO_CLOSE int fd = -1;

	TRY(open_regular(path, &fd, NULL));
	TRY(error_wrap(region_open_file(fd, &region), "cannot read %s", path));
	TRY_ALLOC(vec_reserve(tracees, 1));
	struct tracee tracee = {.pid = region->pid};
	TRY(tracee_adopt(&tracee, &region));
	tracees->items[tracees->count++] = tracee;
	return NULL;
}

static int is_buffer_file(const struct dirent *entry)
{
	return ends_with(entry->d_name, TRACE_FILE_SUFFIX);
}

static struct error *add_file_in(tracee_list *tracees, const char *folder, const char *name)
{
	AUTO(buffer_deinit) struct buffer path = {0};

	buffer_printf(&path, "%s/%s", folder, name);
	TRY(buffer_check(&path));
	return add_file(tracees, buffer_text(&path));
}

struct error *tracees_add_files(tracee_list *tracees, const char *path)
{
	AUTO_FREE struct dirent **entries = NULL;
	int count = scandir(path, &entries, is_buffer_file, versionsort);
	struct error *error = NULL;

	if (count < 0)
		return add_file(tracees, path);
	if (!count)
		return error_new("%s holds no file named *" TRACE_FILE_SUFFIX, path);
	for (int i = 0; i < count; i++) {
		error = error_first(error, add_file_in(tracees, path, entries[i]->d_name));
		free(entries[i]);
	}
	return error;
}

void tracees_deinit(tracee_list *tracees)
{
	vec_for_each (tracee, tracees)
		tracee_deinit(tracee);
	vec_deinit(tracees);
}

struct error *tracee_refresh(const struct tracee *tracee)
{
	vec_for_each (region, &tracee->regions)
		TRY(region_refresh(*region));
	return NULL;
}

struct listed {
	const struct marker *marker;
	bool enabled;
};

static int compare_listed(const void *left, const void *right)
{
	const struct marker *a = ((const struct listed *)left)->marker,
			    *b = ((const struct listed *)right)->marker;
	int order = strcmp(a->path, b->path);

	return order ? order : strcmp(a->description.text, b->description.text);
}

struct error *tracee_each_marker(const struct tracee *tracee, marker_visitor *visit, void *context)
{
	AUTO_VEC VEC(struct listed) list = {0};
	AUTO(buffer_deinit) struct buffer format = {0};

	TRY(tracee_refresh(tracee));
	vec_for_each (region, &tracee->regions)
		vec_for_each (marker, &(*region)->markers)
			TRY_ALLOC(vec_push(
				&list,
				(struct listed){*marker, region_marker_enabled(*region, *marker)}));
	vec_sort(&list, compare_listed);
	vec_for_each (entry, &list) {
		format.size = 0;
		marker_describe(&format, entry->marker);
		visit(context, entry->marker->path, entry->enabled, buffer_text(&format));
	}
	return buffer_check(&format);
}

bool tracee_alive(const struct tracee *tracee)
{
	vec_for_each (region, &tracee->regions)
		if (region_alive(*region))
			return true;
	return false;
}

enum trace_state tracee_state(const struct tracee *tracee)
{
	enum trace_state state = TRACE_NONE;

	vec_for_each (region, &tracee->regions)
		state = MAX(state, region_state(*region));
	return state;
}
