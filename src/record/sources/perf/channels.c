/*
 * Sizes and maps the rings.
 *
 * A sample takes its whole copy size in the ring, however little of the stack is in use. So the
 * copy size and the rate together decide how long a reader may sleep.
 */
#include "record/sources/perf/channels.h"

#include <errno.h>

#include "base/cpu_limits.h"

/* A ring should hold this much time. If it cannot hold the second figure, copies shrink. */
#define AMPLE_MS 60
#define LEAST_MS 24
/* At up to 1,000 samples a second the reader can be woken for each, and less will do. */
#define LEAST_MS_AT_1_KHZ 7
/* Rings of full size for each CPU that the target can keep busy. Beyond that they share. */
#define RINGS_PER_BUSY_CPU 8

#define SMALL_RING (512 * KIB)
#define LARGE_RING (64 * MIB)
#define SMALL_COPY (8 * KIB)

/* Samples a second to reckon with, from all events whose rate only the program decides. */
#define BURST_RATE 100000
/* An exec writes more than this, so its binaries are seen while the process lives. */
#define TRACKING_WAKE_BYTES 256

static enum channel_role role_of(const struct plan *plan, const struct planned_event *planned)
{
	if (planned == &plan->tracker)
		return CHANNEL_TRACKING;
	return planned->own_rings ? CHANNEL_SPARE : CHANNEL_SAMPLES;
}

struct channel *channel_for(const struct channels *channels, const struct plan *plan,
			    const struct planned_event *planned, size_t cpu_position)
{
	enum channel_role role = role_of(plan, planned);

	if (role == CHANNEL_TRACKING && channels->tracking_joins_samples)
		role = CHANNEL_SAMPLES;
	return &channels->all.items[cpu_position * CHANNEL_ROLES + role];
}

bool event_runs_on(const struct plan *plan, const struct planned_event *planned,
		   const struct channel *channel)
{
	const number_list *chosen = &plan->options->target.cpus;
	i32 cpu = channel->cpu;

	if (planned->synthetic || !event_counts_on(&planned->spec, cpu) ||
	    (!channel->reachable && !planned->everywhere))
		return false;
	/* A task may map its code on one CPU and run it on another. */
	return planned == &plan->tracker || planned->everywhere || planned->any_cpu ||
	       !chosen->count || number_list_has(chosen, cpu);
}

static bool samples_into(const struct plan *plan, const struct planned_event *planned,
			 enum channel_role role)
{
	const struct perf_event_attr *attr = &planned->event.attr;

	return !planned->synthetic && role_of(plan, planned) == role && attr->sample_period &&
	       !attr_is(attr, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
}

/* Samples a second on a busy CPU, or 0 for an event that comes in bursts. */
static u64 steady_rate(const struct perf_event_attr *attr)
{
	const u64 cycles_a_second = 4 * NS_PER_SECOND;

	if (attr->freq)
		return attr->sample_freq;
	if (attr_is_clock(attr))
		return MIN(NS_PER_SECOND / attr->sample_period + 1, BURST_RATE);
	if (attr->type == PERF_TYPE_SOFTWARE || attr->type == PERF_TYPE_TRACEPOINT ||
	    attr->type == PERF_TYPE_BREAKPOINT)
		return 0;
	return MIN(cycles_a_second / attr->sample_period + 1, BURST_RATE);
}

static u64 sample_size(const struct planned_event *planned)
{
	const struct perf_event_attr *attr = &planned->event.attr;

	if (copies_stacks(planned))
		return attr->sample_stack_user ?: MAX_COPY_SIZE;
	return attr->sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_BRANCH_STACK) ? KIB : 256;
}

