#include "record/symbols/jit.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/pool.h"
#include "kernel/task_stat.h"
#include "kernel/task_status.h"
#include "object/jit/file.h"
#include "object/kernel/running.h"
#include "object/locate/mapped_file.h"

/* Samples of a process that has ended may still be on their way. */
#define LINGER_NS (5 * NS_PER_SECOND)
/* The times of files and processes lag by up to a tick. */
#define TICK_NS (10 * NS_PER_MS)

struct followed_file {
	struct jit_file position;
	bool broken;
};

struct jit_process {
	i32 pid, inner_pid; /* as it is known here, and in its own namespace */
	uid_t user;
	u64 started_on; /* when its program started, since the epoch */
	u64 started_at; /* the same on the samples' clock; 0 if before the recording */
	int tmp_folder; /* its container's /tmp, which this keeps alive; else -1 */
	int dump_fd;
	struct followed_file map, dump;
	struct jit_file map_start; /* of what the present program wrote */
	u64 map_changed_on;	   /* as of its position */
	u64 read_at, ended_at;
	bool known; /* started_at is */
	bool hit, announced;
};

static void jit_process_destroy(struct jit_process *process)
{
	close_pointee(&process->tmp_folder);
	close_pointee(&process->dump_fd);
	free(process);
}

void jit_capture_deinit(struct jit_capture *capture)
{
	vec_for_each (entry, &capture->processes.entries)
		jit_process_destroy(entry->pointer);
	u64_map_deinit(&capture->processes);
}

static void forget_process(struct jit_capture *capture, struct jit_process *process)
{
	u64_map_remove(&capture->processes, (u32)process->pid);
	jit_process_destroy(process);
}

static void describe_process(struct jit_process *process, i32 pid)
{
	AUTO_CLOSE int root = live_root(pid);
	struct thread_status status;
	struct task_stat stat;

	thread_status_read(pid, &status);
	*process = (struct jit_process){
		.pid = pid,
		.inner_pid = status.own_id,
		.user = status.real_user,
		.started_on = task_stat_read(pid, false, &stat)
				      ? running_kernel_boot_time() + stat.start_ns
				      : clock_ns(CLOCK_REALTIME) - LINGER_NS,
		.tmp_folder = -1,
		.dump_fd = -1,
	};
	if (root != OWN_ROOT)
		error_destroy(path_open_folder(root, "/tmp", false, &process->tmp_folder));
}

/* Leaves -1 if there is none. Anyone may put a file in /tmp, so another user's is none either. */
static struct error *open_map(const struct jit_process *process, int *fd, struct stat *status)
{
	bool contained = process->tmp_folder >= 0;
	AUTO_CLOSE int found = -1;
	char path[64];

	snprintf(path, sizeof path, "%sperf-%d.map", contained ? "" : "/tmp/", process->inner_pid);
	AUTO_DESTROY(error)
	struct error *error =
		path_open(contained ? process->tmp_folder : OWN_ROOT, path, &found, status);
	if (error)
		return error_number(error) == ENOENT ? NULL : TAKE(error);
	if (!process->user || !status->st_uid || status->st_uid == process->user)
		*fd = take_fd(&found);
	return NULL;
}

/* Whether a file that last changed then was left by an earlier program with this pid. */
static bool is_stale(const struct jit_process *process, u64 changed_on)
{
	return changed_on + 2 * TICK_NS < process->started_on;
}

/* Some runtimes append to a map that they find, so its end is noted before they can. */
static void find_end_of_map(struct jit_process *process)
{
	AUTO_CLOSE int fd = -1;
	struct stat status;

	error_destroy(open_map(process, &fd, &status));
	if (fd < 0)
		return;
	jit_file_skip(&process->map.position, fd, (u64)status.st_size);
	process->map_changed_on = timespec_ns(status.st_mtim);
}

/* NULL without memory. */
static struct jit_process *process_of(struct jit_capture *capture, i32 pid)
{
	struct map_entry *entry = u64_map_find(&capture->processes, (u32)pid);

	if (entry)
		return entry->pointer;
	struct jit_process *process = malloc(sizeof *process);
	entry = process ? u64_map_put(&capture->processes, (u32)pid) : NULL;
	if (!entry) {
		free(process);
		return NULL;
	}
	describe_process(process, pid);
	find_end_of_map(process);
	return entry->pointer = process;
}

struct dump_search {
	const struct binary_identity *identity;
	int fd;
};

static bool take_dump(void *context, int fd, const struct stat *status)
{
	struct dump_search *search = context;

	if (search->identity->inode && identity_has_inode(search->identity, fd, status))
		search->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	return search->fd >= 0;
}

void jit_capture_watch(struct jit_capture *capture, i32 pid, const struct binary_identity *dump)
{
	LOCK_SCOPE(&capture->lock);
	const struct map_entry *earlier = u64_map_find(&capture->processes, (u32)pid);

	if (earlier && ((struct jit_process *)earlier->pointer)->ended_at && kill(pid, 0) == 0)
		forget_process(capture, earlier->pointer);

	struct jit_process *process = process_of(capture, pid);
	struct dump_search search = {dump, -1};

	if (!process || !dump)
		return;
	AUTO_CLOSE int root = live_root(pid);
	if (live_offer_files(dump, root, take_dump, &search)) {
		close_pointee(&process->dump_fd);
		process->dump_fd = search.fd;
		process->dump = (struct followed_file){0};
	}
}

