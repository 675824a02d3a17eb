#include "record/targets.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <regex.h>
#include <sched.h>
#include <stdio.h>

#include "base/file.h"
#include "base/table.h"
#include "kernel/cgroup.h"
#include "kernel/events/open.h"

static struct error *add_once(number_list *pids, i32 pid)
{
	vec_for_each (earlier, pids)
		if (*earlier == pid)
			return NULL;
	TRY_ALLOC(vec_push(pids, pid));
	return NULL;
}

static struct error *add_processes_of(const number_list *tasks, const char *kind, number_list *pids)
{
	vec_for_each (task, tasks) {
		i32 pid, parent;

		if (!proc_thread_family(*task, &pid, &parent))
			return error_new("there is no %s %d", kind, *task);
		TRY(add_once(pids, pid));
	}
	return NULL;
}

struct error *targets_find_threads_processes(const struct record_target *target, number_list *pids)
{
	return add_processes_of(&target->tids, "thread", pids);
}

/* Opening its maps takes the same right as watching it. */
static bool is_closed_to_us(i32 pid)
{
	char path[32];

	snprintf(path, sizeof path, "/proc/%d/maps", pid);

	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	return fd < 0 && (errno == EACCES || errno == EPERM);
}

static struct error *add_open_ones(const process_table *found, number_list *pids,
				   const struct notes *notes)
{
	size_t closed = 0;

	vec_for_each (process, found) {
		if (is_closed_to_us(process->id))
			closed++;
		else
			TRY(add_once(pids, process->id));
	}
	if (closed && !pids->count)
		return error_hint(
			error_new("you may watch none of the %zu processes that match", closed),
			"run as their owner or as root");
	if (closed)
		note_warning(notes,
			     "%zu of the processes are left out, since you may not watch them: run "
			     "as root",
			     closed);
	return NULL;
}

struct error *targets_list_descendants(const number_list *pids, process_table *descendants)
{
	AUTO(u64_map_deinit) struct u64_map family = {0};
	AUTO_VEC process_table all = {0};
	i32 self = getpid();

	TRY(process_table_read(&all));
	vec_for_each (pid, pids)
		TRY_ALLOC(u64_map_put(&family, (u32)*pid));
	/* A child's id is mostly above its parent's, so this takes few passes. */
	for (size_t known = 0; known < family.entries.count;) {
		known = family.entries.count;
		vec_for_each (process, &all)
			if (process->id != self && u64_map_find(&family, (u32)process->parent) &&
			    !u64_map_find(&family, (u32)process->id))
				TRY_ALLOC(u64_map_put(&family, (u32)process->id) &&
					  vec_push(descendants, *process));
	}
	return NULL;
}

struct error *targets_add_descendants(number_list *pids, const struct notes *notes)
{
	AUTO_VEC process_table descendants = {0};

	TRY(targets_list_descendants(pids, &descendants));
	return add_open_ones(&descendants, pids, notes);
}

/* The kernel keeps 15 bytes of a name, so a longer one is taken from the command line. */
static bool is_called(const struct task_stat *process, const regex_t *pattern)
{
	char path[32], program[PATH_MAX];

	snprintf(path, sizeof path, "/proc/%d/cmdline", process->id);
	return regexec(pattern, process->name, 0, NULL, 0) == 0 ||
	       (strlen(process->name) == 15 && read_line(path, program, sizeof program) &&
		starts_with(path_base(program), process->name) &&
		regexec(pattern, path_base(program), 0, NULL, 0) == 0);
}

static struct error *find_by_name(const char *pattern, const process_table *all,
				  process_table *found)
{
	regex_t compiled;
	char reason[128];
	int status = regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB);

	if (status != 0) {
		regerror(status, &compiled, reason, sizeof reason);
		return error_new("--name: '%s' is no regular expression: %s", pattern, reason);
	}

	AUTO(regfree) regex_t expression = compiled;
	struct nearest nearest = {.typed = pattern};
	size_t before = found->count;
	vec_for_each (process, all) {
		nearest_offer(&nearest, process->name);
		if (is_called(process, &expression))
			TRY_ALLOC(vec_push(found, *process));
	}
	if (found->count > before)
		return NULL;

	struct error *error = error_new("no process has a name that matches '%s'", pattern);
	return nearest.best ? error_hint(error, "did you mean '%s'?", nearest.best) : error;
}

static struct error *find_uid(const char *user, u64 *uid)
{
	struct passwd entry, *found = NULL;
	char text[4 * KIB];

	if (!user[strspn(user, "0123456789")])
		return parse_u64(user, uid);
	getpwnam_r(user, &entry, text, sizeof text, &found);
	if (!found)
		return error_new("there is no user '%s'", user);
	*uid = found->pw_uid;
	return NULL;
}

static struct error *find_by_user(const char *user, const process_table *all, process_table *found)
{
	size_t before = found->count;
	u64 uid;

	TRY(find_uid(user, &uid));
	vec_for_each (process, all) {
		struct stat status;
		char path[32];

		snprintf(path, sizeof path, "/proc/%d", process->id);
		if (stat(path, &status) == 0 && status.st_uid == uid)
			TRY_ALLOC(vec_push(found, *process));
	}
	return found->count > before ? NULL : error_new("the user '%s' has no process", user);
}

/* As for systemctl, a name without a type means a service. */
static bool names_unit(const char *folder, const char *unit)
{
	return starts_with(folder, unit) && (same_text(folder + strlen(unit), ".service") ||
					     (same_text(folder, unit) && strchr(unit, '.')));
}