size_t ring_size_wanted(const struct plan *plan, enum channel_role role, size_t most)
{
	u64 steady = 0, burst = 0;
	size_t size = SMALL_RING;

	vec_for_each (planned, &plan->events) {
		if ((*planned)->event.attr.context_switch)
			burst = MAX(burst, BURST_RATE * 256);
		if (!samples_into(plan, *planned, role))
			continue;

		u64 rate = steady_rate(&(*planned)->event.attr);
		steady += rate * sample_size(*planned);
		burst = MAX(burst, rate ? 0 : BURST_RATE * sample_size(*planned));
	}
	while (size < (steady + burst) * AMPLE_MS / 1000 && 2 * size <= most)
		size *= 2;
	return size;
}

/* The kernel makes room for what precedes the copy, but overflows the record with what follows. */
static u64 largest_copy(const struct perf_event_attr *attr)
{
	const u64 later_fields = PERF_SAMPLE_WEIGHT_TYPE | PERF_SAMPLE_DATA_SRC |
				 PERF_SAMPLE_TRANSACTION | PERF_SAMPLE_PHYS_ADDR |
				 PERF_SAMPLE_CGROUP | PERF_SAMPLE_DATA_PAGE_SIZE |
				 PERF_SAMPLE_CODE_PAGE_SIZE;

	if (!(attr->sample_type & later_fields))
		return MAX_COPY_SIZE;
	return attr->sample_type & PERF_SAMPLE_RAW ? 52 * KIB : 60 * KIB;
}

static u64 least_ms(u64 rate)
{
	return MIN(MAX(rate * LEAST_MS_AT_1_KHZ / 1000, LEAST_MS_AT_1_KHZ), LEAST_MS);
}

struct error *fit_stack_copies(struct plan *plan, enum channel_role role, size_t ring_size)
{
	u64 steady = 0;
	bool bursts = false;

	vec_for_each (planned, &plan->events) {
		if (samples_into(plan, *planned, role) && copies_stacks(*planned)) {
			steady += steady_rate(&(*planned)->event.attr);
			bursts |= !steady_rate(&(*planned)->event.attr);
		}
	}

	u64 share = steady && bursts ? ring_size / 2 : ring_size;
	vec_for_each (planned, &plan->events) {
		struct perf_event_attr *attr = &(*planned)->event.attr;

		if ((*planned)->synthetic || role_of(plan, *planned) != role ||
		    !copies_stacks(*planned))
			continue;

		u64 rate = samples_into(plan, *planned, role) && steady_rate(attr) ? steady
										   : BURST_RATE;
		u64 fitting =
			MIN(MAX(share * 1000 / (rate * least_ms(rate)), SMALL_COPY), ring_size / 4);
		u64 size = attr->sample_stack_user ?: fitting & ~(KIB - 1);

		attr->sample_stack_user = (u32)MIN(size, largest_copy(attr));
		if (attr->sample_stack_user > ring_size / 2)
			return error_hint(
				error_new("stack copies of %u bytes do not fit rings of %zu KB",
					  attr->sample_stack_user, ring_size / KIB),
				"ask for smaller copies, or raise -m or 'ulimit -l'");
	}
	return NULL;
}

static bool is_used(const struct plan *plan, const struct channel *channel)
{
	vec_for_each (planned, &plan->events)
		if (role_of(plan, *planned) == channel->role &&
		    event_runs_on(plan, *planned, channel))
			return true;
	return channel->tracks;
}

static void close_rings(struct channels *channels)
{
	vec_for_each (channel, &channels->all)
		ring_close(&channel->ring);
}

static size_t wake_bytes(enum channel_role role, size_t size)
{
	if (role == CHANNEL_TRACKING)
		return TRACKING_WAKE_BYTES;
	return size <= SMALL_RING ? MIN(size / 4, 32 * KIB) : size / 4;
}

bool channels_wake_at_each_sample(const struct account *account)
{
	return account->items[ACCOUNT_COPY_SIZE] >=
	       wake_bytes(CHANNEL_SAMPLES, account->items[ACCOUNT_RING_SIZE]);
}