static void start_program(struct jit_process *process, u64 started_at)
{
	u64 age = monotonic_ns() - started_at, now = clock_ns(CLOCK_REALTIME);

	/* Samples may be on another clock, and then the start of the process has to do. */
	if (started_at && now - age > process->started_on && age < now)
		process->started_on = now - age;
	process->started_at = started_at;
	process->known = true;
	process->announced = false;
	process->map_start = is_stale(process, process->map_changed_on) ? process->map.position
									: (struct jit_file){0};
	process->map.position = process->map_start;
	process->dump.position = (struct jit_file){0};
}

void jit_capture_hit(struct jit_capture *capture, i32 pid, u64 started_at)
{
	LOCK_SCOPE(&capture->lock);
	struct jit_process *process = process_of(capture, pid);

	if (!process)
		return;
	if (!process->known || started_at > process->started_at)
		start_program(process, started_at);
	process->hit = true;
}

/*
 * When the lines that are new in a file appeared: after the last reading, and by its last change.
 */
static struct jit_window window_of(const struct jit_process *process, const struct stat *status)
{
	u64 now = monotonic_ns(), wall = clock_ns(CLOCK_REALTIME);
	u64 changed = timespec_ns(status->st_mtim) + TICK_NS;
	u64 age = changed < wall ? MIN(wall - changed, now - 1) : 0;

	return (struct jit_window){process->read_at, MAX(now - age, process->read_at)};
}

static struct error *read_map(struct jit_process *process, struct buffer *entries)
{
	AUTO_CLOSE int fd = -1;
	struct stat status;

	TRY(open_map(process, &fd, &status));
	if (fd < 0)
		return NULL;
	process->map_changed_on = timespec_ns(status.st_mtim);
	if (!is_stale(process, process->map_changed_on))
		return perf_map_read(&process->map.position, fd, window_of(process, &status),
				     entries);
	jit_file_skip(&process->map.position, fd, (u64)status.st_size);
	process->map_start = process->map.position;
	return NULL;
}

static struct error *read_dump(struct jit_process *process, struct buffer *entries)
{
	struct stat status;

	if (process->dump_fd < 0 || fstat(process->dump_fd, &status) != 0 ||
	    is_stale(process, timespec_ns(status.st_mtim)))
		return NULL;
	return jitdump_read(&process->dump.position, process->dump_fd, window_of(process, &status),
			    entries);
}

/* A file that has failed once is left alone. */
static void give_up_on(struct jit_capture *capture, const struct jit_process *process,
		       struct followed_file *file, struct error *error)
{
	file->broken = error;
	note_error(capture->notes,
		   error_wrap(error, "cannot read the %s of process %d",
			      file == &process->map ? "perf map" : "jitdump", process->pid));
}

/* Even an empty attachment tells readers that the files were looked for. */
static struct error *write_process(struct jit_capture *capture, struct jit_process *process,
				   struct writer *writer)
{
	AUTO(buffer_deinit) struct buffer entries = {0};
	u64 now = monotonic_ns();
	char name[16];

	jit_start_entries(&entries);
	if (!process->announced && process->started_at)
		jit_add_program(&entries, process->started_at);
	size_t empty_size = entries.size;
	if (!process->map.broken)
		give_up_on(capture, process, &process->map, read_map(process, &entries));
	if (!process->dump.broken)
		give_up_on(capture, process, &process->dump, read_dump(process, &entries));
	process->read_at = now;
	TRY(buffer_check(&entries));
	if (process->announced && entries.size == empty_size)
		return NULL;
	process->announced = true;
	snprintf(name, sizeof name, "%d", process->pid);
	return writer_attach(writer, ATTACHMENT_JIT, name, buffer_bytes(&entries));
}

static bool is_long_gone(struct jit_process *process)
{
	if (!process->ended_at && kill(process->pid, 0) != 0 && errno == ESRCH)
		process->ended_at = monotonic_ns();
	return process->ended_at && monotonic_ns() - process->ended_at > LINGER_NS;
}

static void start_afresh(struct jit_process *process)
{
	process->map.position = process->map_start;
	process->dump.position = (struct jit_file){0};
	process->hit = process->announced = false;
	process->read_at = 0;
}

struct error *jit_capture_write(struct jit_capture *capture, bool last, struct writer *writer)
{
	LOCK_SCOPE(&capture->lock);

	for (size_t i = capture->processes.entries.count; i-- > 0;) {
		struct jit_process *process = capture->processes.entries.items[i].pointer;

		if (process->hit)
			TRY(write_process(capture, process, writer));
		if (is_long_gone(process))
			forget_process(capture, process);
		else if (last)
			start_afresh(process);
	}
	return NULL;
}
