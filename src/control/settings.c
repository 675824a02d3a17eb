#include "control/settings.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/parse.h"
#include "trace/rendezvous.h"

#define PATIENCE_NS (5 * NS_PER_SECOND)

/* False once the deadline has passed. */
static bool nap_until(u64 deadline)
{
	nanosleep(&(struct timespec){.tv_nsec = NS_PER_MS}, NULL);
	return monotonic_ns() < deadline;
}

/* One change to a region, made under the control lock. */
typedef struct error *region_change(struct region *region, const void *argument);

/* Tells the writers and the gates about what was changed. */
static struct error *announce(struct region *region)
{
	__atomic_fetch_add(&region->registry->header.epoch, 1, __ATOMIC_SEQ_CST);
	TRY(region_refresh(region));
	for (size_t i = 0; i < region->markers.count; i++)
		trace_refresh_gate(region->registry, i, region->markers.items[i]->given_name);
	return NULL;
}

static struct error *region_apply(struct region *region, region_change *change,
				  const void *argument)
{
	u64 deadline = monotonic_ns() + PATIENCE_NS;

	if (region->from_file)
		return error_hint(error_new("a buffer file has no settings to change"),
				  "name a running process");
	while (!trace_lock_take(region->fd, TRACE_LOCK_CONTROL))
		if (!nap_until(deadline))
			return error_new("another tool keeps its marker settings locked");

	struct error *error = region_refresh(region);
	if (!error)
		error = change(region, argument);
	if (!error)
		error = announce(region);
	trace_lock_release(region->fd, TRACE_LOCK_CONTROL);
	return error;
}

static struct error *tracee_apply(const struct tracee *tracee, region_change *change,
				  const void *argument)
{
	vec_for_each (region, &tracee->regions)
		TRY(error_wrap(region_apply(*region, change, argument), "process %d", tracee->pid));
	return NULL;
}

static void set_state(struct region *region, enum trace_state state)
{
	STORE(region->registry->header.state, state, SEQ_CST);
}

static void create_trace(struct region *region)
{
	struct trace_registry *registry = region->registry;

	for (size_t i = 0; i < region->markers.count; i++)
		STORE(registry->markers[i].unplaced, 0, RELAXED);
	__atomic_fetch_add(&registry->header.trace, 1, __ATOMIC_SEQ_CST);
	set_state(region, TRACE_CREATED);
}

/* Idle threads keep their rings mapped, so the pages are taken from under them. */
static struct error *destroy_trace(struct region *region)
{
	struct stat status;

	set_state(region, TRACE_NONE);
	TRY(announce(region));
	if (fstat(region->fd, &status) == 0 && (u64)status.st_size > TRACE_RINGS_START)
		fallocate(region->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, TRACE_RINGS_START,
			  status.st_size - TRACE_RINGS_START);
	return NULL;
}

static struct error *take_step(struct region *region, const void *argument)
{
	enum trace_step step = *(const enum trace_step *)argument;
	enum trace_state state = region_state(region);
	bool recorded = region_recorded(region);

	/* A recorder that was killed has left the rings discarding. */
	if (!recorded)
		STORE(region->registry->header.recorder.address, 0, RELAXED);
	if (state == TRACE_NONE && step != STEP_CREATE && step != STEP_START)
		return error_hint(error_new("it has no trace"),
				  "make one with --create-trace or --start-trace");
	if (state != TRACE_NONE && step == STEP_CREATE)
		return error_hint(
			error_new("it already has a trace, which is %s", trace_state_name(state)),
			"remove that with --destroy-trace");
	if (step == STEP_DESTROY && recorded)
		return error_hint(error_new("its trace is being recorded"),
				  "end that perch record first");
	if (step == STEP_DESTROY)
		return destroy_trace(region);

	if (state == TRACE_NONE)
		create_trace(region);
	if (step == STEP_START)
		set_state(region, TRACE_RUNNING);
	else if (step == STEP_ALLOCATE && state == TRACE_CREATED)
		set_state(region, TRACE_ALLOCATED);
	else if (step == STEP_STOP && state == TRACE_RUNNING)
		set_state(region, TRACE_STOPPED);
	return NULL;
}

struct error *tracee_step(const struct tracee *tracee, enum trace_step step)
{
	return tracee_apply(tracee, take_step, &step);
}

