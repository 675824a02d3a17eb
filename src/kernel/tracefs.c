#include "kernel/tracefs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "base/parse.h"
#include "base/table.h"

#define USUAL_MOUNT "/sys/kernel/tracing"
#define FILE_LIMIT (16 * MIB)

static bool is_tracefs(const char *path)
{
	struct statfs status;

	return statfs(path, &status) == 0 && status.f_type == TRACEFS_MAGIC;
}

static bool find_mount(char path[PATH_MAX])
{
	/* The second is mounted by looking at it, where debugfs is. */
	static const char *const usual[] = {USUAL_MOUNT, "/sys/kernel/debug/tracing"};
	char line[2 * PATH_MAX];
	struct mntent mount;
	bool found = false;

	for (size_t i = 0; i < ARRAY_SIZE(usual); i++)
		if (is_tracefs(strcpy(path, usual[i])))
			return true;
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	if (!mounts)
		return false;
	while (!found && getmntent_r(mounts, &mount, line, sizeof line)) {
		snprintf(path, PATH_MAX, "%s", mount.mnt_dir);
		found = same_text(mount.mnt_type, "tracefs") && is_tracefs(path);
	}
	endmntent(mounts);
	return found;
}

struct error *tracefs_open(int *folder)
{
	char path[PATH_MAX];

	if (!find_mount(path))
		return error_hint(error_new("tracefs is not mounted"),
				  "as root, run: mount -t tracefs tracefs " USUAL_MOUNT);
	AUTO_CLOSE int opened = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (opened < 0 || faccessat(opened, "events/header_page", R_OK, AT_EACCESS) != 0)
		return error_hint(error_errno(errno, "cannot read %s", path),
				  "run as root, or let a group in: mount -o "
				  "remount,gid=GROUP,mode=750 %s",
				  path);
	*folder = take_fd(&opened);
	return NULL;
}

bool tracefs_usable(void)
{
	AUTO_CLOSE int folder = -1;
	AUTO_DESTROY(error) struct error *error = tracefs_open(&folder);

	return !error;
}

static struct error *read_file_in(int folder, const char *path, struct buffer *out)
{
	AUTO_CLOSE int fd = openat(folder, path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return error_errno(errno, "cannot open %s in tracefs", path);
	TRY(error_wrap(read_to_end(fd, FILE_LIMIT, out), "cannot read %s in tracefs", path));
	return buffer_check(out);
}

void tracepoint_list_deinit(struct tracepoint_list *list)
{
	vec_deinit(&list->found);
	arena_deinit(&list->arena);
}

/* Passes over a folder without an id: a tracepoint that perf cannot use, or a probe just gone. */
static struct error *add_tracepoint(int folder, const char *system, const char *name,
				    struct tracepoint_list *list)
{
	char path[PATH_MAX], digits[24] = "";

	snprintf(path, sizeof path, "events/%s/%s/id", system, name);
	AUTO_CLOSE int fd = openat(folder, path, O_RDONLY | O_CLOEXEC);
	if (fd < 0 || read(fd, digits, sizeof digits - 1) <= 0)
		return NULL;

	struct kernel_tracepoint found = {arena_printf(&list->arena, "%s:%s", system, name),
					  strtoull(digits, NULL, 10)};
	TRY_ALLOC(found.name && vec_push(&list->found, found));
	return NULL;
}

/* Interns the names of the folders in `path` that match a glob. Without a wildcard, only that. */
static struct error *match_folders(int folder, const char *path, const char *glob,
				   struct interner *names)
{
	if (!strpbrk(glob, "*?[")) {
		TRY_ALLOC(strchr(glob, '/') || intern_text(names, glob));
		return NULL;
	}
	AUTO_CLOSE int fd = openat(folder, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0)
		return errno == ENOENT ? NULL
				       : error_errno(errno, "cannot list %s in tracefs", path);
	DIR *listing = fdopendir(fd);
	TRY_ALLOC(listing);
	take_fd(&fd);

	bool kept = true;
	for (struct dirent *entry; kept && (entry = readdir(listing));)
		if (entry->d_type == DT_DIR && entry->d_name[0] != '.' &&
		    fnmatch(glob, entry->d_name, 0) == 0)
			kept = intern_text(names, entry->d_name);
	closedir(listing);
	TRY_ALLOC(kept);
	return NULL;
}

static struct error *list_system(int folder, const char *system, const char *glob,
				 struct tracepoint_list *list)
{
	AUTO(interner_deinit) struct interner names = {0};
	char path[PATH_MAX];

	snprintf(path, sizeof path, "events/%s", system);
	TRY(match_folders(folder, path, glob, &names));
	vec_for_each (name, &names.entries)
		TRY(add_tracepoint(folder, system, name->text, list));
	return NULL;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct kernel_tracepoint *)a)->name,
		      ((const struct kernel_tracepoint *)b)->name);
}

