#include "kernel/ptrace/program.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <limits.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include "base/file.h"
#include "kernel/process_memory.h"
#include "kernel/task_status.h"

#define PATH_SIZE 64

static const char *in_proc(char path[PATH_SIZE], i32 pid, const char *name)
{
	snprintf(path, PATH_SIZE, "/proc/%d/%s", pid, name);
	return path;
}

void program_cache_deinit(struct program_cache *cache)
{
	u64_map_deinit(&cache->files);
}

/* A name may be stored as the end of another, so only its own end is certain. */
static bool has_name(const Elf_Data *names, const char *name)
{
	return memmem(names->d_buf, names->d_size, name, strlen(name) + 1);
}

static enum ptrace_use use_among(const Elf_Data *names)
{
	if (!names || !names->d_buf)
		return PTRACE_UNUSED;
	if (has_name(names, "__asan_init") || has_name(names, "__lsan_init") ||
	    memmem(names->d_buf, names->d_size, "liblsan.so", strlen("liblsan.so")))
		return PTRACE_AT_EXIT;
	return has_name(names, "ptrace") ? PTRACE_POSSIBLE : PTRACE_UNUSED;
}

static enum ptrace_use search_file(const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	enum ptrace_use use = PTRACE_UNUSED;
	GElf_Shdr header;

	elf_version(EV_CURRENT);

	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	for (Elf_Scn *section = NULL; elf && !use && (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_DYNSYM)
			use = use_among(elf_getdata(elf_getscn(elf, header.sh_link), NULL));
	elf_end(elf);
	return use;
}

enum ptrace_use program_ptrace_use(struct program_cache *cache, i32 pid)
{
	char path[PATH_SIZE];
	struct stat file;

	if (stat(in_proc(path, pid, "exe"), &file))
		return PTRACE_UNUSED;

	u64 changed = hash_pair((u64)file.st_ctim.tv_sec, (u64)file.st_ctim.tv_nsec);
	struct map_entry *known =
		u64_map_put(&cache->files, hash_pair(hash_pair(file.st_dev, file.st_ino), changed));
	if (!known)
		return search_file(path);
	known->value = known->value ?: search_file(path) + 1;
	return (enum ptrace_use)(known->value - 1);
}

static bool grants_privileges(const char *path, const struct stat *file,
			      const struct thread_status *has)
{
	struct statvfs mount;

	if (statvfs(path, &mount) || (mount.f_flag & ST_NOSUID) || has->no_new_privileges)
		return false;
	if ((file->st_mode & S_ISUID) && file->st_uid != has->user)
		return true;
	if ((file->st_mode & S_ISGID) && (file->st_mode & S_IXGRP) && file->st_gid != has->group)
		return true;
	return getxattr(path, "security.capability", NULL, 0) > 0 && !has->capabilities;
}

enum privileges program_privileges(i32 pid)
{
	struct thread_status status;
	char path[PATH_SIZE];
	struct stat file;

	if (stat(in_proc(path, pid, "exe"), &file))
		return errno == EACCES ? PRIVILEGES_UNKNOWN : PRIVILEGES_INTACT;
	if (!(file.st_mode & (S_ISUID | S_ISGID)) &&
	    getxattr(path, "security.capability", NULL, 0) <= 0)
		return PRIVILEGES_INTACT;
	return thread_status_read(pid, &status) && grants_privileges(path, &file, &status)
		       ? PRIVILEGES_WITHHELD
		       : PRIVILEGES_INTACT;
}

/* The address of the path that exec was given. */
static u64 given_path(i32 pid)
{
	AUTO(buffer_deinit) struct buffer vector = {0};
	char path[PATH_SIZE];

	error_destroy(read_file(in_proc(path, pid, "auxv"), 4 * KIB, &vector));
	for (size_t at = 0; at + sizeof(Elf64_auxv_t) <= vector.size; at += sizeof(Elf64_auxv_t))
		if (load_u64(vector.data + at) == AT_EXECFN)
			return load_u64(vector.data + at + sizeof(u64));
	return 0;
}

/* It does not for a script, whose interpreter is the program, nor after fexecve(). */
static bool leads_to_program(i32 pid, u64 address)
{
	char given[PATH_MAX] = "", path[PATH_SIZE + PATH_MAX];
	struct stat found, program;

	process_memory_read_once(pid, address, given, sizeof given - 1);
	snprintf(path, sizeof path, "/proc/%d/%s/%s", pid, *given == '/' ? "root" : "cwd", given);
	return !stat(path, &found) && !stat(in_proc(path, pid, "exe"), &program) &&
	       found.st_dev == program.st_dev && found.st_ino == program.st_ino;
}

/* The address of a path that leads to the program. It may overwrite the top of the stack. */
static u64 program_path(i32 pid, const struct thread_registers *registers)
{
	static const char own[2 * sizeof(u64)] = "/proc/self/exe";
	u64 address = given_path(pid);

	if (address && leads_to_program(pid, address))
		return address;
	address = registers->stack_pointer - sizeof own;
	for (size_t at = 0; at < sizeof own; at += sizeof(u64))
		ptrace(PTRACE_POKEDATA, pid, address + at, load_u64(own + at));
	return address;
}

/* A new stack starts with the number of arguments, their list, and the environment's. */
void program_run_again(i32 pid, struct thread_registers *registers, u64 stack_pointer)
{
	u64 arguments = stack_pointer + sizeof(u64), count;
	struct system_call first;

	if (!registers_get_call(registers, &first) ||
	    process_memory_read_once(pid, stack_pointer, &count, sizeof count) != sizeof count)
		return;
	registers_replace_call(pid, registers,
			       &(struct system_call){SYS_execve,
						     {program_path(pid, registers), arguments,
						      arguments + (count + 1) * sizeof(u64)}});
}
