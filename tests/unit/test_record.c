/* The recorder's parts that need no kernel: rings, the intake, ordering, sizing and history. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/pool.h"
#include "kernel/proc.h"
#include "kernel/process_memory.h"
#include "perfdata/records/encode.h"
#include "record/files/history.h"
#include "record/files/standing.h"
#include "record/pipeline/order.h"
#include "record/sources/perf/intake.h"
#include "unit.h"

#define COPY_SIZE (16 * KIB)

static const struct record_options defaults;

/* A plan with one event, and rings that the test writes in the kernel's place. */
struct bench {
	struct record_options options;
	struct plan plan;
	struct source_context context;
	struct channels channels;
	struct perf_event_mmap_page controls[CHANNEL_ROLES];
	struct intake *intake;
	record_list records;
	struct round round;
	struct account account;
	unsigned maps_noticed;
};

static void count_map(const struct source_context *context, const struct record *record)
{
	CONTAINER_OF(context, struct bench, context)->maps_noticed++;
}

static void add_event(struct plan *plan, u32 type, u64 config, struct event_terms terms)
{
	struct event_spec spec = {
		.attr = {.type = type, .config = config}, .name = "e", .terms = terms};
	struct planned_event *planned;

	assert_ok(plan_add(plan, &spec, &planned));
	planned->event.attr.sample_id_all = 1;
}

static struct bench *bench_create(size_t ring_size, size_t budget)
{
	struct bench *bench = calloc(1, sizeof *bench);

	bench->options.sampling.stacks.copy_size = COPY_SIZE;
	bench->options.sampling.weights = true; /* a field that follows the stack copy */
	bench->plan.options = &bench->options;
	add_event(&bench->plan, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK,
		  (struct event_terms){0});
	for (enum channel_role role = 0; role < CHANNEL_ROLES; role++) {
		struct ring ring = {&bench->controls[role], malloc(ring_size), ring_size, -1};

		if (!vec_push(&bench->channels.all,
			      (struct channel){ring, role, .tracks = role == CHANNEL_TRACKING}))
			abort();
	}
	bench->context = (struct source_context){&bench->plan, &bench->account, .wake_fd = -1,
						 .notice_map = count_map};
	assert_ok(intake_create(&(struct intake_options){&bench->channels, budget, &bench->context},
				&bench->intake));
	return bench;
}

static void bench_destroy(struct bench *bench)
{
	intake_destroy(bench->intake);
	vec_for_each (channel, &bench->channels.all)
		free((void *)channel->ring.data);
	vec_deinit(&bench->channels.all);
	vec_deinit(&bench->records);
	plan_deinit(&bench->plan);
	free(bench);
}

static void write_to_ring(struct bench *bench, enum channel_role role, struct buffer *record)
{
	struct ring *ring = &bench->channels.all.items[role].ring;

	assert_true(ring->control->data_head + record->size - ring->control->data_tail <=
		    ring->size);
	for (size_t i = 0; i < record->size; i++)
		((char *)ring->data)[ring->control->data_head++ % ring->size] = record->data[i];
	buffer_deinit(record);
}

/* As the kernel does: the whole copy size is taken, and `used` bytes of it are filled. */
static void write_sample(struct bench *bench, enum channel_role role, u64 time, u64 used)
{
	static u8 stack[COPY_SIZE];
	struct sample sample = {.time = time, .weight = time, .user_stack = {stack, sizeof stack}};
	struct buffer record = {0};

	for (size_t i = 0; i < sizeof stack; i++)
		stack[i] = (u8)(time + i);
	encode_sample(&record, plan_event(&bench->plan, 0), &sample);
	memcpy(record.data + record.size - 2 * sizeof(u64), &used, sizeof used);
	write_to_ring(bench, role, &record);
}

static void write_map(struct bench *bench)
{
	struct buffer record = {0};

	encode_mmap(&record, plan_event(&bench->plan, 0), &(struct mmap_record){.path = "/a"},
		    NULL);
	write_to_ring(bench, CHANNEL_TRACKING, &record);
}