struct error *tracefs_list(const char *system, const char *name, struct tracepoint_list *list)
{
	AUTO(interner_deinit) struct interner systems = {0};
	AUTO_CLOSE int folder = -1;
	size_t first = list->found.count;

	TRY(tracefs_open(&folder));
	TRY(match_folders(folder, "events", system, &systems));
	vec_for_each (matched, &systems.entries)
		TRY(list_system(folder, matched->text, name, list));
	if (list->found.count > first)
		qsort(list->found.items + first, list->found.count - first,
		      sizeof *list->found.items, compare_names);
	return NULL;
}

static struct error *no_such_tracepoint(const char *system, const char *name)
{
	AUTO(tracepoint_list_deinit) struct tracepoint_list all = {0};
	struct nearest nearest = {.typed = arena_printf(&all.arena, "%s:%s", system, name)};

	TRY_ALLOC(nearest.typed);
	TRY(tracefs_list("*", "*", &all));
	vec_for_each (tracepoint, &all.found)
		nearest_offer(&nearest, tracepoint->name);

	struct error *error = error_new("no tracepoint matches %s", nearest.typed);
	if (nearest.best)
		return error_hint(error, "did you mean %s?", nearest.best);
	return error_hint(error, "`perch list tracepoint` shows this kernel's tracepoints");
}

struct error *tracefs_match(const char *system, const char *name, struct tracepoint_list *list)
{
	size_t before = list->found.count;

	TRY(tracefs_list(system, name, list));
	return list->found.count > before ? NULL : no_such_tracepoint(system, name);
}

struct error *tracefs_id(const char *system, const char *name, u64 *id)
{
	AUTO(tracepoint_list_deinit) struct tracepoint_list list = {0};

	TRY(tracefs_list(system, name, &list));
	if (!list.found.count)
		return no_such_tracepoint(system, name);
	*id = list.found.items[0].id;
	return NULL;
}

static const char *name_of_id(const struct tracepoint_list *list, u64 id)
{
	vec_for_each (tracepoint, &list->found)
		if (tracepoint->id == id)
			return tracepoint->name;
	return NULL;
}

/* Most events are called after their tracepoints, or are our probes. Reading every id is slow. */
static struct error *identify(int folder, const struct event *event, struct tracepoint_list *known,
			      const char **name)
{
	char system[NAME_MAX + 1], tracepoint[NAME_MAX + 1];

	if (event->name && sscanf(event->name, "%255[^:/]:%255[^:/]", system, tracepoint) == 2)
		TRY(add_tracepoint(folder, system, tracepoint, known));
	if (!name_of_id(known, event->attr.config))
		TRY(tracefs_list(PROBE_GROUP_PREFIX "*", "*", known));
	if (!name_of_id(known, event->attr.config))
		TRY(tracefs_list("*", "*", known));
	*name = name_of_id(known, event->attr.config);
	return *name ? NULL : error_new("no tracepoint has the id %llu", event->attr.config);
}

static struct error *add_format(int folder, const char *name, u64 id,
				struct tracing_builder *builder)
{
	AUTO(buffer_deinit) struct buffer format = {0};
	char system[NAME_MAX + 1], path[PATH_MAX];
	int length = (int)strcspn(name, ":");

	snprintf(system, sizeof system, "%.*s", length, name);
	snprintf(path, sizeof path, "events/%s/%s/format", system, name + length + 1);
	TRY(read_file_in(folder, path, &format));
	return tracing_builder_add(builder, id, system, buffer_text(&format));
}

struct error *tracefs_add_formats(const char *system, const char *name,
				  struct tracing_builder *builder)
{
	AUTO(tracepoint_list_deinit) struct tracepoint_list list = {0};
	AUTO_CLOSE int folder = -1;

	TRY(tracefs_open(&folder));
	TRY(tracefs_list(system, name, &list));
	vec_for_each (tracepoint, &list.found)
		if (!tracing_builder_has(builder, tracepoint->id))
			TRY(add_format(folder, tracepoint->name, tracepoint->id, builder));
	return NULL;
}

struct error *tracefs_describe(const struct recording *recording, struct tracing_builder *builder)
{
	AUTO(tracepoint_list_deinit) struct tracepoint_list known = {0};
	AUTO_CLOSE int folder = -1;

	vec_for_each (event, &recording->events) {
		const struct perf_event_attr *attr = &(*event)->attr;
		const char *name;

		if (attr->type != PERF_TYPE_TRACEPOINT ||
		    tracing_builder_has(builder, attr->config))
			continue;
		if (folder < 0)
			TRY(tracefs_open(&folder));
		TRY(identify(folder, *event, &known, &name));
		TRY(add_format(folder, name, attr->config, builder));
	}
	/*
	 * Without these, the few fields that point to the kernel's own strings show as addresses.
	 */
	if (folder >= 0 && !builder->kernel_strings.size)
		error_destroy(read_file_in(folder, "printk_formats", &builder->kernel_strings));
	return NULL;
}
