#include "record/sources/throttling.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/cpu_limits.h"
#include "kernel/proc.h"
#include "perfdata/own/off_cpu.h"
#include "perfdata/records/encode.h"

/* A process may move, and a cgroup may get a quota, at any time. */
#define LOOK_AGAIN_NS (500 * NS_PER_MS)
#define LOOKS_PER_ROUND 4
#define MOST_GROUPS 64

/* A cgroup with a quota. */
struct limited_group {
	char *folder;
	int statistics;
	u64 read_at, throttled_ns;
	VEC(i32) members;
};

static void group_deinit(struct limited_group *group)
{
	free(group->folder);
	close(group->statistics);
	vec_deinit(&group->members);
}

void throttle_watch_deinit(struct throttle_watch *watch)
{
	vec_for_each (group, &watch->groups)
		group_deinit(group);
	vec_deinit(&watch->groups);
	u64_map_deinit(&watch->looked_at);
	vec_deinit(&watch->ended);
}

struct error *throttle_watch_prepare(struct throttle_watch *watch, struct plan *plan)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_period = 1,
		.sample_type =
			PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD,
	};
	struct planned_event *planned;

	TRY(plan_add_synthetic(plan, &attr, OFF_CPU_THROTTLED, &planned));
	watch->planned = planned;
	return NULL;
}

/* False once the cgroup is gone. Version 1 counts nanoseconds, and version 2 microseconds. */
static bool read_group(const struct throttle_watch *watch, struct limited_group *group)
{
	char text[1024];
	ssize_t size = pread(group->statistics, text, sizeof text - 1, 0);

	text[MAX(size, 0)] = '\0';
	if (!strstr(text, "\nthrottled_"))
		return false;
	group->throttled_ns = proc_field(text, "\nthrottled_usec", 0, 10) * NS_PER_US
				      ?: proc_field(text, "\nthrottled_time", 0, 10);
	group->read_at = clock_ns(watch->planned->event.attr.clockid);
	return true;
}

/* `*found` is NULL if it cannot be watched. */
static struct error *find_group(struct throttle_watch *watch, const char *folder,
				struct limited_group **found)
{
	*found = NULL;
	vec_for_each (group, &watch->groups)
		if (same_text(group->folder, folder))
			*found = group;
	if (*found || watch->groups.count == MOST_GROUPS)
		return NULL;

	AUTO_CLOSE int directory = open(folder, O_PATH | O_CLOEXEC);
	struct limited_group group = {.statistics =
					      openat(directory, "cpu.stat", O_RDONLY | O_CLOEXEC)};

	if (group.statistics < 0)
		return NULL;
	if (!(group.folder = strdup(folder)) || !vec_push(&watch->groups, group)) {
		group_deinit(&group);
		return error_no_memory();
	}
	*found = &vec_last(&watch->groups);
	read_group(watch, *found);
	return NULL;
}

static void leave_groups(struct throttle_watch *watch, i32 pid)
{
	vec_for_each (group, &watch->groups)
		vec_for_each (member, &group->members)
			if (*member == pid)
				*member = group->members.items[--group->members.count];
}

static struct error *look_up(struct throttle_watch *watch, i32 pid, u64 time)
{
	AUTO(buffer_deinit) struct buffer folders = {0};
	struct map_entry *last = u64_map_find(&watch->looked_at, (u32)pid);

	if ((last && time < last->value + LOOK_AGAIN_NS) || watch->looks == LOOKS_PER_ROUND)
		return NULL;
	watch->looks++;
	TRY_ALLOC(last = u64_map_put(&watch->looked_at, (u32)pid));
	last->value = time;
	if (!cpu_quota_folders(pid, &folders))
		return NULL; /* it has ended, and stays where it was until its exit is read */
	TRY(buffer_check(&folders));
	leave_groups(watch, pid);
	for (size_t at = 0; at < folders.size; at += strlen(folders.data + at) + 1) {
		struct limited_group *group;

		TRY(find_group(watch, folders.data + at, &group));
		TRY_ALLOC(!group || vec_push(&group->members, pid));
	}
	return NULL;
}

/* A process that is held back is first preempted. One that is moved is usually about to exec. */
struct error *throttle_watch_take(struct throttle_watch *watch, const struct plan *plan,
				  const struct record *record)
{
	u32 type = record_type(record);
	struct comm_record comm;
	struct task_record task;
	struct sample_id id;

	if ((type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE) &&
	    switch_leaves(record) && !switch_blocks(record) &&
	    decode_sample_id(record, plan_event(plan, record->event), &id) && id.pid > 0)
		return look_up(watch, id.pid, record->time);
	if (type == PERF_RECORD_COMM && decode_comm(record, &comm) && comm.exec) {
		u64_map_remove(&watch->looked_at, (u32)comm.pid);
		return look_up(watch, comm.pid, record->time);
	}
	if (type == PERF_RECORD_EXIT && decode_task(record, &task) && task.pid == task.tid) {
		u64_map_remove(&watch->looked_at, (u32)task.pid);
		/* Its last wait may be told of only by this round's look. */
		TRY_ALLOC(!watch->groups.count || vec_push(&watch->ended, task.pid));
	}
	return NULL;
}

void throttle_watch_look(struct throttle_watch *watch, struct buffer *records)
{
	for (size_t i = watch->groups.count; i--;) {
		struct limited_group *group = &watch->groups.items[i], before = *group;

		if (!group->members.count || !read_group(watch, group)) {
			group_deinit(group);
			*group = watch->groups.items[--watch->groups.count];
			continue;
		}
		vec_for_each (member, &group->members)
			if (group->throttled_ns > before.throttled_ns)
				encode_sample(
					records, &watch->planned->event,
					&(struct sample){
						.time = group->read_at,
						.period = group->throttled_ns - before.throttled_ns,
						.id = watch->planned->id,
						.pid = *member,
						.tid = *member,
						.misc = PERF_RECORD_MISC_USER,
						.address = before.read_at,
					});
	}
	vec_for_each (pid, &watch->ended)
		leave_groups(watch, *pid);
	watch->ended.count = watch->looks = 0;
}