static void write_loss(struct bench *bench, enum channel_role role, u64 count)
{
	struct buffer record = {0};

	encode_lost(&record, plan_event(&bench->plan, 0), PERF_RECORD_LOST, count, NULL);
	write_to_ring(bench, role, &record);
}

static void collect(struct bench *bench)
{
	bench->records.count = 0;
	bench->round = (struct round){.now = 1, .records = &bench->records};
	assert_ok(intake_collect(bench->intake, &bench->round));
}

static void intake_keeps_just_the_used_part_of_a_copy(void **state)
{
	struct bench *bench = bench_create(64 * KIB, 0);
	struct sample_details details;
	struct sample sample;
	u64 seed = 1;

	/* Enough laps for records to wrap at every kind of field. */
	for (u64 time = 1; time < 600; time++) {
		u64 used = time % 3 ? random_below(&seed, COPY_SIZE) : time % 2 * COPY_SIZE;

		write_sample(bench, CHANNEL_SAMPLES, time, used);
		collect(bench);
		assert_int_equal(bench->records.count, 1);

		const struct record *record = &bench->records.items[0].record;
		assert_true(decode_sample_details(record, plan_event(&bench->plan, 0), &sample,
						  &details));
		assert_int_equal(record->time, time);
		assert_int_equal(sample.weight, time);
		assert_int_equal(sample.user_stack.size, used);
		assert_int_equal(details.user_stack_room == used, used == COPY_SIZE);
		assert_in_range(record->size, used, used + 128);
		for (size_t i = 0; i < used; i += 97)
			assert_int_equal(sample.user_stack.data[i], (u8)(time + i));
	}
	bench_destroy(bench);
}

static void pressure_takes_depth_then_samples(void **state)
{
	enum {
		SAMPLES = 500
	};
	struct bench *bench = bench_create(16 * MIB, 128 * KIB);
	u64 whole = 0, shortened = 0, lost;

	for (u64 time = 1; time <= SAMPLES; time++)
		write_sample(bench, CHANNEL_SAMPLES, time, COPY_SIZE);
	collect(bench);
	assert_true(decode_lost(&vec_last(&bench->records).record, &lost));
	bench->records.count--;
	vec_for_each (queued, &bench->records) {
		assert_int_equal(queued->record.time, whole + shortened + 1);
		assert_true(queued->shortened || !shortened);
		*(queued->shortened ? &shortened : &whole) += 1;
	}
	assert_int_equal(whole, 4);
	assert_true(shortened > 100 && lost > 0);
	assert_int_equal(whole + shortened + lost, SAMPLES);
	assert_int_equal(bench->account.items[ACCOUNT_LOST_IN_QUEUE], lost);

	write_sample(bench, CHANNEL_SAMPLES, 1, COPY_SIZE);
	collect(bench);
	assert_false(bench->records.items[0].shortened);
	bench_destroy(bench);
}

static void maps_go_on_past_the_budget_and_are_counted_last(void **state)
{
	enum {
		MAPS = 2000
	};
	struct bench *bench = bench_create(MIB, 64 * KIB);
	size_t kept_bytes = 0;

	for (unsigned i = 0; i < MAPS; i++)
		write_map(bench);
	collect(bench);
	vec_for_each (queued, &bench->records)
		kept_bytes += queued->record.size;
	assert_true(kept_bytes > 64 * KIB);
	assert_int_equal(bench->maps_noticed, bench->records.count - 1);
	assert_true(bench->account.items[ACCOUNT_LOST_MAPS] > 0);
	assert_int_not_equal(bench->round.map_gap.start, 0);
	/* One of the records tells of the loss. */
	assert_int_equal(bench->records.count - 1 + bench->account.items[ACCOUNT_LOST_MAPS], MAPS);
	bench_destroy(bench);
}

