#include "kernel/cgroup.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <mntent.h>
#include <regex.h>
#include <stdio.h>
#include <sys/inotify.h>

#include "base/file.h"
#include "base/table.h"

struct error *cgroup_mount_find(const char *mounts, struct cgroup_mount *mount)
{
	const char *path = mounts ? mounts : "/proc/self/mounts";
	FILE *table = setmntent(path, "re");
	struct mntent entry;
	char line[2 * PATH_MAX];

	if (!table)
		return error_errno(errno, "cannot open %s", path);
	mount->version = 0;
	while (mount->version != 1 && getmntent_r(table, &entry, line, sizeof line)) {
		if (same_text(entry.mnt_type, "cgroup") && hasmntopt(&entry, "perf_event"))
			mount->version = 1;
		else if (same_text(entry.mnt_type, "cgroup2") && !mount->version)
			mount->version = 2;
		else
			continue;
		snprintf(mount->path, sizeof mount->path, "%s", entry.mnt_dir);
	}
	endmntent(table);
	if (mount->version)
		return NULL;
	return error_hint(error_new("no cgroup hierarchy for perf events is mounted"),
			  "as root, run 'mount -t cgroup2 none /sys/fs/cgroup'");
}

/* Without the mount's path and without leading slashes, so "" for the root. */
static const char *relative_name(const struct cgroup_mount *mount, const char *name)
{
	size_t length = strlen(mount->path);

	if (starts_with(name, mount->path) && (!name[length] || name[length] == '/'))
		name += length;
	return name + strspn(name, "/");
}

/* False for a name that is empty, too long or leads out of the mount. */
static bool full_path(const struct cgroup_mount *mount, const char *name, char path[PATH_MAX])
{
	return snprintf(path, PATH_MAX, "%s/%s/", mount->path, relative_name(mount, name)) <
		       PATH_MAX &&
	       *name && !strstr(path, "/../");
}

struct error *cgroup_open(const struct cgroup_mount *mount, const char *name, int *fd)
{
	char path[PATH_MAX];

	if (!full_path(mount, name, path))
		return error_coded(error_new("'%s' is not the name of a cgroup", name), ENOENT);
	*fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (*fd >= 0)
		return NULL;
	int number = errno == ENOTDIR ? ENOENT : errno;
	struct error *error = error_errno(number, "cannot open the cgroup %s", name);
	if (number == ENOENT)
		return error_hint(error, "a cgroup's name is its path below %s", mount->path);
	return error;
}

/* Since Linux 5.5, which also brought the records that carry it, the id is the inode's number. */
struct error *cgroup_id(int fd, u64 *id)
{
	struct stat status;

	if (fstat(fd, &status) != 0)
		return error_errno(errno, "cannot identify a cgroup");
	*id = status.st_ino;
	return NULL;
}

bool cgroup_exists(const struct cgroup_mount *mount, const char *name, u64 id)
{
	char path[PATH_MAX];
	struct stat status;

	return full_path(mount, name, path) && stat(path, &status) == 0 && status.st_ino == id;
}

static struct error *read_processes(int fd, number_list *pids)
{
	AUTO_CLOSE int list_fd = openat(fd, "cgroup.procs", O_RDONLY | O_CLOEXEC);
	AUTO(buffer_deinit) struct buffer text = {0};
	long pid;

	if (list_fd >= 0)
		TRY(read_to_end(list_fd, 64 * MIB, &text));
	/* Those of other PID namespaces are listed as 0. */
	for (char *at = (char *)buffer_text(&text), *end; (pid = strtol(at, &end, 10)), end > at;
	     at = end)
		TRY_ALLOC(pid <= 0 || vec_push(pids, (i32)pid));
	return NULL;
}

struct error *cgroup_list_processes(int fd, number_list *pids, int *domain_fd)
{
	AUTO_DESTROY(error) struct error *error = read_processes(fd, pids);
	bool threaded = error && error_number(error) == EOPNOTSUPP;