struct error *globs_check(const char *globs)
{
	struct slice rest = slice_of(globs);

	do {
		struct slice glob = slice_split(&rest, ','), name = glob;

		slice_split(&name, '/');
		if (!glob.length || glob.text[0] == '/' || glob.text[glob.length - 1] == '/' ||
		    memchr(name.text, '/', name.length) || memchr(glob.text, ':', glob.length) ||
		    memchr(glob.text, ' ', glob.length))
			return error_hint(
				error_new("'%.*s' cannot name a marker", (int)glob.length,
					  glob.text),
				"write CHANNEL/NAME, with * and ? as wildcards and commas between");
	} while (rest.length);
	return strlen(globs) < TRACE_RULES_SIZE / 2 ? NULL : error_new("too many globs");
}

/* Writes the idle copy, so that the program never sees half of the rules. */
static struct error *store_rules(struct region *region, struct slice rules)
{
	struct trace_registry *registry = region->registry;
	u32 idle = ~LOAD(registry->header.active_rules, RELAXED) & 1;

	if (rules.length >= TRACE_RULES_SIZE)
		return error_hint(error_new("it has no room for more globs"),
				  "start afresh with --disable-marker '*'");
	memcpy(registry->rules[idle], rules.text ?: "", rules.length);
	registry->rules[idle][rules.length] = '\0';
	STORE(registry->header.active_rules, idle, SEQ_CST);
	return NULL;
}

/* Whether an older glob can never decide again. Only plain cases are seen, which is enough. */
static bool glob_superseded(struct slice old, struct slice newer_rules)
{
	while (newer_rules.length) {
		struct slice newer = slice_split(&newer_rules, ',');

		rule_enables(&newer);
		if (slice_equal(newer, old) || slice_equal(newer, slice_of("*")) ||
		    slice_equal(newer, slice_of("*/*")))
			return true;
	}
	return false;
}

static struct error *append_rules(struct region *region, const void *added)
{
	AUTO(buffer_deinit) struct buffer rules = {0};

	for (struct slice rest = trace_rules(region->registry); rest.length;) {
		struct slice rule = slice_split(&rest, ','), glob = rule;

		rule_enables(&glob);
		if (!glob_superseded(glob, slice_of(added))) {
			buffer_add(&rules, rule.text, rule.length);
			buffer_add_char(&rules, ',');
		}
	}
	buffer_add_text(&rules, added);
	TRY(buffer_check(&rules));
	return store_rules(region, (struct slice){rules.data, rules.size});
}

static struct error *suggest(struct error *error, const struct nearest *nearest)
{
	if (nearest->best)
		return error_hint(error, "did you mean %s?", nearest->best);
	return error_hint(error, "--list-markers shows what it has");
}

static struct error *check_presence(const struct tracee *tracee, struct slice glob,
				    const struct notes *notes)
{
	AUTO_FREE char *typed = strndup(glob.text, glob.length);
	struct nearest nearest = {.typed = typed};

	TRY_ALLOC(typed);
	vec_for_each (region, &tracee->regions) {
		vec_for_each (marker, &(*region)->markers) {
			if (rule_matches(glob, (*marker)->given_name))
				return NULL;
			nearest_offer(&nearest,
				      strchr(typed, '/') ? (*marker)->path : (*marker)->channel);
		}
	}
	if (!strpbrk(typed, "*?["))
		return suggest(error_new("process %d has no marker %s", tracee->pid, typed),
			       &nearest);
	note_warning(notes,
		     "process %d has no marker that matches %s yet; it will hold for libraries "
		     "loaded later",
		     tracee->pid, typed);
	return NULL;
}

struct error *tracee_enable(const struct tracee *tracee, const char *globs, bool enable,
			    const struct notes *notes)
{
	AUTO(buffer_deinit) struct buffer rules = {0};

	TRY(globs_check(globs));
	TRY(tracee_refresh(tracee));
	for (struct slice rest = slice_of(globs); rest.length;) {
		struct slice glob = slice_split(&rest, ',');
		bool enables = rule_enables(&glob) == enable;

		TRY(check_presence(tracee, glob, notes));
		buffer_printf(&rules, "%s%s%.*s", rules.size ? "," : "", enables ? "" : "!",
			      (int)glob.length, glob.text);
	}
	const char *added = buffer_text(&rules);
	TRY(buffer_check(&rules));
	return tracee_apply(tracee, append_rules, added);
}