static void losses_count_by_their_ring(void **state)
{
	struct bench *bench = bench_create(4 * KIB, 0);

	write_loss(bench, CHANNEL_TRACKING, 3);
	write_loss(bench, CHANNEL_SAMPLES, 50);
	write_loss(bench, CHANNEL_SPARE, 700);
	collect(bench);
	assert_int_equal(bench->records.count, 2);
	assert_int_equal(bench->account.items[ACCOUNT_LOST_MAPS], 3);
	assert_int_equal(bench->account.items[ACCOUNT_LOST_IN_RING], 50);
	bench_destroy(bench);
}

static void ring_skips_what_makes_no_sense(void **state)
{
	struct bench *bench = bench_create(4 * KIB, 0);
	struct buffer zeros = {0};

	buffer_fill(&zeros, 0, 64);
	write_to_ring(bench, CHANNEL_TRACKING, &zeros);
	collect(bench);
	assert_int_equal(bench->records.count, 0);
	write_map(bench);
	collect(bench);
	assert_int_equal(bench->records.count, 1);
	bench_destroy(bench);
}

static void order_is_by_time_then_arrival_across_rounds(void **state)
{
	enum {
		ROUNDS = 200,
		MOST = 60
	};
	u64 seed = 7, serials[MOST], made = 0, seen = 0, last_time = 0, last_serial = 0;
	struct order order = {0};
	size_t due;

	for (u64 round = 0; round <= ROUNDS; round++) {
		for (u64 i = round < ROUNDS ? random_below(&seed, MOST) : 0; i--;) {
			u64 time = 10 * round + 1 + random_below(&seed, 30);

			serials[i] = ++made;
			assert_true(vec_push(&order.records,
					     (struct queued_record){{(u8 *)&serials[i], time, 8}}));
		}

		u64 horizon = round < ROUNDS ? 10 * round + 10 : UINT64_MAX;
		assert_ok(order_sort(&order, horizon, &due));
		for (size_t i = 0; i < due; i++, seen++) {
			const struct record *record = &order.records.items[i].record;

			assert_in_range(record->time, last_time, horizon);
			assert_true(record->time > last_time ||
				    load_u64(record->data) > last_serial);
			last_time = record->time;
			last_serial = load_u64(record->data);
		}
		assert_ok(order_hold_back(&order, due));
	}
	assert_int_equal(seen, made);
	order_deinit(&order);
}

static void rings_and_copies_suit_the_rate(void **state)
{
	static const struct {
		u64 period, most, ring, copy;
	} cases[] = {
		{1001001, 64 * MIB, 4 * MIB, MAX_COPY_SIZE}, /* the default rate */
		{1001001, 2 * MIB, 2 * MIB, MAX_COPY_SIZE},
		{1001001, 512 * KIB, 512 * KIB, MAX_COPY_SIZE},
		{500000, 512 * KIB, 512 * KIB, 18 * KIB},
		{100000, 64 * MIB, 64 * MIB, MAX_COPY_SIZE},
		{100000, 4 * MIB, 4 * MIB, 17 * KIB},
		{100000, 512 * KIB, 512 * KIB, 8 * KIB},
		{NS_PER_SECOND, 64 * MIB, 512 * KIB, MAX_COPY_SIZE},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct plan plan = {.options = &defaults};

		add_event(&plan, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK,
			  (struct event_terms){.period = cases[i].period});
		assert_int_equal(ring_size_wanted(&plan, CHANNEL_SAMPLES, cases[i].most),
				 cases[i].ring);
		assert_ok(fit_stack_copies(&plan, CHANNEL_SAMPLES, cases[i].ring));
		assert_int_equal(plan_event(&plan, 0)->attr.sample_stack_user, cases[i].copy);
		plan_deinit(&plan);
	}
}

