#include "perfdata/write/sink.h"

#include <errno.h>
#include <fcntl.h>

#include "base/file.h"

#define SIZE_TO_SPOOL (4 * MIB)

/* A user cannot plant a device, and in a user namespace /dev/null seems to be another's. */
static bool is_trusted(const struct stat *status)
{
	return S_ISCHR(status->st_mode) || status->st_uid == 0 || status->st_uid == geteuid();
}

static struct error *open_special(struct sink *sink, const char *path, bool *opened)
{
	struct stat link, target;

	*opened = lstat(path, &link) == 0 && stat(path, &target) == 0 &&
		  (S_ISFIFO(target.st_mode) || S_ISCHR(target.st_mode));
	if (!*opened)
		return NULL;
	if (!is_trusted(&link))
		return error_hint(
			error_new(
				"%s belongs to another user, and is or leads to a FIFO or a device",
				path),
			"To send the recording there all the same: -o - > %s", path);

	int follow = S_ISLNK(link.st_mode) ? 0 : O_NOFOLLOW;
	struct stat found;
	sink->fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY | follow);
	if (sink->fd < 0 || fstat(sink->fd, &found) != 0)
		return error_errno(errno, "cannot open %s", path);
	if (!same_file(&found, &target))
		return error_new("%s was replaced while it was being opened", path);
	return NULL;
}

struct error *sink_open_stream(struct sink *sink, const char *path, bool *opened)
{
	*opened = same_text(path, "-") || same_text(path, "/dev/stdout");
	if (*opened) {
		sink->path = "standard output";
		sink->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
		if (sink->fd < 0)
			return error_errno(errno, "cannot write to standard output");
	} else {
		TRY(open_special(sink, path, opened));
	}
	sink->stream = *opened;
	if (*opened && isatty(sink->fd))
		return error_hint(
			error_new("%s is a terminal, and a recording is not text", sink->path),
			"Pipe it into another command, or name a file with -o.");
	if (*opened)
		fcntl(sink->fd, F_SETPIPE_SZ, (int)MIB); /* only for speed */
	return NULL;
}

/* The error for the first failure, of which `number` may be the news. */
static struct error *failure(struct sink *sink, int number)
{
	int first = 0;

	if (atomic_compare_exchange_strong(sink->failure, &first, number))
		first = number;
	if (!first)
		return NULL;

	struct error *error = error_errno(first, "cannot write %s", sink->path);
	if (first == EPIPE)
		return error_hint(error, "The command that was reading the recording has ended.");
	if (first == ENOSPC || first == EDQUOT || first == EFBIG)
		return error_hint(error,
				  "%sMake room, choose another place with -o, or compress with -z.",
				  sink->live ? "What was written can be read. " : "");
	return error;
}

struct error *sink_write_at(struct sink *sink, const void *data, size_t size, u64 offset)
{
	TRY(failure(sink, 0));
	if (sink->may_spool && !sink->stream && !sink->spool.started && offset > SIZE_TO_SPOOL)
		TRY(spool_start(&sink->spool, sink->fd, sink->failure));
	if (sink->spool.started)
		return spool_add(&sink->spool, data, size, offset);

	AUTO_DESTROY(error)
	struct error *error = sink->stream ? write_all(sink->fd, data, size)
					   : write_all_at(sink->fd, data, size, offset);
	return error ? failure(sink, error_number(error) ?: EIO) : NULL;
}

struct error *sink_append(struct sink *sink, const void *data, size_t size)
{
	TRY(sink_write_at(sink, data, size, sink->size));
	sink->size += size;
	return NULL;
}

struct error *sink_drain(struct sink *sink, struct buffer *buffer)
{
	size_t size = buffer->size;

	buffer->size = 0;
	TRY(buffer_check(buffer));
	return sink_append(sink, buffer->data, size);
}

bool sink_is_behind(const struct sink *sink)
{
	return sink->spool.backlog > SPOOL_CAPACITY / 2;
}

struct error *sink_close(struct sink *sink)
{
	spool_end(&sink->spool);

	int fd = take_fd(&sink->fd);
	return failure(sink, fd < 0 || close(fd) == 0 ? 0 : errno);
}

void sink_deinit(struct sink *sink)
{
	spool_end(&sink->spool);
	close_pointee(&sink->fd);
}