static struct error *require_unallocated(const struct region *region)
{
	if (region_state(region) < TRACE_ALLOCATED)
		return NULL;
	return error_hint(
		error_new("its trace's buffers are already allocated"),
		"change them after --destroy-trace and before --alloc-trace or --start-trace");
}

static void buffering_update(struct trace_buffering *stored, const struct trace_buffering *wanted)
{
	if (wanted->subbuf_size)
		STORE(stored->subbuf_size, wanted->subbuf_size, RELAXED);
	if (wanted->subbuf_count)
		STORE(stored->subbuf_count, wanted->subbuf_count, RELAXED);
	if (wanted->mode)
		STORE(stored->mode, wanted->mode, RELAXED);
}

struct buffering_change {
	const char *glob;
	struct trace_buffering wanted;
};

static struct error *change_buffering(struct region *region, const void *argument)
{
	const struct buffering_change *change = argument;

	if (change->wanted.subbuf_size || change->wanted.subbuf_count)
		TRY(require_unallocated(region));
	if (same_text(change->glob, "*"))
		buffering_update(&region->registry->header.defaults, &change->wanted);
	for (size_t i = 0; i < region->channels.count; i++)
		if (glob_matches(slice_of(change->glob), slice_of(region->channels.items[i])))
			buffering_update(&region->registry->channels[i].buffering, &change->wanted);
	return NULL;
}

struct error *tracee_get_buffering(const struct tracee *tracee, const char *channel,
				   struct trace_buffering *buffering)
{
	struct nearest nearest = {.typed = channel};

	TRY(tracee_refresh(tracee));
	vec_for_each (region, &tracee->regions) {
		for (size_t i = 0; i < (*region)->channels.count; i++) {
			if (glob_matches(slice_of(channel),
					 slice_of((*region)->channels.items[i]))) {
				*buffering = trace_buffering_of((*region)->registry, i);
				return NULL;
			}
			nearest_offer(&nearest, (*region)->channels.items[i]);
		}
	}
	return suggest(error_new("process %d has no channel %s", tracee->pid, channel), &nearest);
}

struct error *tracee_set_buffering(const struct tracee *tracee, const char *channel_glob,
				   u64 subbuf_size, u64 subbuf_count, enum trace_mode mode)
{
	struct buffering_change change = {channel_glob, {subbuf_size, subbuf_count, mode}};
	struct trace_buffering present;

	if (subbuf_size)
		TRY(subbuf_size_check(subbuf_size));
	if (subbuf_count)
		TRY(subbuf_count_check(subbuf_count));
	if (!same_text(channel_glob, "*"))
		TRY(tracee_get_buffering(tracee, channel_glob, &present));
	return tracee_apply(tracee, change_buffering, &change);
}

struct error *subbuf_size_check(u64 size)
{
	if (trace_subbuf_size_valid(size))
		return NULL;
	return error_hint(error_new("a sub-buffer cannot have a size of %" PRIu64, size),
			  "give a power of two from %dK to %dM", TRACE_MIN_SUBBUF_SIZE >> 10,
			  TRACE_MAX_SUBBUF_SIZE >> 20);
}

struct error *subbuf_count_check(u64 count)
{
	if (trace_subbuf_count_valid(count))
		return NULL;
	return error_hint(error_new("a ring cannot have %" PRIu64 " sub-buffers", count),
			  "give a number from %d to %d", TRACE_MIN_SUBBUF_COUNT,
			  TRACE_MAX_SUBBUF_COUNT);
}

/* Only the process writes there, with its own rights. The look is to catch a mistake early. */
static struct error *change_buffer_path(struct region *region, const void *argument)
{
	char *stored = region->registry->header.buffer_path;
	char seen[sizeof region->registry->header.buffer_path + 32];
	const char *path = argument;
	struct stat status;

	TRY(require_unallocated(region));
	if (strlen(path) >= sizeof region->registry->header.buffer_path)
		return error_errno(ENAMETOOLONG, "cannot use the buffer path");
	snprintf(seen, sizeof seen, "/proc/%d/root/%s/.", region->pid, path);
	if (*path && stat(seen, &status) != 0)
		return error_hint(error_errno(errno, "cannot use %s as its buffer path", path),
				  "name a folder that the process can see and write to");
	memcpy(stored, path, strlen(path) + 1);
	return NULL;
}

