/* Running processes, their threads and their maps, and the kernel's own code, as /proc has them. */
#pragma once

#include "base/buffer.h"
#include "base/parse.h"

#define THREAD_NAME_SIZE 64 /* kernel workers have longer names than other threads */

/* The start of one of a thread's files, as a string. Returns its length: 0 for one that is gone. */
size_t proc_read_start(i32 tid, const char *file, char *text, size_t size);
/* In the text of such a file: the number at that position after the label, or 0. */
u64 proc_field(const char *text, const char *label, unsigned position, int base);

/* These append. A process that is gone is an error, for which proc_is_gone() holds. */
MUST_USE struct error *proc_list_processes(number_list *pids);
MUST_USE struct error *proc_list_threads(i32 pid, number_list *tids);
MUST_USE struct error *proc_list_descriptors(i32 pid, size_t most, number_list *fds);

bool proc_is_gone(const struct error *error);

/* These are false for a thread that is gone. */
bool proc_thread_name(i32 tid, char name[THREAD_NAME_SIZE]);
/* The process that a thread belongs to, and that process's parent. */
bool proc_thread_family(i32 tid, i32 *pid, i32 *parent_pid);

/*
 * The thread through which /proc shows a process's maps, memory and files. That is its first,
 * unless that one has ended and others go on.
 */
i32 proc_living_thread(i32 pid);

/* In bytes. 0 for a process that is gone. */
u64 proc_resident_size(i32 pid);

struct proc_map {
	u64 start, end, offset;
	u32 major, minor;
	u64 inode;
	u32 protection, flags; /* PROT_* and MAP_* */
	const char *path;      /* "" for anonymous memory */
};

/* One line of /proc/PID/maps, without its newline. `path` points into it. */
bool proc_map_parse(const char *line, struct proc_map *map);

typedef struct error *proc_map_visitor(void *context, const struct proc_map *map);

/* Goes through a process's maps in bounded memory. The visitor's error ends that. */
MUST_USE struct error *proc_each_map(i32 pid, proc_map_visitor *visit, void *context);

/* The kernel's text, or a loaded module. */
struct kernel_code {
	const char *name;
	u64 start, size;
};

/* `name` is the symbol at `start`. False when the kernel hides its addresses from us. */
bool proc_kernel_text(struct kernel_code *text);

typedef struct error *kernel_code_visitor(void *context, const struct kernel_code *module);

/* By address, and without overlap. Passes over modules whose addresses are hidden. */
MUST_USE struct error *proc_each_kernel_module(kernel_code_visitor *visit, void *context);
/* The same for a copy of another kernel's /proc/modules. */
MUST_USE struct error *proc_each_listed_module(const char *path, kernel_code_visitor *visit,
					       void *context);