static void rings_follow_the_cpus_that_the_target_can_keep_busy(void **state)
{
	struct plan plan = {.options = &defaults};

	add_event(&plan, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, (struct event_terms){0});
	assert_int_equal(ring_size_shared(&plan, CHANNEL_SAMPLES, 1, 4), 4 * MIB);
	assert_int_equal(ring_size_shared(&plan, CHANNEL_SAMPLES, 1, 32), MIB);
	assert_int_equal(ring_size_shared(&plan, CHANNEL_SAMPLES, 2, 256), 512 * KIB);
	plan_deinit(&plan);
}

/* Whether the thinner passes on a sample of that event and stream. */
static bool thinner_passes(struct thinner *thinner, const struct event *event, u64 stream,
			   u64 period)
{
	AUTO(buffer_deinit) struct buffer bytes = {0};
	const struct event *layout = thinner->main;
	struct sample sample = {
		.ip = 9, .pid = 5, .tid = 5, .id = 9, .period = period, .weight = 77};
	size_t stream_at = sample_offset_of(event, PERF_SAMPLE_STREAM_ID);

	encode_sample(&bytes, event, &sample);
	if (stream_at)
		memcpy(bytes.data + stream_at, &stream, sizeof stream);

	struct record record = {(u8 *)bytes.data, .size = (u32)bytes.size};
	if (!thinner_keeps(thinner, &record, &layout))
		return false;
	assert_true(decode_sample(&record, layout, &sample));
	assert_true(sample.ip == 9 && sample.tid == 5 && sample.weight == 77);
	assert_int_equal(sample.period, stream_at ? thinner->period : period);
	return true;
}

static void thinned_samples_add_up_to_the_tasks_lives(void **state)
{
	enum {
		PERIOD = 1000,
		TASKS = 310
	};
	static const u64 lives[] = {130, 700, 1500, 3200, 20500}, main_periods[] = {PERIOD, 25};
	const struct event main = {.attr = {.freq = 1,
					    .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID |
							   PERF_SAMPLE_PERIOD |
							   PERF_SAMPLE_WEIGHT}};

	for (size_t i = 0; i < ARRAY_SIZE(lives) * ARRAY_SIZE(main_periods); i++) {
		struct thinner *thinner = thinner_create(&main, PERIOD, 0);
		u64 life = lives[i / 2], main_period = main_periods[i % 2], total = 0;

		thinner->ids[0] = 9;
		for (u64 task = 0; task < TASKS; task++) {
			u64 dense_period = 30 + task % 31;

			for (u64 age = 1; age <= life; age++) {
				if (age % dense_period == 0)
					total += thinner_passes(thinner, &thinner->dense,
								100 + task, dense_period)
							 ? PERIOD
							 : 0;
				if (age % main_period == 0)
					total += thinner_passes(thinner, &main, 0, main_period)
							 ? main_period
							 : 0;
			}
			memset(thinner->covers, 0,
			       sizeof thinner->covers); /* the next has a new id */
		}
		/* Main samples before the first dense one are counted twice. */
		u64 twice = main_period < PERIOD ? 35 : 0;
		assert_in_range(total / TASKS, life * 92 / 100, life * 105 / 100 + twice);
		thinner_destroy(thinner);
	}
}

static void skipped_ticks_are_told_from_new_periods(void **state)
{
	enum {
		SPAWNER = 9,
		CHILD = 100,
		OTHER_CHILD
	};
	static const struct {
		u64 stream, period;
		u32 stretched; /* so far */
	} ticks[] = {
		{SPAWNER, 40, 0}, {CHILD, 40, 0},   {SPAWNER, 120, 1},	  {SPAWNER, 120, 2},
		{SPAWNER, 62, 2}, {CHILD, 160, 3},  {OTHER_CHILD, 80, 3}, {CHILD, 40, 3},
		{SPAWNER, 31, 3}, {SPAWNER, 93, 4},
	};
	const struct event main = {.attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID |
						       PERF_SAMPLE_PERIOD | PERF_SAMPLE_WEIGHT};
	struct thinner *thinner = thinner_create(&main, 1000, 0);

	thinner->ids[0] = SPAWNER;
	for (size_t i = 0; i < ARRAY_SIZE(ticks); i++) {
		thinner_passes(thinner, &thinner->dense, ticks[i].stream, ticks[i].period);
		assert_int_equal(thinner->stretched, ticks[i].stretched);
	}
	assert_int_equal(thinner->ticks, ARRAY_SIZE(ticks));
	thinner_destroy(thinner);
}

