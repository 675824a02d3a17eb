#include "record/keep_kernel.h"

#include "base/clock.h"
#include "base/pool.h"

/*
 * A run this short would spend most of its time waiting for the kernel's list. Its few kernel
 * frames are named when it is read, wherever a kernel with the same build-id runs.
 */
#define BRIEF_RUN_NS (40 * NS_PER_MS)
/* Keeps the cost of new lists under half a percent of one CPU. */
#define RENEWAL_INTERVAL_NS (15 * NS_PER_SECOND)

void kernel_keep_init(struct kernel_keep *keep, const struct finder *finder)
{
	*keep = (struct kernel_keep){
		.started_at = monotonic_ns(),
		.kernel = {finder_store(finder), finder_options(finder)->capture},
	};
}

void kernel_keep_deinit(struct kernel_keep *keep)
{
	running_kernel_deinit(&keep->kernel);
	running_kernel_deinit(&keep->newer);
	u64_map_deinit(&keep->seen);
	u64_map_deinit(&keep->written);
	vec_deinit(&keep->unnamed);
	vec_deinit(&keep->missed);
}

void kernel_keep_note(struct kernel_keep *keep, u64 address)
{
	LOCK_SCOPE(&keep->lock);

	if (!u64_map_find(&keep->seen, address) && vec_reserve(&keep->unnamed, 1) &&
	    u64_map_put(&keep->seen, address))
		keep->unnamed.items[keep->unnamed.count++] = address;
}

/* Empties `addresses`. Those without a symbol go to `missed`, unless that is NULL. */
static struct error *write_symbols(struct kernel_keep *keep, const struct kallsyms *table,
				   address_list *addresses, address_list *missed,
				   struct buffer *lines)
{
	for (; table && addresses->count; addresses->count--) {
		struct kernel_symbol symbol;

		if (!kallsyms_at(table, vec_last(addresses), &symbol)) {
			TRY_ALLOC(!missed || vec_push(missed, vec_last(addresses)));
		} else if (!u64_map_find(&keep->written, symbol.start)) {
			TRY_ALLOC(u64_map_put(&keep->written, symbol.start));
			kallsyms_format(lines, &symbol);
		}
	}
	addresses->count = 0;
	return NULL;
}

static bool has_unnamed(struct kernel_keep *keep)
{
	LOCK_SCOPE(&keep->lock);
	return keep->unnamed.count;
}

static struct error *collect_unnamed(struct kernel_keep *keep, struct buffer *lines)
{
	const struct kallsyms *table = running_kernel_symbols(&keep->kernel);
	LOCK_SCOPE(&keep->lock);
	return write_symbols(keep, table, &keep->unnamed, &keep->missed, lines);
}

static struct error *collect_missed(struct kernel_keep *keep, bool wait, struct buffer *lines)
{
	bool due = !keep->renewed_at || monotonic_ns() - keep->renewed_at > RENEWAL_INTERVAL_NS;

	keep->renewing |= keep->missed.count && (due || wait);
	if (!keep->renewing || !(running_kernel_prepare(&keep->newer) || wait))
		return NULL;
	struct error *error = write_symbols(keep, running_kernel_symbols(&keep->newer),
					    &keep->missed, NULL, lines);
	running_kernel_deinit(&keep->newer);
	keep->newer = (struct running_kernel){0};
	keep->renewed_at = monotonic_ns();
	keep->renewing = false;
	return error;
}

static void start_afresh(struct kernel_keep *keep)
{
	LOCK_SCOPE(&keep->lock);

	u64_map_deinit(&keep->seen);
	u64_map_deinit(&keep->written);
}

struct error *kernel_keep_collect(struct kernel_keep *keep, enum patience patience,
				  struct buffer *lines)
{
	bool last = patience == PATIENCE_LAST;
	bool brief = monotonic_ns() - keep->started_at < BRIEF_RUN_NS;

	if (has_unnamed(keep)) {
		bool ready = running_kernel_prepare(&keep->kernel);
		if (ready || (patience != PATIENCE_NONE && (!brief || keep->kernel.was_stored)))
			TRY(collect_unnamed(keep, lines));
	}
	TRY(collect_missed(keep, last && !brief, lines));
	if (last)
		start_afresh(keep);
	return buffer_check(lines);
}