struct error *tracee_set_buffer_path(const struct tracee *tracee, const char *path)
{
	AUTO(buffer_deinit) struct buffer absolute = {0};

	if (*path && *path != '/') {
		AUTO_FREE char *folder = getcwd(NULL, 0);

		if (!folder)
			return error_errno(errno, "cannot find the current folder");
		buffer_printf(&absolute, "%s/", folder);
	}
	buffer_add_text(&absolute, path);
	path = buffer_text(&absolute);
	TRY(buffer_check(&absolute));
	return tracee_apply(tracee, change_buffer_path, path);
}

void tracee_get_buffer_path(const struct tracee *tracee, struct buffer *out)
{
	const struct trace_header *header = &tracee->regions.items[0]->registry->header;

	buffer_add(out, header->buffer_path,
		   strnlen(header->buffer_path, sizeof header->buffer_path));
}

static struct error *request_switch(struct region *region, const void *unused)
{
	__atomic_fetch_add(&region->registry->header.switches, 1, __ATOMIC_RELAXED);
	return NULL;
}

static struct error *await_recorder(const struct region *region, u64 deadline)
{
	vec_for_each (ring, &region->rings) {
		const struct trace_slot *slot = &region->registry->slots[ring->slot];
		struct ring_view view;

		if (!ring_reader_look(&ring->reader, &view))
			continue;
		while (LOAD(slot->passed.events, RELAXED) < view.written.events &&
		       region_recorded(region))
			if (!nap_until(deadline))
				return error_new("the recorder of process %d takes no events",
						 region->pid);
	}
	return NULL;
}

/* Readers can take any finished event, so an idle thread need not wake to hand its own over. */
struct error *tracee_force_switch(const struct tracee *tracee)
{
	TRY(tracee_apply(tracee, request_switch, NULL));
	u64 deadline = monotonic_ns() + PATIENCE_NS;

	vec_for_each (region, &tracee->regions)
		TRY(await_recorder(*region, deadline));
	return NULL;
}

struct recording_start {
	struct trace_recorder recorder;
	const char *globs;
	struct saved_settings *saved;
};

static struct error *begin_recording(struct region *region, const void *argument)
{
	const struct recording_start *start = argument;
	struct trace_header *header = &region->registry->header;
	struct slice rules = trace_rules(region->registry);

	if (!trace_lock_take(region->fd, TRACE_LOCK_RECORDER))
		return error_new("its markers are already being recorded");
	*start->saved = (struct saved_settings){.state = region_state(region)};
	memcpy(start->saved->rules, rules.text, MIN(rules.length, TRACE_RULES_SIZE - 1));
	TRY(append_rules(region, start->globs));

	vec_for_each (ring, &region->rings) {
		struct trace_slot *slot = &region->registry->slots[ring->slot];
		struct ring_view view;

		/* What an earlier recorder delivered stays in the books. */
		ring->reader.passed = slot->passed;
		ring->reader.skipped = slot->skipped;
		if (ring_reader_look(&ring->reader, &view))
			ring_reader_seek_end(&ring->reader, &view);
		ring_reader_release(&ring->reader, slot);
	}
	STORE(header->recorder.key, start->recorder.key, RELAXED);
	STORE(header->recorder.address, start->recorder.address, RELEASE);
	if (start->saved->state == TRACE_NONE)
		create_trace(region);
	set_state(region, TRACE_RUNNING);
	return NULL;
}

struct error *region_begin_recording(struct region *region, struct trace_recorder recorder,
				     const char *globs, struct saved_settings *saved)
{
	return error_wrap(region_apply(region, begin_recording,
				       &(struct recording_start){recorder, globs, saved}),
			  "process %d", region->pid);
}

static struct error *end_recording(struct region *region, const void *argument)
{
	const struct saved_settings *saved = argument;

	STORE(region->registry->header.recorder.address, 0, RELAXED);
	TRY(store_rules(region, slice_of(saved->rules)));
	if (saved->state == TRACE_NONE)
		return destroy_trace(region);
	set_state(region, saved->state == TRACE_RUNNING ? TRACE_RUNNING : TRACE_STOPPED);
	return NULL;
}

struct error *region_end_recording(struct region *region, const struct saved_settings *saved)
{
	return error_wrap(region_apply(region, end_recording, saved), "process %d", region->pid);
}