static void bursty_events_do_not_shrink_steady_copies(void **state)
{
	struct plan plan = {.options = &defaults};

	add_event(&plan, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, (struct event_terms){0});
	for (u64 id = 1; id < 300; id++)
		add_event(&plan, PERF_TYPE_TRACEPOINT, id, (struct event_terms){0});
	assert_ok(fit_stack_copies(&plan, CHANNEL_SAMPLES, 64 * MIB));
	assert_int_equal(plan_event(&plan, 0)->attr.sample_stack_user, MAX_COPY_SIZE);
	assert_int_equal(plan_event(&plan, 1)->attr.sample_stack_user, 13 * KIB);
	plan_deinit(&plan);
}

static void history_keeps_enough_and_little_more(void **state)
{
	static const u8 sample[100];
	struct history history = {.size = 8000};
	struct account totals = {0};
	struct segment *segment;
	u64 let_go = 0;

	assert_ok(history_begin(&history, &totals, &segment));
	for (u64 added = 1; added <= 1000; added++) {
		assert_ok(history_add(&history, (struct bytes){sample, sizeof sample}));
		totals.items[ACCOUNT_SAMPLES] = added;
		let_go += history_trim(&history);
		assert_in_range(added - let_go, MIN(added, 80), 92);
		if (history_needs_segment(&history))
			assert_ok(history_begin(&history, &totals, &segment));
	}
	history_clear(&history);
}

static void note_kernel_symbol(struct standing_records *standing, u64 address, u16 flags)
{
	AUTO(buffer_deinit) struct buffer bytes = {0};
	size_t start = encode_begin(&bytes, PERF_RECORD_KSYMBOL, 0);

	buffer_add_u64(&bytes, address);
	buffer_add_u32(&bytes, 64);
	buffer_add_u16(&bytes, PERF_RECORD_KSYMBOL_TYPE_BPF);
	buffer_add_u16(&bytes, flags);
	encode_string(&bytes, "program");
	encode_end(&bytes, start);
	assert_ok(standing_records_note(
		standing, &(struct record){(u8 *)bytes.data, .size = (u32)bytes.size}));
}

static struct error *sum_addresses(void *sum, struct bytes record)
{
	*(u64 *)sum += load_u64(record.data + RECORD_HEADER_SIZE);
	return NULL;
}

static void kernel_symbols_stand_until_they_are_removed(void **state)
{
	AUTO(standing_records_deinit) struct standing_records standing = {0};
	u64 sum = 0;

	note_kernel_symbol(&standing, 5, 0);
	for (u64 address = 100; address < 1000; address++) {
		note_kernel_symbol(&standing, 7, 0);
		note_kernel_symbol(&standing, address, 0);
		note_kernel_symbol(&standing, address, PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER);
	}
	assert_ok(standing_records_restate(&standing, sum_addresses, &sum));
	assert_int_equal(sum, 5 + 7);
}

static void account_survives_storage_and_refuses_damage(void **state)
{
	struct account account = {.items[ACCOUNT_NO_CYCLES] = 1, .stacks[STACK_CUT_ARCH] = 9}, read;
	struct buffer stored = {0};

	account_encode(&stored, &account);
	assert_true(account_decode(buffer_bytes(&stored), &read));
	assert_memory_equal(&read, &account, sizeof account);
	for (size_t size = 0; size < stored.size; size++)
		assert_false(account_decode((struct bytes){(u8 *)stored.data, size}, &read));
	memset(stored.data + 2 * sizeof(u32), 0x7f, sizeof(u64)); /* a key from the future */
	assert_true(account_decode(buffer_bytes(&stored), &read));
	stored.data[0]++;
	assert_false(account_decode(buffer_bytes(&stored), &read));
	buffer_deinit(&stored);
}