	if (error && !threaded)
		return TAKE(error);
	AUTO_CLOSE int next = openat(fd, threaded ? ".." : ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (next < 0)
		return error_errno(errno, "cannot open its domain");
	if (threaded)
		return cgroup_list_processes(next, pids, domain_fd);
	*domain_fd = take_fd(&next);
	return NULL;
}

/* With cgroup v1, a process has a place in several hierarchies, and is at the root of most. */
static int rank_of(const char *controllers, const char *path)
{
	if (same_text(path, "/"))
		return 1;
	if (strstr(controllers, "perf_event"))
		return 4;
	return !*controllers ? 3 : same_text(controllers, "name=systemd") ? 2 : 0;
}

const char *cgroup_of_process(i32 pid, struct buffer *text)
{
	const char *found = NULL;
	char path[32];
	int best = 0;

	snprintf(path, sizeof path, "/proc/%d/cgroup", pid);
	error_destroy(read_file(path, 64 * KIB, text));
	/* NUMBER:CONTROLLERS:PATH */
	for (char *rest = text->size ? (char *)buffer_text(text) : NULL; rest;) {
		char *line = strsep(&rest, "\n");

		strsep(&line, ":");

		const char *controllers = strsep(&line, ":");
		if (line && rank_of(controllers, line) > best) {
			best = rank_of(controllers, line);
			found = line;
		}
	}
	return found;
}

void cgroup_list_deinit(struct cgroup_list *list)
{
	vec_deinit(&list->entries);
	arena_deinit(&list->arena);
}

static struct error *add_entry(struct cgroup_list *list, const char *parent, const char *name,
			       u64 id)
{
	struct cgroup_entry entry = {.id = id};

	entry.name = same_text(parent, "/") ? arena_strdup(&list->arena, name)
					    : arena_printf(&list->arena, "%s/%s", parent, name);
	TRY_ALLOC(entry.name && vec_push(&list->entries, entry));
	return NULL;
}

static void close_folder(DIR **folder)
{
	if (*folder)
		closedir(*folder);
}

static int compare_names(const void *a, const void *b)
{
	return strverscmp(((const struct cgroup_entry *)a)->name,
			  ((const struct cgroup_entry *)b)->name);
}

int cgroup_watch_open(void)
{
	return inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
}

bool cgroup_watch_drain(int watch_fd)
{
	char events[4 * KIB];
	bool any = false;

	while (read(watch_fd, events, sizeof events) > 0)
		any = true;
	return any;
}

/* Past the user's limit on watches, a new cgroup is found only by the next listing. */
static void watch(int watch_fd, const char *path)
{
	if (watch_fd >= 0)
		inotify_add_watch(watch_fd, path, IN_CREATE | IN_DELETE | IN_ONLYDIR);
}

/* A cgroup may go away at any moment, or be closed to this user. It then has no children. */
static struct error *add_children(const struct cgroup_mount *mount, const char *parent,
				  int watch_fd, struct cgroup_list *list)
{
	size_t first = list->entries.count;
	char path[PATH_MAX];
	struct stat status;

	if (!full_path(mount, parent, path))
		return NULL;
	watch(watch_fd, path);
	/* Most are leaves. The link count tells, and spares a pass over their many files. */
	if (stat(path, &status) != 0 || status.st_nlink == 2)
		return NULL;
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	AUTO(close_folder) DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	if (!folder)
		return errno == ENOENT || errno == EACCES
			       ? NULL
			       : error_errno(errno, "cannot list the cgroup %s", parent);
	take_fd(&fd);
	for (const struct dirent *child; (child = readdir(folder));)
		if (child->d_type == DT_DIR && !same_text(child->d_name, ".") &&
		    !same_text(child->d_name, ".."))
			TRY(add_entry(list, parent, child->d_name, child->d_ino));
	if (list->entries.count > first)
		qsort(list->entries.items + first, list->entries.count - first,
		      sizeof *list->entries.items, compare_names);
	return NULL;
}

static struct error *list_all(const struct cgroup_mount *mount, int watch_fd,
			      struct cgroup_list *list)
{
	size_t next = list->entries.count;
	AUTO_CLOSE int root_fd = -1;
	u64 id = 0;

