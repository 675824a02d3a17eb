#include "kernel/task_status.h"

#include <stdio.h>

#include "base/file.h"
#include "kernel/proc.h"

/* The last of its ids, which go from the outermost namespace inwards. */
static i32 own_id_in(const char *text, i32 tid)
{
	const char *ids = strstr(text, "\nNSpid:\t");

	if (!ids)
		return tid;
	return (i32)strtol(memrchr(ids, '\t', (size_t)(strchrnul(ids + 1, '\n') - ids)), NULL, 10);
}

bool thread_status_read(i32 tid, struct thread_status *status)
{
	AUTO(buffer_deinit) struct buffer file = {0};
	char path[64];

	snprintf(path, sizeof path, "/proc/%d/task/%d/status", tid, tid);
	error_destroy(read_file(path, MIB, &file));

	const char *text = buffer_text(&file);
	*status = (struct thread_status){
		.own_id = own_id_in(text, tid),
		.tracer = (i32)proc_field(text, "\nTracerPid:", 0, 10),
		.has_exited = strstr(text, "\nState:\tZ"),
		.ignored = proc_field(text, "\nSigIgn:", 0, 16),
		.caught = proc_field(text, "\nSigCgt:", 0, 16),
		.blocked = proc_field(text, "\nSigBlk:", 0, 16),
		.shows_signals = strstr(text, "\nSigCgt:"),
		.real_user = (u32)proc_field(text, "\nUid:", 0, 10),
		.user = (u32)proc_field(text, "\nUid:", 1, 10),
		.group = (u32)proc_field(text, "\nGid:", 1, 10),
		.capabilities = proc_field(text, "\nCapPrm:", 0, 16),
		.sleeps = proc_field(text, "\nvoluntary_ctxt_switches:", 0, 10),
		.no_new_privileges = proc_field(text, "\nNoNewPrivs:", 0, 10),
	};
	return file.size;
}

i32 thread_own_id(i32 tid)
{
	struct thread_status status;

	return thread_status_read(tid, &status) && !status.has_exited ? status.own_id : 0;
}