static struct error *map_rings(struct channels *channels, const struct plan *plan,
			       size_t sizes[CHANNEL_ROLES])
{
	enum channel_role tracking =
		channels->tracking_joins_samples ? CHANNEL_SAMPLES : CHANNEL_TRACKING;

	sizes[CHANNEL_TRACKING] = MIN(MAX(sizes[CHANNEL_SAMPLES] / 16, 64 * KIB), MIB);
	vec_for_each (channel, &channels->all) {
		size_t size = sizes[channel->role];
		struct ring_options options = {channel->cpu, size, wake_bytes(channel->role, size),
					       record_clock(plan->options)};

		/* Each wake-up costs as much as ten samples, and an ample ring has time to spare.
		 */
		channel->wakes_late = channel->role == CHANNEL_SAMPLES && size > SMALL_RING &&
				      size >= ring_size_wanted(plan, CHANNEL_SAMPLES, 2 * size);
		if (channel->wakes_late)
			options.wake_bytes = size / 16 * 7;
		/* Its maps wait for their round anyway. */
		if (channel->role == CHANNEL_TRACKING && plan->options->always_on)
			options.wake_bytes = size / 8;
		channel->tracks = channel->reachable && channel->role == tracking;
		if (is_used(plan, channel))
			TRY(ring_open(&options, &channel->ring));
	}
	return NULL;
}

/*
 * Halves the largest ring until the kernel grants them all. Only it knows what is locked now.
 *
 * It allows each user one small ring for each CPU. Half of that holds too few whole stack copies,
 * so the ring for tracking goes first.
 */
static struct error *map_what_fits(struct channels *channels, const struct plan *plan,
				   size_t sizes[CHANNEL_ROLES])
{
	bool wants_more = ring_size_wanted(plan, CHANNEL_SAMPLES, LARGE_RING) > SMALL_RING;

	for (;;) {
		size_t *largest = sizes[CHANNEL_SPARE] >= sizes[CHANNEL_SAMPLES]
					  ? &sizes[CHANNEL_SPARE]
					  : &sizes[CHANNEL_SAMPLES];
		struct error *error = map_rings(channels, plan, sizes);

		if (!error || (error_number(error) != EPERM && error_number(error) != ENOMEM) ||
		    error_hint_text(error))
			return error;
		if (*largest <= (size_t)getpagesize())
			return error_hint(error, "too little memory may be locked: end other "
						 "profilers, or raise 'ulimit -l' or "
						 "kernel.perf_event_mlock_kb");
		error_destroy(error);
		close_rings(channels);
		if (wants_more && largest == &sizes[CHANNEL_SAMPLES] && *largest == SMALL_RING &&
		    !channels->tracking_joins_samples) {
			channels->tracking_joins_samples = true;
		} else {
			channels->tracking_joins_samples = false;
			*largest /= 2;
		}
	}
}

/* Adds the channels. A task cannot leave its cpuset, but may widen its affinity at any time. */
static struct error *survey_cpus(struct channels *channels, const struct plan *plan,
				 size_t *reachable)
{
	const struct record_target *target = &plan->options->target;
	bool wide = target_is_wide(target), confined = !wide && !target->cpus.count;
	AUTO_VEC number_list cpuset = {0};
	u64 allowance = wide ? plan->cpus.count : 0;

	for (size_t i = 0; !wide && i < MAX(plan->pids.count, 1); i++) {
		i32 pid = plan->pids.count ? plan->pids.items[i]
					   : 0; /* a command has our own limits */

		confined = confined && cpuset.count < plan->cpus.count && cpuset_add(pid, &cpuset);
		allowance += allowance < plan->cpus.count ? cpu_allowance(pid) : 0;
	}
	vec_for_each (cpu, &plan->cpus) {
		struct channel channel = {.cpu = *cpu,
					  .reachable = !confined || number_list_has(&cpuset, *cpu)};

		*reachable += channel.reachable;
		for (; channel.role < CHANNEL_ROLES; channel.role++)
			TRY_ALLOC(vec_push(&channels->all, channel));
	}
	channels->allowance = (unsigned)MIN(allowance, *reachable);
	return *reachable ? NULL : error_new("none of the CPUs of the target's cpuset is online");
}

