/* Puts the recorder's account into a few lines. */
#include "cli/shared/recording_summary.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/percent.h"
#include "cli/framework/console.h"

#define NOTABLE_PERCENT 1.0

static const char more_locked_memory[] = "raise 'ulimit -l' or kernel.perf_event_mlock_kb";

void tell_of_limits(const struct account *account)
{
	const u64 *items = account->items;

	if (items[ACCOUNT_NO_CYCLES])
		note_info(&console,
			  "this machine cannot count cycles, so cpu-clock takes their place");
	if (items[ACCOUNT_KERNEL_HIDDEN])
		note_info(&console, "time in the kernel is invisible: to see it, run as root or "
				    "set kernel.perf_event_paranoid to 1");
}

static void tell_of_lost_samples(const u64 *items, enum account_item lost, const char *why)
{
	u64 all = items[ACCOUNT_SAMPLES] + items[ACCOUNT_LOST_IN_RING] +
		  items[ACCOUNT_LOST_IN_QUEUE] + items[ACCOUNT_LOST_ELSEWHERE];
	double percent = percent_of(items[lost], all);

	if (items[lost])
		note_warning(&console, "lost %" PRIu64 " samples (%.*f%%) %s", items[lost],
			     percent_decimals(percent, 1), percent, why);
}

static void tell_of_losses(const u64 *items)
{
	char full_rings[160];

	snprintf(full_rings, sizeof full_rings, "to full rings: sample less often, %sor %s",
		 items[ACCOUNT_COPY_SIZE] ? "use --call-graph dwarf,4096 or fp, " : "",
		 items[ACCOUNT_RING_LIMITED] ? more_locked_memory : "raise -m");
	tell_of_lost_samples(items, ACCOUNT_LOST_IN_RING, full_rings);
	tell_of_lost_samples(items, ACCOUNT_LOST_IN_QUEUE,
			     "because unwinding or the output could not keep up: "
			     "sample less often, or write somewhere faster");
	tell_of_lost_samples(items, ACCOUNT_LOST_ELSEWHERE,
			     "that the kernel or the hardware could not take: sample less often");
	if (items[ACCOUNT_LOST_MAPS])
		note_warning(&console,
			     "lost %" PRIu64 " task and map records, so names may be missing or "
			     "stale: raise -m",
			     items[ACCOUNT_LOST_MAPS]);
	if (items[ACCOUNT_THROTTLES])
		note_warning(&console,
			     "the kernel paused sampling %" PRIu64 " times: sample less often, or "
			     "raise kernel.perf_event_max_sample_rate",
			     items[ACCOUNT_THROTTLES]);
}

static void tell_of_names(const u64 *items)
{
	if (items[ACCOUNT_KERNEL_UNNAMED])
		note_warning(&console,
			     "the kernel hides its addresses, so its frames have no names: "
			     "run as root, or set kernel.kptr_restrict to 0");
	if (items[ACCOUNT_UNREAD_PROCESSES])
		note_warning(&console,
			     "the maps of %" PRIu64
			     " processes could not be read, so their code has "
			     "no names: run as root or with CAP_SYS_PTRACE",
			     items[ACCOUNT_UNREAD_PROCESSES]);
}

static void tell_of_cuts(const struct account *account, u64 stacks)
{
	u64 cut = stacks - account->stacks[STACK_WHOLE];

	if (percent_of(cut, stacks) <= NOTABLE_PERCENT)
		return;
	note_warning(&console,
		     "%.1f%% of the stacks are truncated: 'perch report --quality' says why",
		     percent_of(cut, stacks));
	if (account->items[ACCOUNT_RING_LIMITED] && account->stacks[STACK_CUT_COPY] > cut / 2 &&
	    account->items[ACCOUNT_COPY_SIZE] < MAX_COPY_SIZE)
		note_warning(&console, "stack copies were limited to %" PRIu64 " KB: %s",
			     account->items[ACCOUNT_COPY_SIZE] / KIB, more_locked_memory);
}

void tell_summary(const struct record_summary *summary)
{
	const struct account *account = &summary->account;
	u64 samples = account->items[ACCOUNT_SAMPLES] - account->items[ACCOUNT_OVERWRITTEN];
	AUTO(buffer_deinit) struct buffer line = {0};
	bool large = summary->bytes >= MIB;
	u64 stacks = 0;

	for (size_t cut = 0; cut < STACK_CUT_KINDS; cut++)
		stacks += account->stacks[cut];
	buffer_printf(&line, "wrote %" PRIu64 " sample%s to ", samples, samples == 1 ? "" : "s");
	if (summary->files > 1)
		buffer_printf(&line, "%u files, the last ", summary->files);
	buffer_printf(&line, "%s (%.1f %s)",
		      same_text(summary->path, "-") ? "standard output" : summary->path,
		      (double)summary->bytes / (double)(large ? MIB : KIB), large ? "MB" : "KB");
	/* Rounded down, so that 100% means all. */
	if (stacks)
		buffer_printf(&line, "; %.1f%% of the stacks are whole",
			      percent_of(account->stacks[STACK_WHOLE] * 1000 / stacks, 1000));
	if (account->items[ACCOUNT_OVERWRITTEN])
		buffer_printf(&line, "; %" PRIu64 " older samples were overwritten",
			      account->items[ACCOUNT_OVERWRITTEN]);
	note_info(&console, "%s", buffer_text(&line));
	tell_of_cuts(account, stacks);
	tell_of_losses(account->items);
	tell_of_names(account->items);
}