	TRY(cgroup_open(mount, "/", &root_fd));
	TRY(cgroup_id(root_fd, &id));
	TRY(add_entry(list, "/", "/", id));
	for (; next < list->entries.count; next++)
		TRY(add_children(mount, list->entries.items[next].name, watch_fd, list));
	return NULL;
}

struct error *cgroup_list_all(const struct cgroup_mount *mount, struct cgroup_list *list)
{
	return list_all(mount, -1, list);
}

/* The search for the cgroups that match a list of patterns. */
struct cgroup_query {
	const struct cgroup_mount *mount;
	int watch_fd;
	struct cgroup_list all; /* filled when a pattern first needs it */
	struct u64_map seen;
	struct cgroup_list *matches;
	bool matched; /* the pattern in hand */
};

static void query_deinit(struct cgroup_query *query)
{
	cgroup_list_deinit(&query->all);
	u64_map_deinit(&query->seen);
}

static struct error *add_match(struct cgroup_query *query, const char *name, u64 id)
{
	query->matched = true;
	if (u64_map_find(&query->seen, id))
		return NULL;
	TRY_ALLOC(u64_map_put(&query->seen, id));
	return add_entry(query->matches, "/", name, id);
}

static void watch_ancestors(const struct cgroup_query *query, const char *name)
{
	char path[PATH_MAX];

	if (query->watch_fd < 0 || !full_path(query->mount, name, path))
		return;
	for (char *slash = path + strlen(query->mount->path); slash[1];
	     slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		watch(query->watch_fd, path);
		*slash = '/';
	}
}

static struct error *match_name(struct cgroup_query *query, const char *name)
{
	watch_ancestors(query, name);

	AUTO_CLOSE int fd = -1;
	AUTO_DESTROY(error) struct error *error = cgroup_open(query->mount, name, &fd);
	u64 id = 0;

	if (error)
		return error_number(error) == ENOENT ? NULL : TAKE(error);
	TRY(cgroup_id(fd, &id));
	name = relative_name(query->mount, name);
	return add_match(query, *name ? name : "/", id);
}

/* Goes down level by level, so that it lists only the cgroups that can lead to a match. */
static struct error *match_glob(struct cgroup_query *query, const char *parent, const char *pattern)
{
	AUTO(cgroup_list_deinit) struct cgroup_list children = {0};
	size_t length = strcspn(pattern, "/");
	const char *level = arena_text(&children.arena, pattern, length);
	const char *deeper = pattern + length + strspn(pattern + length, "/");

	TRY_ALLOC(level);
	TRY(add_children(query->mount, parent, query->watch_fd, &children));
	vec_for_each (child, &children.entries)
		if (fnmatch(level, path_base(child->name), 0) == 0)
			TRY(*deeper ? match_glob(query, child->name, deeper)
				    : add_match(query, child->name, child->id));
	return NULL;
}

static struct error *match_expression(struct cgroup_query *query, const char *pattern)
{
	regex_t compiled;
	regmatch_t match;
	char reason[128];

	if (!query->all.entries.count)
		TRY(list_all(query->mount, query->watch_fd, &query->all));
	int status = regcomp(&compiled, pattern, REG_EXTENDED);
	if (status != 0) {
		regerror(status, &compiled, reason, sizeof reason);
		return error_new("the cgroup pattern '%s' is malformed: %s", pattern, reason);
	}
	AUTO(regfree) regex_t expression = compiled;
	vec_for_each (entry, &query->all.entries)
		if (regexec(&expression, entry->name, 1, &match, 0) == 0 && match.rm_so == 0)
			TRY(add_match(query, entry->name, entry->id));
	return NULL;
}

static struct error *match_pattern(struct cgroup_query *query, const char *pattern)
{
	const char *relative = relative_name(query->mount, pattern);

	if (strpbrk(pattern, "^$(|+{") || strstr(pattern, ".*") || strstr(pattern, ".?"))
		return match_expression(query, relative);
	if (!strpbrk(pattern, "*?["))
		return match_name(query, pattern);
	return match_glob(query, "/", relative);
}

struct error *cgroup_watch_name(const struct cgroup_mount *mount, const char *name, int watch_fd,
				struct cgroup_list *list)
{
	AUTO(query_deinit) struct cgroup_query query = {mount, watch_fd, .matches = list};

	return match_name(&query, name);
}

struct error *cgroup_watch_matching(const struct cgroup_mount *mount, const char *patterns,
				    int watch_fd, struct cgroup_list *list)
{
	AUTO(query_deinit) struct cgroup_query query = {mount, watch_fd, .matches = list};
	AUTO_FREE char *copy = strdup(patterns);

	TRY_ALLOC(copy);
	for (char *rest = copy; rest;) {
		const char *pattern = strsep(&rest, ",");

		query.matched = false;
		TRY(match_pattern(&query, pattern));
		if (!query.matched && !list->unmatched)
			TRY_ALLOC(list->unmatched = arena_strdup(&list->arena, pattern));
	}
	return NULL;
}

struct error *cgroup_list_matching(const struct cgroup_mount *mount, const char *patterns,
				   struct cgroup_list *list)
{
	return cgroup_watch_matching(mount, patterns, -1, list);
}
