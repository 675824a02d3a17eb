/*
 * Controls the markers of a running process, the caller's own included, as `perch ctl` does.
 * Build with `pkg-config --cflags --libs perch`.
 *
 * No call pauses the process or needs it to run. Settings belong to the process, and outlast the
 * handle. A handle is for one thread at a time; several handles may control one process.
 */
#ifndef PERCH_CONTROL_H
#define PERCH_CONTROL_H

#include <perch/error.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

struct perch_control;

/*
 * The process must use libperch-trace, and be the caller's user's unless the caller is root. The
 * handle keeps its buffers readable after it has exited, or executed another program.
 */
PERCH_API PERCH_MUST_USE struct perch_error *perch_control_open(pid_t pid,
								struct perch_control **control);
/* Accepts NULL. */
PERCH_API void perch_control_close(struct perch_control *control);

/* The strings last only for the call. `name` is "CHANNEL/NAME". */
typedef void perch_marker_visitor(void *context, const char *name, int enabled, const char *format);

PERCH_API PERCH_MUST_USE struct perch_error *
perch_control_each_marker(struct perch_control *control, perch_marker_visitor *visit,
			  void *context);

/* `globs` is such as "net,db/query?". It holds for libraries that are loaded later too. */
PERCH_API PERCH_MUST_USE struct perch_error *perch_control_enable(struct perch_control *control,
								  const char *globs);
PERCH_API PERCH_MUST_USE struct perch_error *perch_control_disable(struct perch_control *control,
								   const char *globs);

enum perch_trace_action {
	PERCH_TRACE_CREATE,
	PERCH_TRACE_ALLOCATE, /* fixes the buffers' sizes and path */
	PERCH_TRACE_START,    /* creates and allocates first, if need be */
	PERCH_TRACE_STOP,
	PERCH_TRACE_DESTROY, /* frees the buffers, with their events and counts */
	PERCH_TRACE_SWITCH   /* hands partly filled sub-buffers over to a recorder */
};

PERCH_API PERCH_MUST_USE struct perch_error *perch_control_act(struct perch_control *control,
							       enum perch_trace_action action);

enum perch_buffer_mode {
	PERCH_BUFFER_DISCARD = 1, /* a full ring drops new events */
	PERCH_BUFFER_OVERWRITE	  /* it drops old ones */
};

/* Each thread's ring in a channel. When setting, a zero leaves that field as it is. */
struct perch_buffers {
	size_t size;	       /* sizeof(struct perch_buffers) */
	uint64_t subbuf_size;  /* a power of two from 4 KiB to 64 MiB */
	uint32_t subbuf_count; /* from 2 to 1,024 */
	uint32_t mode;	       /* an enum perch_buffer_mode */
};

/* `channel` may be a glob. "*" also sets the default for channels that are loaded later. */
PERCH_API PERCH_MUST_USE struct perch_error *
perch_control_set_buffers(struct perch_control *control, const char *channel,
			  const struct perch_buffers *buffers);
/* Set `buffers->size` first. */
PERCH_API PERCH_MUST_USE struct perch_error *
perch_control_get_buffers(struct perch_control *control, const char *channel,
			  struct perch_buffers *buffers);

/* Keeps the next trace's rings in a file in this folder, where they outlast a crash. "": none. */
PERCH_API PERCH_MUST_USE struct perch_error *
perch_control_set_buffer_path(struct perch_control *control, const char *folder);

/* Since the trace was created. events = delivered + buffered + overwritten. */
struct perch_trace_stats {
	size_t size; /* sizeof(struct perch_trace_stats) */
	uint64_t events, bytes;
	uint64_t delivered, buffered, overwritten;
	uint64_t dropped, torn; /* attempted, but not among `events` */
	uint64_t buffered_bytes, capacity;
};

/* Set `stats->size` first. */
PERCH_API PERCH_MUST_USE struct perch_error *perch_control_stats(struct perch_control *control,
								 struct perch_trace_stats *stats);

/* Saves what the rings hold as a perf.data file, and leaves it in them. */
PERCH_API PERCH_MUST_USE struct perch_error *perch_control_snapshot(struct perch_control *control,
								    const char *path);

#ifdef __cplusplus
}
#endif

#endif
