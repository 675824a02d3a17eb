#include "analyze/scan/quality.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/percent.h"

#define WARNING_PERCENT 1.0

struct wording {
	const char *id, *text, *cure;
	/* In its place where the default --call-graph was used, and the timer too. May be NULL. */
	const char *cure_after_default, *cure_after_timer;
};

#define READ_THE_REST                                                                      \
	"record with perch's default --call-graph, which reads the rest from the running " \
	"process, or build with -fno-omit-frame-pointer"
#define STOP_THE_THREAD                                                                     \
	"the rest could not be read from the running process: build with "                  \
	"-fno-omit-frame-pointer, or if the threads are short-lived, sample CPU time with " \
	"--sampler timer"
#define TOO_DEEP_FOR_TIMER                                                                        \
	"the timer reads up to 8 MB of a thread's stack, and 64 KB of a coroutine's: build with " \
	"-fno-omit-frame-pointer"

static const struct wording cuts[STACK_CUT_KINDS] = {
	[STACK_CUT_COPY] = {"stack_copy_too_small", "the stack is deeper than the copy of it",
			    READ_THE_REST, STOP_THE_THREAD, TOO_DEEP_FOR_TIMER},
	[STACK_CUT_UNTOUCHED] = {"untouched_page",
				 "the stack copy stopped at a page that was not in memory",
				 READ_THE_REST, STOP_THE_THREAD,
				 "build with -fno-omit-frame-pointer"},
	[STACK_CUT_OTHER_STACK] = {"other_stack", "the callers ran on another stack",
				   "build with -fno-omit-frame-pointer"},
	[STACK_CUT_NO_RULE] =
		{"no_unwind_information", "the code has neither unwind tables nor frame pointers",
		 "build it with -fasynchronous-unwind-tables, or for a JIT turn frame pointers on"},
	[STACK_CUT_NO_BINARY] = {"binary_unavailable",
				 "the binary that ran is gone, has changed or is no ELF file",
				 "add it with 'perch buildid-cache --add FILE', or give --symfs"},
	[STACK_CUT_NO_MAP] = {"unmapped_code", "an address lies in no known code",
			      "if map records were lost, record with a larger -m"},
	[STACK_CUT_BAD_RULE] = {"bad_unwind_information", "the unwind tables lead nowhere",
				"correct the CFI of hand-written assembly, or try --call-graph fp"},
	[STACK_CUT_DEPTH] =
		{"depth_limit", "the stack has more frames than the limit",
		 "leave out any --max-stack, and record with perch's default --call-graph or a "
		 "larger kernel.perf_event_max_stack",
		 "leave out any --max-stack; a recording keeps the innermost 7,900 frames"},
	[STACK_CUT_PRESSURE] = {"recorder_behind", "the recorder gave up depth to keep up",
				"record with a lower -F"},
	[STACK_CUT_ARCH] = {"unsupported_architecture",
			    "perch has no unwinder for this kind of process",
			    "build with -fno-omit-frame-pointer and record with --call-graph fp"},
	[STACK_CUT_RUNTIME] =
		{"runtime_in_transition",
		 "the runtime was between two frames, or their code was gone before it was read",
		 "a few are normal; record for longer"},
	[STACK_CUT_VIRTUAL_THREAD] =
		{"virtual_thread", "the callers of a virtual thread were still in Java's heap",
		 "the JVM brings them back only as the thread returns to them"},
	[STACK_CUT_FRAME_POINTER] = {"broken_frame_pointers",
				     "the frame pointers end in code that keeps none",
				     "record with perch's default --call-graph",
				     "build with -fno-omit-frame-pointer"},
};

