/* What the fuzz targets share. */
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/file.h"

/* Names come from the recording alone: reading this machine's binaries would take all the time. */
#define NO_FILES                                                            \
	{                                                                   \
		.no_vmlinux = true, .recording = true, .carried_only = true \
	}

/* An input, for readers that take a path or a descriptor. */
struct memory_file {
	int fd;
	char path[32];
};

static inline struct memory_file memory_file_of(const void *data, size_t size)
{
	struct memory_file file = {memfd_create("input", MFD_CLOEXEC)};

	if (write_all_at(file.fd, data, size, 0))
		abort();
	snprintf(file.path, sizeof file.path, "/proc/self/fd/%d", file.fd);
	return file;
}

static inline void memory_file_close(struct memory_file *file)
{
	close(file->fd);
}

/* For readers that need real names. It goes with all that is in it. */
struct scratch_folder {
	char path[32];
	int fd;
};

static inline struct scratch_folder scratch_folder_create(void)
{
	struct scratch_folder folder = {"/dev/shm/perch-fuzz-XXXXXX"};

	if (!mkdtemp(folder.path))
		abort();
	folder.fd = open(folder.path, O_RDONLY | O_CLOEXEC);
	return folder;
}

static inline void scratch_folder_add(const struct scratch_folder *folder, const char *name,
				      const void *data, size_t size)
{
	AUTO_CLOSE int fd = openat(folder->fd, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	if (write_all(fd, data, size))
		abort();
}

static inline void scratch_folder_remove(struct scratch_folder *folder)
{
	DIR *listing = fdopendir(folder->fd);

	for (const struct dirent *entry; (entry = readdir(listing));)
		unlinkat(folder->fd, entry->d_name, 0);
	closedir(listing);
	rmdir(folder->path);
}

/* A descriptor of /dev/null, which stays open. */
static inline int nowhere(void)
{
	static int fd = -1;

	if (fd < 0)
		fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
	return fd;
}
