/* What to record, and how. Zeros give the defaults. */
#pragma once

#include <time.h>

#include "base/notes.h"
#include "kernel/events/events.h"
#include "perfdata/records/recording.h"

#define DEFAULT_FREQUENCY 999
#define DELAY_UNTIL_ENABLED (UINT64_MAX / 2)

/* Without a task or a CPU, the command and its descendants are the target. */
struct record_target {
	char *const *command;	/* ends with NULL. With another target, it only times the run */
	number_list pids, tids; /* running processes, and single threads */
	const char *name;	/* a regular expression for the names of running processes */
	const char *user;	/* a name or a number: the owner of running processes */
	const char *unit, *container; /* the processes in a systemd unit, or in a container */
	bool tree;	  /* running processes come with the descendants that they have */
	number_list cpus; /* with tasks, only while they run there; else all that runs there */
	bool all_cpus;
	const char *cgroups; /* one for each event, or one for all; commas part them */
	bool no_inherit;     /* leave out the threads and processes that the target starts */
	i32 spared_pid;	     /* if not 0, its tracepoints are left out */
};

enum stack_method {
	STACKS_AUTO, /* unwind tables where there is an unwinder, else frame pointers */
	STACKS_DWARF,
	STACKS_FRAME_POINTERS,
	STACKS_BRANCH_RECORDS, /* the calls that the processor keeps: Intel's LBR */
	STACKS_NONE,
};

struct stack_request {
	enum stack_method method;
	u32 copy_size;	/* 0: as much as the rings allow */
	u16 max_frames; /* of the kernel's own chain; 0 for its limit */
	bool chosen;	/* by the user */
};

/* The most that the kernel takes. It copies less where the record would pass 64 KB. */
#define MAX_COPY_SIZE 65528

/* "auto", "dwarf[,SIZE]", "fp[,FRAMES]", "lbr", "none". */
MUST_USE struct error *stack_request_parse(const char *text, struct stack_request *request);

enum sampler_choice {
	SAMPLER_AUTO, /* perf events, unless the kernel refuses them all */
	SAMPLER_PERF,
	SAMPLER_TIMER,
};

/* Whether interpreters are stopped at their samples, for the frames on their heaps. */
enum stop_choice {
	STOPS_AUTO, /* unless the target is wide */
	STOPS_ALWAYS,
	STOPS_NEVER,
};

struct record_sampling {
	enum sampler_choice sampler;
	u64 frequency, period; /* for events without such a term */
	u64 usual_frequency;   /* where neither is given; else DEFAULT_FREQUENCY */
	struct stack_request stacks;
	bool no_unwind; /* keep the stack copies instead of callchains */
	u64 ring_size;	/* bytes for each CPU */
	bool clock_chosen;
	int clock;	   /* a clockid_t; CLOCK_MONOTONIC unless chosen */
	u64 branch_filter; /* PERF_SAMPLE_BRANCH_* */
	bool data_addresses, weights, cpu_numbers, raw;
	bool physical_addresses, data_page_sizes, code_page_sizes, transactions;
	bool nodes; /* describe the NUMA nodes, as is done anyway with data addresses */
	bool switch_events, cgroup_events, namespace_events;
	bool user_only, kernel_only;
	bool user_frames_only, kernel_frames_only;
	u64 user_registers, interrupt_registers; /* masks */
	bool identifiers, running_time;
	bool strict_frequency; /* one that the kernel forbids is refused, not lowered */
	enum stop_choice stops;
};

/* Which CPUs share a file in a directory. */
enum cpu_grouping {
	GROUP_BY_CPU,
	GROUP_BY_CORE,
	GROUP_BY_PACKAGE,
	GROUP_BY_NODE,
};

struct record_output {
	const char *path; /* "-", or one that leads to a pipe, gives a stream */
	enum form form;
	enum cpu_grouping grouping;
	unsigned compression; /* a zstd level; 0 for none */
	u64 max_size;	      /* stop once this much is written */
	bool all_build_ids;   /* of the binaries that no sample hit too */
	bool no_capture;      /* keep no copies of binaries in the store */

	/* Write a series of files, each renamed PATH.TIMESTAMP when it is complete. */
	bool rotate;
	u64 rotate_size, rotate_ns; /* besides recorder_rotate() */
	unsigned max_files;
	/* Keep only the latest records, in memory, until recorder_rotate() or the end. */
	bool overwrite;
	u64 overwrite_size; /* how many bytes of them */

	/* If set, a stream rotates: this makes the path lead to the next, once one is complete. */
	struct error *(*open_next_stream)(void *context);
	void *context;
};

struct sample_source;

struct record_options {
	struct record_target target;
	/* NULL or empty: those of the sources, or else cycles or cpu-clock. */
	const struct event_list *events;
	struct record_sampling sampling;
	struct record_output output;
	u64 delay_ns, duration_ns; /* the duration counts from the end of the delay */
	const char *control;	   /* for control_channel_open(), or NULL */
	u64 round_ns;		   /* the longest that a record waits before it is written */
	unsigned jobs;
	/*
	 * For a run of months that is read as it goes. It gathers no command lines or wakers, wakes
	 * less often, and its reader need not wait a round to sort. The timer takes -a and -G, for
	 * what it may trace of them. The caller's source must show perf's maps to the recorder.
	 */
	bool always_on;
	/* If not NULL, sees each event before the kernel does. */
	void (*show_event)(const char *name, const struct perf_event_attr *attr);
	char *const *command_line;	      /* for the header; ends with NULL */
	struct sample_source *const *sources; /* beside the sampler */
	size_t source_count;
	const struct notes *notes;
};

static inline int record_clock(const struct record_options *options)
{
	return options->sampling.clock_chosen ? options->sampling.clock : CLOCK_MONOTONIC;
}

/* perf's unwinder reads the tables through the maps of data. */
static inline bool wants_data_maps(const struct record_options *options)
{
	return options->sampling.data_addresses || options->sampling.no_unwind;
}

/* Whether the target is tasks that run already. */
static inline bool target_is_attached(const struct record_target *target)
{
	return target->pids.count || target->tids.count || target->name || target->user ||
	       target->unit || target->container;
}

/* Whether it is whatever runs on some CPUs, or in some cgroups. */
static inline bool target_is_wide(const struct record_target *target)
{
	return !target_is_attached(target) &&
	       (target->all_cpus || target->cpus.count || target->cgroups);
}

/* Whether it is the command. */
static inline bool target_is_launched(const struct record_target *target)
{
	return !target_is_attached(target) && !target_is_wide(target);
}
