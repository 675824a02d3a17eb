/* perch/control.h. */
#include <perch/control.h>

#include "base/public.h"
#include "control/settings.h"
#include "control/snapshot.h"
#include "control/stats.h"

struct perch_control {
	struct tracee tracee;
};

_Static_assert((int)PERCH_TRACE_DESTROY == STEP_DESTROY &&
		       (int)PERCH_BUFFER_OVERWRITE == TRACE_MODE_OVERWRITE,
	       "the public numbers are passed on as they are");

/* Fills a caller's struct, which begins with its size. What this version lacks becomes zero. */
static struct error *result_export(void *theirs, const void *ours, size_t our_size)
{
	size_t size = *(size_t *)theirs;

	if (size <= sizeof size)
		return error_new("the struct's size is not set");
	memset((char *)theirs + sizeof size, 0, size - sizeof size);
	memcpy((char *)theirs + sizeof size, (const char *)ours + sizeof size,
	       MIN(size, our_size) - sizeof size);
	return NULL;
}

struct perch_error *perch_control_open(pid_t pid, struct perch_control **result)
{
	AUTO_FREE struct perch_control *control = calloc(1, sizeof *control);
	struct error *error = control ? tracee_open(pid, &control->tracee) : error_no_memory();

	*result = error ? NULL : TAKE(control);
	return error_export(error);
}

void perch_control_close(struct perch_control *control)
{
	if (control)
		tracee_deinit(&control->tracee);
	free(control);
}

struct perch_error *perch_control_each_marker(struct perch_control *control,
					      perch_marker_visitor *visit, void *context)
{
	return error_export(tracee_each_marker(&control->tracee, visit, context));
}

struct perch_error *perch_control_enable(struct perch_control *control, const char *globs)
{
	return error_export(tracee_enable(&control->tracee, globs, true, NULL));
}

struct perch_error *perch_control_disable(struct perch_control *control, const char *globs)
{
	return error_export(tracee_enable(&control->tracee, globs, false, NULL));
}

struct perch_error *perch_control_act(struct perch_control *control, enum perch_trace_action action)
{
	if ((unsigned)action > PERCH_TRACE_SWITCH)
		return error_export(error_new("there is no action %d", action));
	return error_export(action == PERCH_TRACE_SWITCH
				    ? tracee_force_switch(&control->tracee)
				    : tracee_step(&control->tracee, (enum trace_step)action));
}

static struct error *set_buffers(const struct tracee *tracee, const char *channel,
				 const struct perch_buffers *given)
{
	struct perch_buffers buffers;

	TRY(options_import(given, &buffers, sizeof buffers));
	if (buffers.mode > PERCH_BUFFER_OVERWRITE)
		return error_new("there is no buffer mode %u", buffers.mode);
	return tracee_set_buffering(tracee, channel, buffers.subbuf_size, buffers.subbuf_count,
				    buffers.mode);
}

struct perch_error *perch_control_set_buffers(struct perch_control *control, const char *channel,
					      const struct perch_buffers *buffers)
{
	return error_export(set_buffers(&control->tracee, channel, buffers));
}

struct perch_error *perch_control_get_buffers(struct perch_control *control, const char *channel,
					      struct perch_buffers *result)
{
	struct trace_buffering found = {0};
	struct error *error = tracee_get_buffering(&control->tracee, channel, &found);
	struct perch_buffers buffers = {0, found.subbuf_size, found.subbuf_count, found.mode};

	return error_export(error ? error : result_export(result, &buffers, sizeof buffers));
}

struct perch_error *perch_control_set_buffer_path(struct perch_control *control, const char *folder)
{
	return error_export(tracee_set_buffer_path(&control->tracee, folder));
}

struct perch_error *perch_control_stats(struct perch_control *control,
					struct perch_trace_stats *result)
{
	AUTO(stats_deinit) struct stats gathered = {0};
	struct error *error = stats_gather(&control->tracee, STATS_TOTAL, &gathered);
	const struct books *books = &gathered.total;
	struct perch_trace_stats stats = {
		.events = books->written.events,
		.bytes = books->written.bytes,
		.delivered = books->delivered,
		.buffered = books->buffered,
		.overwritten = books->overwritten,
		.dropped = books->dropped,
		.torn = books->torn,
		.buffered_bytes = books->buffered_bytes,
		.capacity = books->capacity,
	};

	return error_export(error ? error : result_export(result, &stats, sizeof stats));
}

struct perch_error *perch_control_snapshot(struct perch_control *control, const char *path)
{
	struct snapshot_totals totals;

	return error_export(snapshot_save(&control->tracee, 1, path, NULL, &totals));
}
