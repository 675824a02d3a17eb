/* Reads /proc. */
#include "kernel/proc.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/arena.h"
#include "base/file.h"

#define PROC_PATH_SIZE 64

static void close_folder(DIR **folder)
{
	if (*folder)
		closedir(*folder);
}

static struct error *list_numbers(const char *path, size_t most, number_list *numbers)
{
	AUTO(close_folder) DIR *folder = opendir(path);

	if (!folder)
		return error_errno(errno, "cannot list %s", path);
	for (const struct dirent *entry; most && (entry = readdir(folder));) {
		if (!isdigit((unsigned char)entry->d_name[0]))
			continue;
		TRY_ALLOC(vec_push(numbers, (i32)strtol(entry->d_name, NULL, 10)));
		most--;
	}
	return NULL;
}

struct error *proc_list_processes(number_list *pids)
{
	return list_numbers("/proc", SIZE_MAX, pids);
}

struct error *proc_list_threads(i32 pid, number_list *tids)
{
	char path[PROC_PATH_SIZE];

	snprintf(path, sizeof path, "/proc/%d/task", pid);
	return list_numbers(path, SIZE_MAX, tids);
}

struct error *proc_list_descriptors(i32 pid, size_t most, number_list *fds)
{
	char path[PROC_PATH_SIZE];

	snprintf(path, sizeof path, "/proc/%d/fd", pid);
	return list_numbers(path, most, fds);
}

bool proc_is_gone(const struct error *error)
{
	return error && (error_number(error) == ENOENT || error_number(error) == ESRCH);
}

size_t proc_read_start(i32 tid, const char *file, char *text, size_t size)
{
	char path[PROC_PATH_SIZE];

	snprintf(path, sizeof path, "/proc/%d/%s", tid, file);

	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t got = fd < 0 ? 0 : TEMP_FAILURE_RETRY(read(fd, text, size - 1));
	size_t length = got > 0 ? (size_t)got : 0;

	text[length] = '\0';
	return length;
}

bool proc_thread_name(i32 tid, char name[THREAD_NAME_SIZE])
{
	size_t length = proc_read_start(tid, "comm", name, THREAD_NAME_SIZE);

	/* A name may hold newlines of its own. */
	if (length && name[length - 1] == '\n')
		name[length - 1] = '\0';
	return length;
}

u64 proc_field(const char *text, const char *label, unsigned position, int base)
{
	char *at = strstr(text, label);
	u64 value = 0;

	if (!at)
		return 0;
	at += strlen(label);
	for (unsigned i = 0; i <= position; i++)
		value = strtoull(at, &at, base);
	return value;
}

bool proc_thread_family(i32 tid, i32 *pid, i32 *parent_pid)
{
	char status[512];

	proc_read_start(tid, "status", status, sizeof status);
	if (!strstr(status, "\nPPid:"))
		return false;
	*pid = (i32)proc_field(status, "\nTgid:", 0, 10);
	*parent_pid = (i32)proc_field(status, "\nPPid:", 0, 10);
	return true;
}

u64 proc_resident_size(i32 pid)
{
	char pages[128];

	proc_read_start(pid, "statm", pages, sizeof pages);
	return proc_field(pages, "", 1, 10) * (u64)getpagesize();
}

static bool has_ended(i32 tid)
{
	char path[PROC_PATH_SIZE], target;

	snprintf(path, sizeof path, "/proc/%d/root", tid);
	return readlink(path, &target, 1) < 0 && errno == ENOENT;
}

i32 proc_living_thread(i32 pid)
{
	AUTO_VEC number_list tids = {0};

	if (has_ended(pid))
		error_destroy(proc_list_threads(pid, &tids));
	vec_for_each (tid, &tids)
		if (!has_ended(*tid))
			return *tid;
	return pid;
}

struct lines {
	FILE *file;
	char *line;
	size_t capacity;
};

static void lines_close(struct lines *lines)
{
	if (lines->file)
		fclose(lines->file);
	free(lines->line);
}

/* NULL at the end, or after a failure, which leaves `errno` set. */
static char *lines_next(struct lines *lines)
{
	ssize_t length = lines->file ? getline(&lines->line, &lines->capacity, lines->file) : -1;

	if (length <= 0)
		return NULL;
	if (lines->line[length - 1] == '\n')
		lines->line[length - 1] = '\0';
	return lines->line;
}

/* Reads a number and the character that must follow it. */
static bool take_number(const char **at, int base, char separator, u64 *number)
{
	char *end;

	if (!isxdigit((unsigned char)**at))
		return false;
	*number = strtoull(*at, &end, base);
	*at = end + (*end != '\0');
	return *end == separator;
}