static const struct wording namelessness[NAMELESS_KINDS] = {
	[NAMELESS_NO_MAP] =
		{"unmapped", "the address lies in no known code",
		 "frame-pointer chains do this in code built without them: record with perch's "
		 "default --call-graph",
		 "if map records were lost, record with a larger -m"},
	[NAMELESS_STRIPPED] =
		{"no_symbol", "the binary has no symbol there",
		 "install its debug package, set DEBUGINFOD_URLS, or build without stripping"},
	[NAMELESS_MISSING] = {"binary_missing", "the binary that ran was not found",
			      "give --symfs, or make the recording self-contained with 'perch "
			      "archive' where it was made"},
	[NAMELESS_CHANGED] = {"binary_changed", "the file is no longer the binary that ran",
			      "add the old one with 'perch buildid-cache --add FILE'; 'perch "
			      "record' keeps a copy"},
	[NAMELESS_UNREADABLE] = {"binary_unreadable", "the binary cannot be read",
				 "check its permissions, and that it is a whole ELF file"},
	[NAMELESS_JIT] =
		{"jit_unnamed", "no perf map or jitdump names this generated code",
		 "record with perch's default --call-graph, or have the runtime write a perf map",
		 "have the runtime write a perf map or a jitdump"},
	[NAMELESS_JIT_REUSED] =
		{"jit_reused", "several functions had this address, and nothing says which one ran",
		 "record with perch, or have the runtime write a jitdump and give perf -k mono"},
	[NAMELESS_KERNEL] =
		{"kernel_unnamed", "the symbols of the kernel that ran are not at hand",
		 "give --kallsyms or --vmlinux, or run as root on the machine that recorded"},
	[NAMELESS_GUEST] = {"guest_unnamed", "the symbols of a guest's kernel are not at hand",
			    "give 'perch kvm' --guestkallsyms, --guestvmlinux or --guestmount"},
	[NAMELESS_NOT_STOPPED] =
		{"language_not_captured",
		 "the thread was not held still, and its language keeps its frames on the heap",
		 "record a command or a process that perch may trace, or ask for stops with "
		 "--stop-threads"},
	[NAMELESS_IN_FLUX] =
		{"language_unreadable",
		 "the language's runtime was changing those frames, or had already freed them",
		 "nothing, if they are few; docs/languages.md lists the versions that perch reads"},
};

/* By the item of the account that counts them. */
static const struct wording losses[ACCOUNT_ITEMS] = {
	[ACCOUNT_LOST_IN_RING] = {"ring_full", "the kernel's ring buffer was full",
				  "record with a larger -m or a lower -F"},
	[ACCOUNT_LOST_ELSEWHERE] = {"dropped_at_source", "they were dropped at their source",
				    "record at a lower rate"},
	[ACCOUNT_LOST_MARKERS] = {"markers_dropped",
				  "the program wrote markers faster than they were drained",
				  "give it more buffers with 'perch ctl --set-subbuf-num'"},
	[ACCOUNT_LOST_IN_QUEUE] = {"recorder_behind", "the recorder shed them to keep up",
				   "record with a lower -F, or to a faster disk"},
};

static const struct wording damage = {"damaged", "their records are damaged", "record again"};

void quality_deinit(struct quality *quality)
{
	for (size_t i = 0; i < VERDICTS; i++) {
		vec_for_each (cause, &quality->verdicts[i].causes)
			vec_deinit(&cause->modules);
		vec_deinit(&quality->verdicts[i].causes);
	}
	vec_deinit(&quality->blind_spots);
	vec_deinit(&quality->caveats);
	arena_deinit(&quality->arena);
}

static const char *cure_for(const struct wording *wording, const struct account *account)
{
	if (!account->items[ACCOUNT_READ_STACKS] || !wording->cure_after_default)
		return wording->cure;
	return account->items[ACCOUNT_TIMER] && wording->cure_after_timer
		       ? wording->cure_after_timer
		       : wording->cure_after_default;
}

static struct cause *cause_for(struct verdict *verdict, const struct wording *wording,
			       const struct account *account)
{
	vec_for_each (cause, &verdict->causes)
		if (cause->id == wording->id)
			return cause;
	if (!vec_push(&verdict->causes,
		      (struct cause){wording->id, wording->text, cure_for(wording, account)}))
		return NULL;
	return &vec_last(&verdict->causes);
}