size_t ring_size_shared(const struct plan *plan, enum channel_role role, size_t allowance,
			size_t rings)
{
	size_t memory = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)getpagesize();
	size_t full = ring_size_wanted(plan, role, LARGE_RING);
	size_t total = MIN(MIN(memory / 32, GIB), full * allowance * RINGS_PER_BUSY_CPU);

	return ring_size_wanted(plan, role, MIN(total / rings, LARGE_RING));
}

static void enter_sizes(const struct plan *plan, size_t ring_size, struct account *account)
{
	u64 *copy_size = &account->items[ACCOUNT_COPY_SIZE];

	account->items[ACCOUNT_RING_SIZE] = ring_size;
	vec_for_each (planned, &plan->events)
		if (!*copy_size && copies_stacks(*planned))
			*copy_size = (*planned)->event.attr.sample_stack_user;
}

struct error *channels_open(struct channels *channels, struct plan *plan, struct account *account)
{
	const struct record_options *options = plan->options;
	size_t rings = 0;

	TRY(survey_cpus(channels, plan, &rings));

	size_t wanted =
		options->sampling.ring_size
			?: ring_size_shared(plan, CHANNEL_SAMPLES, channels->allowance, rings);
	size_t sizes[CHANNEL_ROLES] = {
		[CHANNEL_SAMPLES] = wanted,
		[CHANNEL_SPARE] = ring_size_shared(plan, CHANNEL_SPARE, channels->allowance, rings),
	};

	TRY(map_what_fits(channels, plan, sizes));
	account->items[ACCOUNT_RING_LIMITED] = sizes[CHANNEL_SAMPLES] < wanted;
	if (options->sampling.ring_size && sizes[CHANNEL_SAMPLES] < wanted)
		note_warning(options->notes,
			     "rings of %zu KB instead of %zu KB: no more memory may be locked; "
			     "raise 'ulimit -l'",
			     sizes[CHANNEL_SAMPLES] / KIB, wanted / KIB);
	TRY(fit_stack_copies(plan, CHANNEL_SAMPLES, sizes[CHANNEL_SAMPLES]));
	TRY(fit_stack_copies(plan, CHANNEL_SPARE, sizes[CHANNEL_SPARE]));
	enter_sizes(plan, sizes[CHANNEL_SAMPLES], account);
	return NULL;
}

void channels_deinit(struct channels *channels)
{
	close_rings(channels);
	vec_for_each (channel, &channels->all) {
		vec_deinit(&channel->counters);
		if (channel->thinner)
			thinner_destroy(channel->thinner);
	}
	vec_deinit(&channels->all);
}

static u64 losses_of(int fd)
{
	u64 reading[4]; /* the value, perhaps its time, its id, and the losses */
	ssize_t size = read(fd, reading, sizeof reading);

	return size > 0 ? reading[(size_t)size / sizeof(u64) - 1] : 0;
}

u64 channel_losses(const struct channel *channel)
{
	u64 total = channel->retired_losses;

	vec_for_each (fd, &channel->counters)
		total += losses_of(*fd);
	return total;
}

struct error *channels_retire_counters(struct channels *channels,
				       const struct planned_event *planned)
{
	AUTO(u64_map_deinit) struct u64_map closing = {0};

	vec_for_each (fd, &planned->fds)
		TRY_ALLOC(u64_map_put(&closing, (u64)*fd));
	vec_for_each (channel, &channels->all) {
		size_t kept = 0;

		vec_for_each (fd, &channel->counters) {
			if (u64_map_find(&closing, (u64)*fd))
				channel->retired_losses += losses_of(*fd);
			else
				channel->counters.items[kept++] = *fd;
		}
		channel->counters.count = kept;
	}
	return NULL;
}