static bool take_permissions(const char **at, struct proc_map *map)
{
	const char *letters = *at;

	if (strnlen(letters, 5) < 5)
		return false;
	map->protection = (letters[0] == 'r' ? PROT_READ : 0) |
			  (letters[1] == 'w' ? PROT_WRITE : 0) |
			  (letters[2] == 'x' ? PROT_EXEC : 0);
	map->flags = letters[3] == 's' ? MAP_SHARED : MAP_PRIVATE;
	*at += 5;
	return true;
}

bool proc_map_parse(const char *line, struct proc_map *map)
{
	u64 major, minor;

	if (!take_number(&line, 16, '-', &map->start) || !take_number(&line, 16, ' ', &map->end) ||
	    !take_permissions(&line, map) || !take_number(&line, 16, ' ', &map->offset) ||
	    !take_number(&line, 16, ':', &major) || !take_number(&line, 16, ' ', &minor) ||
	    !take_number(&line, 10, ' ', &map->inode))
		return false;
	map->major = (u32)major;
	map->minor = (u32)minor;
	map->path = line + strspn(line, " ");
	return map->start < map->end;
}

static struct error *read_maps(const char *path, proc_map_visitor *visit, void *context)
{
	AUTO(lines_close) struct lines lines = {.file = fopen(path, "re")};
	struct proc_map map;

	for (const char *line; (line = lines_next(&lines));)
		if (proc_map_parse(line, &map))
			TRY(visit(context, &map));
	return lines.file && feof(lines.file) ? NULL : error_errno(errno, "cannot read %s", path);
}

struct error *proc_each_map(i32 pid, proc_map_visitor *visit, void *context)
{
	char path[PROC_PATH_SIZE];

	snprintf(path, sizeof path, "/proc/%d/maps", proc_living_thread(pid));
	return read_maps(path, visit, context);
}

/* The end of the kernel's text comes far down /proc/kallsyms, which is slow to get to. */
static u64 kernel_text_size(void)
{
	AUTO(lines_close) struct lines lines = {.file = fopen("/proc/iomem", "re")};
	u64 first, last;

	for (const char *line; (line = lines_next(&lines));) {
		line += strspn(line, " ");
		if (ends_with(line, ": Kernel code") && take_number(&line, 16, '-', &first) &&
		    take_number(&line, 16, ' ', &last) && last > first)
			return align_up(last - first + 1, 64 * KIB);
	}
	return 64 * MIB; /* more than any kernel has, and less than the gap before its modules */
}

bool proc_kernel_text(struct kernel_code *text)
{
	enum {
		MOST_LINES = 5000
	}; /* only per-CPU variables come before the text */
	AUTO(lines_close) struct lines lines = {.file = fopen("/proc/kallsyms", "re")};
	const char *line;
	u64 address;

	*text = (struct kernel_code){0};
	for (unsigned i = 0; i < MOST_LINES && (line = lines_next(&lines)); i++) {
		if (!take_number(&line, 16, ' ', &address) ||
		    (text->name && address != text->start))
			break;
		/* Where both lie at one address, perf goes by _text. */
		if (ends_with(line, " _text"))
			*text = (struct kernel_code){"_text", address, 0};
		else if (ends_with(line, " _stext") && !text->name)
			*text = (struct kernel_code){"_stext", address, 0};
	}
	if (!text->start)
		return false;
	text->size = kernel_text_size();
	return true;
}

static int compare_starts(const void *a, const void *b)
{
	return COMPARE(((const struct kernel_code *)a)->start,
		       ((const struct kernel_code *)b)->start);
}

/*
 * From Linux 6.4, the address is that of a module's code, and the size takes in its data, which
 * lies elsewhere. So a module is cut off where the next one begins.
 */
struct error *proc_each_listed_module(const char *path, kernel_code_visitor *visit, void *context)
{
	AUTO(lines_close) struct lines lines = {.file = fopen(path, "re")};
	AUTO(arena_deinit) struct arena names = {0};
	AUTO_VEC VEC(struct kernel_code) modules = {0};

	/* NAME SIZE USERS DEPENDENTS STATE 0xADDRESS [TAINTS] */
	for (char *line; (line = lines_next(&lines));) {
		char *size = strchr(line, ' '), *address = strstr(line, " 0x");

		if (!size || !address)
			continue;

		struct kernel_code module = {arena_text(&names, line, (size_t)(size - line)),
					     strtoull(address + 1, NULL, 16),
					     strtoull(size + 1, NULL, 10)};
		TRY_ALLOC(module.name && (!module.start || vec_push(&modules, module)));
	}
	vec_sort(&modules, compare_starts);
	vec_for_each (module, &modules) {
		if (module < &vec_last(&modules))
			module->size = MIN(module->size, module[1].start - module->start);
		TRY(visit(context, module));
	}
	return NULL;
}

struct error *proc_each_kernel_module(kernel_code_visitor *visit, void *context)
{
	return proc_each_listed_module("/proc/modules", visit, context);
}