/* ID, or RUNTIME-ID and the like with or without ".scope". conmon only watches over a container. */
const char *container_id_in(const char *folder)
{
	size_t length = strlen(folder) - (ends_with(folder, ".scope") ? strlen(".scope") : 0);

	if (length < CONTAINER_ID_LENGTH || strstr(folder, "conmon"))
		return NULL;

	const char *whole = folder + length - CONTAINER_ID_LENGTH;
	bool stands_alone = whole == folder || !isalnum((unsigned char)whole[-1]);
	return stands_alone && strspn(whole, "0123456789abcdef") == CONTAINER_ID_LENGTH ? whole
											: NULL;
}

static bool names_container(const char *folder, const char *id)
{
	const char *whole = container_id_in(folder);

	return whole && starts_with(whole, id);
}

/* Looks for the target's unit or container among the folders of cgroups' paths. */
struct group_search {
	const struct record_target *target;
	char found[NAME_MAX + 1]; /* the folder's name */
	bool ambiguous;
};

static const char *group_kind(const struct record_target *target)
{
	return target->unit ? "unit" : "container";
}

static bool search_folder(struct group_search *search, const char *folder)
{
	const struct record_target *target = search->target;

	if (target->unit ? !names_unit(folder, target->unit)
			 : !names_container(folder, target->container))
		return false;
	search->ambiguous |= *search->found && !same_text(search->found, folder);
	snprintf(search->found, sizeof search->found, "%s", folder);
	return true;
}

static struct error *check_unique(const struct group_search *search)
{
	const struct record_target *target = search->target;

	if (!search->ambiguous)
		return NULL;
	return error_hint(error_new("more than one %s matches '%s'", group_kind(target),
				    target->unit ?: target->container),
			  "give more of it");
}

/* In any hierarchy, since with cgroup v1 systemd has one of its own. */
static bool is_member(struct group_search *search, i32 pid)
{
	AUTO(buffer_deinit) struct buffer text = {0};
	char path[32];

	snprintf(path, sizeof path, "/proc/%d/cgroup", pid);
	error_destroy(read_file(path, 64 * KIB, &text));
	for (char *rest = text.size ? (char *)buffer_text(&text) : NULL; rest;)
		if (search_folder(search, strsep(&rest, "/\n")))
			return true;
	return false;
}

static struct error *find_members(const struct record_target *target, const process_table *all,
				  process_table *found)
{
	struct group_search search = {target};

	vec_for_each (process, all)
		if (is_member(&search, process->id))
			TRY_ALLOC(vec_push(found, *process));
	if (!*search.found)
		return error_hint(error_new("no process runs in the %s '%s'", group_kind(target),
					    target->unit ?: target->container),
				  target->unit ? "'systemctl list-units' shows the names"
					       : "give the start of its id, as 'docker ps' or "
						 "'crictl ps' shows it");
	return check_unique(&search);
}

static bool may_watch_cgroup(const struct cgroup_mount *mount, const char *name)
{
	struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
				       .config = PERF_COUNT_SW_DUMMY,
				       .disabled = 1,
				       .exclude_kernel = 1,
				       .exclude_hv = 1};
	AUTO_CLOSE int cgroup_fd = -1;
	AUTO_DESTROY(error) struct error *error = cgroup_open(mount, name, &cgroup_fd);
	AUTO_CLOSE int fd =
		error ? -1
		      : event_open_exactly(&attr, TARGET_CGROUP(cgroup_fd, sched_getcpu()), -1);

	return fd >= 0;
}

struct error *targets_find_cgroup(const struct record_options *options, char **cgroup)
{
	AUTO(cgroup_list_deinit) struct cgroup_list all = {0};
	struct group_search search = {&options->target};
	struct cgroup_mount mount;
	const char *name = NULL;
	unsigned matches = 0;

	AUTO_DESTROY(error)
	struct error *error = cgroup_mount_find(NULL, &mount) ?: cgroup_list_all(&mount, &all);
	vec_for_each (entry, &all.entries) {
		if (search_folder(&search, path_base(entry->name))) {
			name = entry->name;
			matches++;
		}
	}
	TRY(check_unique(&search));
	/* Several users may each run a unit of one name, and a comma would part the name in two. */
	if (matches == 1 && !strchr(name, ',') && options->sampling.sampler != SAMPLER_TIMER &&
	    may_watch_cgroup(&mount, name))
		TRY_ALLOC(*cgroup = strdup(name));
	return NULL;
}

static void remove_ourselves(process_table *all)
{
	i32 self = getpid();

	for (size_t i = all->count; i--;)
		if (all->items[i].id == self || all->items[i].parent == self)
			all->items[i] = all->items[--all->count];
}

static struct error *search(const struct record_options *options, number_list *pids)
{
	const struct record_target *target = &options->target;
	AUTO_VEC process_table all = {0};
	AUTO_VEC process_table found = {0};

	TRY(process_table_read(&all));
	remove_ourselves(&all);
	if (target->name)
		TRY(find_by_name(target->name, &all, &found));
	if (target->user)
		TRY(find_by_user(target->user, &all, &found));
	if (target->unit || target->container)
		TRY(find_members(target, &all, &found));
	TRY(add_open_ones(&found, pids, options->notes));
	note_info(options->notes, "%zu %s, such as %s (%d)", found.count,
		  found.count == 1 ? "process matches" : "processes match", found.items[0].name,
		  found.items[0].id);
	return NULL;
}

struct error *targets_find_processes(const struct record_options *options, number_list *pids)
{
	const struct record_target *target = &options->target;

	TRY(add_processes_of(&target->pids, "process", pids));
	if (target->name || target->user || target->unit || target->container)
		TRY(search(options, pids));
	return target->tree ? targets_add_descendants(pids, options->notes) : NULL;
}
