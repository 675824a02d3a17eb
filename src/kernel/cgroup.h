/*
 * The cgroup hierarchy that perf events follow: the v1 one with the perf_event controller where
 * that is mounted, otherwise the v2 one.
 *
 * A cgroup's name is its path below the mount, with or without a leading slash; "/" is the root.
 */
#pragma once

#include <limits.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "base/parse.h"

struct cgroup_mount {
	char path[PATH_MAX];
	unsigned version;
};

/* `mounts` is a file laid out like /proc/self/mounts, or NULL for that one. */
MUST_USE struct error *cgroup_mount_find(const char *mounts, struct cgroup_mount *mount);

/* Opens a cgroup for TARGET_CGROUP(). The name may also be a full path inside the mount. */
MUST_USE struct error *cgroup_open(const struct cgroup_mount *mount, const char *name, int *fd);

/* The number that samples and CGROUP records carry. No later cgroup gets the same one. */
MUST_USE struct error *cgroup_id(int fd, u64 *id);

/* False once the cgroup is removed, even if another has taken its name. */
bool cgroup_exists(const struct cgroup_mount *mount, const char *name, u64 id);

/*
 * Appends the processes of a cgroup, and opens the cgroup that they belong to. That is the one
 * itself, except that a threaded cgroup leaves its processes to a domain above it.
 */
MUST_USE struct error *cgroup_list_processes(int fd, number_list *pids, int *domain_fd);

/* The path of a process's cgroup, which lies in `text`; or NULL. `text` starts empty. */
const char *cgroup_of_process(i32 pid, struct buffer *text);

struct cgroup_entry {
	const char *name; /* without a leading slash, but "/" for the root */
	u64 id;
};

/* All zeros is an empty list. */
struct cgroup_list {
	VEC(struct cgroup_entry) entries;
	const char *unmatched; /* the first pattern that matched nothing, or NULL */
	struct arena arena;
};

void cgroup_list_deinit(struct cgroup_list *list);

/* Appends every cgroup that exists now, parents before their children. */
MUST_USE struct error *cgroup_list_all(const struct cgroup_mount *mount, struct cgroup_list *list);

/*
 * Appends the cgroups that exist now and match one of the patterns, which commas separate: in the
 * order of the patterns, and each once. A pattern is a name, a shell glob whose * stays within one
 * level, or, as in perf, an extended regular expression that matches from the start of the name.
 * It is the last if it has any of ^ $ ( | + { or a dot before * or ?.
 */
MUST_USE struct error *cgroup_list_matching(const struct cgroup_mount *mount, const char *patterns,
					    struct cgroup_list *list);

/* A descriptor that polls readable once a watched cgroup has gained or lost a child. -1 for none.
 */
int cgroup_watch_open(void);
/* Whether it was readable. */
bool cgroup_watch_drain(int watch_fd);

/* Lists like cgroup_list_matching(), and watches each cgroup below which a match could appear. */
MUST_USE struct error *cgroup_watch_matching(const struct cgroup_mount *mount, const char *patterns,
					     int watch_fd, struct cgroup_list *list);
/* The same for one name, which is taken literally. */
MUST_USE struct error *cgroup_watch_name(const struct cgroup_mount *mount, const char *name,
					 int watch_fd, struct cgroup_list *list);
