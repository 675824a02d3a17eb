/* What tells the file that ran from any other. */
#pragma once

#include <sys/stat.h>

#include "base/buffer.h"
#include "base/build_id.h"

/* What is known about the file that was mapped. Zero means unknown. */
struct binary_identity {
	const char *path; /* as the process saw it; "[vdso]" for the vdso */
	struct build_id build_id;
	bool id_by_path; /* that id was read from the path afterwards, as perf does */
	u32 major, minor;
	u64 inode, generation;
	/* Nanoseconds since the epoch. A file changed after the second is not the one that ran. */
	u64 recorded_from, recorded_at;
	u64 mapped_at; /* likewise, when the map was made */
	u64 map_offset;
	bool foreign;	  /* it ran on another machine, so only a build-id can vouch for a file */
	bool no_download; /* it is not worth asking debuginfod for */

	/* While recording: where the file is mapped, so that /proc can give it. */
	i32 live_pid;
	u64 live_start, live_end;
};

/* Whether an open file is the very inode that was mapped, as far as that is known. */
bool identity_has_inode(const struct binary_identity *identity, int fd, const struct stat *status);

/*
 * Whether a file's contents may be other than they were at a time. "cp -p" changes a file and
 * leaves only its ctime to show for it, but so does a new hard link.
 */
bool may_have_changed_since(const char *path, const struct stat *status, u64 time);

/* A file that has the same version later has not been written or replaced. */
struct file_version {
	u64 device, inode, size;
	u64 modified_at, changed_at;
};

struct file_version file_version_of(const struct stat *status);

static inline bool file_versions_equal(struct file_version a, struct file_version b)
{
	return memcmp(&a, &b, sizeof a) == 0;
}

/* What stands for the build-id of a file without one. */
struct build_id content_id(struct bytes contents);
bool is_content_id(const struct build_id *id);

/* False unless the text is an even number of hexadecimal digits. */
bool build_id_parse(const char *text, struct build_id *id);
/* In hexadecimal, at any length. */
void add_build_id_text(struct buffer *out, struct bytes id);
/* Before Linux 5.10, perf padded shorter ids to 20 bytes. Files are kept under their true ones. */
struct build_id build_id_unpadded(struct build_id id);