static void lines_of_maps(void **state)
{
	static const char line[] = "7f00-8000 r-xs 00001000 103:0a 42      /a b (deleted)";
	struct proc_map map;

	assert_true(proc_map_parse(line, &map));
	assert_true(map.start == 0x7f00 && map.end == 0x8000 && map.offset == 0x1000);
	assert_true(map.major == 0x103 && map.minor == 10 && map.inode == 42);
	assert_true(map.protection == (PROT_READ | PROT_EXEC) && map.flags == MAP_SHARED);
	assert_string_equal(map.path, "/a b (deleted)");
	assert_true(proc_map_parse("1-2 rwxp 00000000 00:00 0 ", &map));
	assert_string_equal(map.path, "");
	for (size_t length = 0; length < (size_t)(strstr(line, "42") - line); length++) {
		AUTO_FREE char *cut = strndup(line, length);

		assert_false(proc_map_parse(cut, &map));
	}
}

struct memory_trial {
	int refusal; /* what process_vm_readv answers, or 0 */
	const u8 *end_of_map;
	u8 copy[200];
	size_t count;
	bool through_file;
};

/* A seccomp filter holds for its own thread alone. */
static void *read_across_the_end(void *argument)
{
	struct memory_trial *trial = argument;
	AUTO(process_memory_close) struct process_memory memory = {getpid()};
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | trial->refusal),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	if (trial->refusal && !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		      &(struct sock_fprog){ARRAY_SIZE(rules), rules});
	trial->count = process_memory_read(&memory, (uintptr_t)trial->end_of_map - 100, trial->copy,
					   sizeof trial->copy);
	trial->through_file = memory.through_file;
	return NULL;
}

static void memory_is_read_up_to_a_hole_by_either_way(void **state)
{
	static const int refusals[] = {0, ENOSYS, EPERM};
	size_t page = (size_t)getpagesize();
	AUTO_CLOSE int file = memfd_create("one page", MFD_CLOEXEC);

	assert_int_equal(ftruncate(file, (off_t)page), 0);
	u8 *map = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	memset(map, 7, page);
	for (size_t i = 0; i < ARRAY_SIZE(refusals); i++) {
		struct memory_trial trial = {refusals[i], map + page};
		pthread_t thread;

		assert_ok(thread_start(&thread, read_across_the_end, &trial));
		pthread_join(thread, NULL);
		assert_int_equal(trial.through_file, refusals[i] != 0);
		assert_int_equal(trial.count, 100);
		assert_memory_equal(trial.copy, map, 100);
	}
	munmap(map, 2 * page);
}

RUN_TESTS(cmocka_unit_test(rings_follow_the_cpus_that_the_target_can_keep_busy),
	  cmocka_unit_test(thinned_samples_add_up_to_the_tasks_lives),
	  cmocka_unit_test(skipped_ticks_are_told_from_new_periods),
	  cmocka_unit_test(kernel_symbols_stand_until_they_are_removed),
	  cmocka_unit_test(memory_is_read_up_to_a_hole_by_either_way),
	  cmocka_unit_test(intake_keeps_just_the_used_part_of_a_copy),
	  cmocka_unit_test(pressure_takes_depth_then_samples),
	  cmocka_unit_test(maps_go_on_past_the_budget_and_are_counted_last),
	  cmocka_unit_test(losses_count_by_their_ring),
	  cmocka_unit_test(ring_skips_what_makes_no_sense),
	  cmocka_unit_test(order_is_by_time_then_arrival_across_rounds),
	  cmocka_unit_test(rings_and_copies_suit_the_rate),
	  cmocka_unit_test(bursty_events_do_not_shrink_steady_copies),
	  cmocka_unit_test(history_keeps_enough_and_little_more),
	  cmocka_unit_test(account_survives_storage_and_refuses_damage),
	  cmocka_unit_test(lines_of_maps))