/* `module` may be NULL. */
static struct error *blame(struct verdict *verdict, const struct wording *wording,
			   const struct account *account, const struct module *module, u64 count)
{
	if (!count)
		return NULL;
	struct cause *cause = cause_for(verdict, wording, account);
	TRY_ALLOC(cause);
	verdict->count += count;
	cause->count += count;
	if (module)
		TRY_ALLOC(vec_push(&cause->modules, (struct blamed_module){module->path, count}));
	return NULL;
}

static int compare_causes(const void *left, const void *right)
{
	const struct cause *a = left, *b = right;

	return COMPARE(b->count, a->count) ?: strcmp(a->id, b->id);
}

static int compare_modules(const void *left, const void *right)
{
	const struct blamed_module *a = left, *b = right;

	return COMPARE(b->count, a->count) ?: strcmp(a->path, b->path);
}

static struct error *find_blind_spots(const struct account *account, struct quality *quality)
{
	static const struct {
		enum account_item item;
		bool counted;
		struct caveat caveat;
		bool warns;
	} kinds[] = {
		{ACCOUNT_KERNEL_HIDDEN,
		 false,
		 {"time in the kernel was not sampled",
		  "record as root, or with kernel.perf_event_paranoid at 1"}},
		{ACCOUNT_TIMER,
		 false,
		 {"a timer sampled, so the kernel's time is shown in the code that caused it",
		  "record where perf events are allowed, for the kernel's own frames"}},
		{ACCOUNT_RING_LIMITED,
		 false,
		 {"the locked-memory limit kept rings and stack copies small",
		  "raise 'ulimit -l'"}},
		{ACCOUNT_LOST_MAPS,
		 true,
		 {"task and map records were lost", "record with a larger -m"},
		 .warns = true},
		{ACCOUNT_UNREAD_PROCESSES,
		 true,
		 {"processes did not let their maps be read", "record as root"}},
		{ACCOUNT_OVERWRITTEN,
		 true,
		 {"older samples left the flight recorder",
		  "record with a larger -m to keep more"}},
	};

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		struct caveat caveat = kinds[i].caveat;
		u64 count = account->items[kinds[i].item];

		if (count && kinds[i].counted)
			caveat.text =
				arena_printf(&quality->arena, "%" PRIu64 " %s", count, caveat.text);
		TRY_ALLOC(!count || (caveat.text && vec_push(&quality->blind_spots, caveat)));
		TRY_ALLOC(!count || !kinds[i].warns || vec_push(&quality->caveats, caveat));
	}
	return NULL;
}

static const char *summarise(const struct verdict *verdict, struct arena *arena)
{
	const struct cause *worst = verdict->causes.items;
	double percent = verdict_percent(verdict, verdict->count);
	AUTO(buffer_deinit) struct buffer text = {0};

	buffer_printf(&text, "%.*f%% of %s are %s (%" PRIu64 " of %" PRIu64 ")%s because %s",
		      percent_decimals(percent, 1), percent, verdict->what, verdict->state,
		      verdict->count, verdict->total, verdict->causes.count > 1 ? ", mostly" : "",
		      worst->text);
	if (worst->modules.count)
		buffer_printf(&text, " (%s%s)", path_base(worst->modules.items->path),
			      worst->modules.count > 1 ? " and others" : "");
	return text.failed ? NULL : arena_text(arena, text.data, text.size);
}

static struct error *tell_of_unseen_time(struct quality *quality)
{
	const struct coverage *time = &quality->coverage;
	double unseen = (double)coverage_unseen(time), used = (double)time->used_ns;
	bool alone = (double)time->unseen->nanoseconds > 0.9 * unseen;
	struct caveat caveat = {
		arena_printf(&quality->arena,
			     "%.1f%% of the CPU time is in no sample (%.2f of %.2f s)%s because %s",
			     100 * unseen / used, unseen / NS_PER_SECOND, used / NS_PER_SECOND,
			     alone ? "" : ", mostly", time->unseen->text),
		time->unseen->cure,
	};

