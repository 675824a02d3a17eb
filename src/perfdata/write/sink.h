/* One file or stream that is being written. One thread at a time, but any may read the size. */
#pragma once

#include <stdatomic.h>

#include "perfdata/write/spool.h"

struct sink {
	const char *path; /* for messages */
	int fd;
	bool stream;
	bool live;		    /* what was written is kept after a failure */
	atomic_uint_least64_t size; /* where the next bytes go */
	atomic_int *failure;	    /* the first errno of any of the recording's sinks */
	bool may_spool; /* once it has grown large. A failure then shows in a later call */
	struct spool spool;
};

/* Standard output for "-", and otherwise a FIFO or device that has the name. False for neither. */
MUST_USE struct error *sink_open_stream(struct sink *sink, const char *path, bool *opened);

MUST_USE struct error *sink_append(struct sink *sink, const void *data, size_t size);
/* Appends a buffer's contents, and empties it. */
MUST_USE struct error *sink_drain(struct sink *sink, struct buffer *buffer);
MUST_USE struct error *sink_write_at(struct sink *sink, const void *data, size_t size, u64 offset);
/* Whether the disk is so far behind that appending will soon have to wait. */
bool sink_is_behind(const struct sink *sink);
/* Some file systems report a full disk only here. */
MUST_USE struct error *sink_close(struct sink *sink);
void sink_deinit(struct sink *sink);