	TRY_ALLOC(caveat.text && vec_push(&quality->caveats, caveat));
	return NULL;
}

/* One frame stands for all of a language's that are missing, so these weigh by the stack. */
static struct error *tell_of_missing_language(struct quality *quality)
{
	const struct verdict *stacks = &quality->verdicts[VERDICT_TRUNCATED];

	vec_for_each (cause, &quality->verdicts[VERDICT_UNNAMED].causes) {
		double percent = verdict_percent(stacks, MIN(cause->count, stacks->total));

		if ((cause->id != namelessness[NAMELESS_NOT_STOPPED].id &&
		     cause->id != namelessness[NAMELESS_IN_FLUX].id) ||
		    percent <= WARNING_PERCENT)
			continue;
		struct caveat caveat = {
			arena_printf(&quality->arena,
				     "%.1f%% of stacks lack frames of their language because %s",
				     percent, cause->text),
			cause->cure,
		};
		TRY_ALLOC(caveat.text && vec_push(&quality->caveats, caveat));
	}
	return NULL;
}

static struct error *find_caveats(struct quality *quality)
{
	for (size_t i = 0; i < VERDICTS; i++) {
		const struct verdict *verdict = &quality->verdicts[i];

		if (!verdict->causes.count ||
		    (i != VERDICT_LOST &&
		     verdict_percent(verdict, verdict->count) <= WARNING_PERCENT))
			continue;
		struct caveat caveat = {summarise(verdict, &quality->arena),
					verdict->causes.items->cure};
		TRY_ALLOC(caveat.text && vec_push(&quality->caveats, caveat));
	}
	TRY(tell_of_missing_language(quality));
	if (coverage_falls_short(&quality->coverage))
		TRY(tell_of_unseen_time(quality));
	if (quality->throttles) {
		struct caveat caveat = {
			arena_printf(&quality->arena,
				     "the kernel throttled sampling %" PRIu64 " times",
				     quality->throttles),
			THROTTLE_CURE,
		};
		TRY_ALLOC(caveat.text && vec_push(&quality->caveats, caveat));
	}
	return NULL;
}

struct error *quality_assess(const struct flaws *flaws, const struct account *account,
			     const struct clock_samples *clock, struct quality *quality)
{
	struct verdict *truncated = &quality->verdicts[VERDICT_TRUNCATED];
	struct verdict *unnamed = &quality->verdicts[VERDICT_UNNAMED];
	struct verdict *lost = &quality->verdicts[VERDICT_LOST];

	*truncated =
		(struct verdict){"truncated_stacks", "stacks", "truncated", .total = flaws->stacks};
	*unnamed = (struct verdict){"unnamed_frames", "frames", "unnamed", .total = flaws->frames};
	*lost = (struct verdict){"lost_samples", "samples", "lost"};
	vec_for_each (flaw, &flaws->list)
		TRY(flaw->kind == FLAW_TRUNCATED ? blame(truncated, &cuts[flaw->cause], account,
							 flaw->module, flaw->count)
						 : blame(unnamed, &namelessness[flaw->cause],
							 account, flaw->module, flaw->count));
	for (size_t item = 0; item < ACCOUNT_ITEMS; item++)
		if (losses[item].id)
			TRY(blame(lost, &losses[item], account, NULL, account->items[item]));
	TRY(blame(lost, &damage, account, NULL, flaws->damaged));
	lost->total = flaws->samples + lost->count;

	for (size_t i = 0; i < VERDICTS; i++) {
		vec_sort(&quality->verdicts[i].causes, compare_causes);
		vec_for_each (cause, &quality->verdicts[i].causes)
			vec_sort(&cause->modules, compare_modules);
	}
	quality->samples = flaws->samples;
	quality->throttles = account->items[ACCOUNT_THROTTLES];
	quality->coverage = coverage_measure(clock, account);
	TRY(find_blind_spots(account, quality));
	return find_caveats(quality);
}
