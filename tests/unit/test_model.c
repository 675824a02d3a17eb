#include "base/sort.h"
#include "model/machine.h"
#include "perfdata/records/encode.h"
#include "unit.h"

#define CELLS 200

/* What each address of a small space should map to: a module, and the offset there. */
struct expectation {
	struct module *module[CELLS];
	u64 offset[CELLS];
};

static void check_space(const struct space *space, const struct expectation *expected)
{
	const struct mapping *before = NULL, *next = space_next(space, 0);

	for (u64 address = 0; address < CELLS; address++) {
		const struct mapping *found = space_find(space, address);

		if (next && next->end == address) {
			before = next;
			next = space_next(space, address);
		}
		assert_ptr_equal(space_before(space, address), before);
		assert_ptr_equal(space_next(space, address), next);
		assert_ptr_equal(found ? found->module : NULL, expected->module[address]);
		if (found)
			assert_int_equal(address - found->start + found->offset,
					 expected->offset[address]);
	}
}

/* With a `stride`, most maps follow the one before, and so make runs. */
static void check_versions(u64 stride)
{
	enum {
		VERSIONS = 300
	};
	static struct module modules[8];
	static struct expectation kept[VERSIONS];
	const struct space *versions[VERSIONS];
	struct space_editor editor = {0};
	struct expectation now = {0};
	struct space *space = NULL;
	u64 seed = 3, start = 0;

	for (size_t version = 0; version < VERSIONS; version++) {
		for (u64 changes = random_below(&seed, 20); changes--;) {
			start = stride && random_below(&seed, 16) ? (start + stride) % CELLS
								  : random_below(&seed, CELLS);

			u64 kind = random_below(&seed, 9);
			u64 size = random_below(&seed, version % 10 ? 4 : 60);
			struct mapping mapping = {start, MIN(start + size, CELLS),
						  random_u64(&seed),
						  kind < 8 ? &modules[kind] : NULL};

			assert_true(space_map(&editor, &space, &mapping));
			for (u64 address = start; address < mapping.end; address++) {
				now.module[address] = mapping.module;
				now.offset[address] = mapping.offset + address - start;
			}
		}
		space_freeze(&editor);
		versions[version] = space;
		kept[version] = now;
	}
	for (size_t version = 0; version < VERSIONS; version++)
		check_space(versions[version], &kept[version]);
	arena_deinit(&editor.arena);
}

static void old_versions_of_a_space_never_change(void **state)
{
	check_versions(0);
	check_versions(3);
	check_versions(CELLS - 3);
}

/* Runs grow upwards and downwards between other maps, and now and then a map lands anywhere. */
static void versions_of_a_growing_run_never_change(void **state)
{
	enum {
		VERSIONS = 80
	};
	static struct module modules[8];
	static struct expectation kept[VERSIONS];
	const struct space *versions[VERSIONS];

	for (u64 round = 0, seed = 5; round < 60; round++) {
		struct space_editor editor = {0};
		struct expectation now = {0};
		struct space *space = NULL;

		for (u64 i = 0; i < VERSIONS; i++) {
			u64 start = round % 2 ? 20 + 2 * i : CELLS - 20 - 2 * i;

			if (i < 4 || !random_below(&seed, 25))
				start = i < 4 ? i % 2 * (CELLS - 8) + i
					      : random_below(&seed, CELLS);
			now.module[start] = &modules[i % 8];
			now.offset[start] = i;
			assert_true(
				space_map(&editor, &space,
					  &(struct mapping){start, start + 1, i, &modules[i % 8]}));
			space_freeze(&editor);
			versions[i] = space;
			kept[i] = now;
		}
		for (size_t i = 0; i < VERSIONS; i++)
			check_space(versions[i], &kept[i]);

		struct arena old = space_editor_restart(&editor);
		assert_true(space_adopt(&editor, &space));
		arena_deinit(&old);
		check_space(space, &now);
		arena_deinit(&editor.arena);
	}
}

static void a_version_of_a_growing_run_costs_little(void **state)
{
	static struct module module;
	struct space_editor editor = {0};
	struct space *space = NULL;

	for (u64 i = 0; i < 100000; i++) {
		assert_true(space_map(&editor, &space,
				      &(struct mapping){2 * i, 2 * i + 1, 0, &module}));
		space_freeze(&editor);
	}
	assert_in_range(editor.arena.size, 1, 100000 * 100);
	arena_deinit(&editor.arena);
}

static void maps_without_samples_between_them_share_one_version(void **state)
{
	static struct module module;
	struct space_editor editor = {0};
	struct space *space = NULL;

	for (u64 i = 0; i < 100000; i++)
		assert_true(space_map(&editor, &space,
				      &(struct mapping){2 * i, 2 * i + 1, 0, &module}));
	assert_in_range(editor.arena.size, 1, 100000 * 100);
	assert_int_equal(space_next(space, 1)->start, 2);
	arena_deinit(&editor.arena);
}

struct world {
	struct recording recording;
	struct event *event;
	struct finder *finder;
	struct machine *machine;
	struct buffer record;
};

static int make_world(void **state)
{
	struct world *world = *state = calloc(1, sizeof *world);

	assert_ok(recording_add_event(&world->recording, &(struct perf_event_attr){0}, "event",
				      &world->event));
	assert_ok(finder_create(&(struct finder_options){0}, &world->finder));
	assert_ok(machine_create(&(struct machine_options){&world->recording, world->finder},
				 &world->machine));
	return 0;
}

static int end_world(void **state)
{
	struct world *world = *state;

	machine_destroy(world->machine);
	finder_destroy(world->finder);
	recording_deinit(&world->recording);
	buffer_deinit(&world->record);
	free(world);
	return 0;
}

static void apply(struct world *world)
{
	struct record record = {(const u8 *)world->record.data, .size = (u32)world->record.size};

	assert_ok(machine_apply(world->machine, &record));
	world->record.size = 0;
}

static void map(struct world *world, i32 pid, u64 start, const char *path)
{
	encode_mmap(
		&world->record, world->event,
		&(struct mmap_record){pid, pid, start, 0x1000, .executable = true, .path = path},
		NULL);
	apply(world);
}

static void name(struct world *world, i32 pid, const char *text, bool exec)
{
	encode_comm(&world->record, world->event, &(struct comm_record){pid, pid, exec, text},
		    NULL);
	apply(world);
}

static void change_task(struct world *world, u32 type, i32 parent, i32 pid, i32 tid)
{
	encode_task(&world->record, world->event, type,
		    &(struct task_record){pid, parent, tid, parent}, NULL);
	apply(world);
}

static struct stamp stamp_of(struct world *world, i32 pid, i32 tid)
{
	struct stamp stamp;

	assert_true(machine_stamp(world->machine, pid, tid, &stamp));
	return stamp;
}

static const char *path_at(struct stamp stamp, u64 address)
{
	const struct mapping *mapping = space_find(stamp.user, address);

	return mapping ? mapping->module->path : "";
}

static void forks_copy_threads_share_and_exec_clears(void **state)
{
	struct world *world = *state;

	name(world, 10, "parent", true);
	map(world, 10, 0x1000, "/bin/parent");
	change_task(world, PERF_RECORD_FORK, 10, 10, 11);
	change_task(world, PERF_RECORD_FORK, 10, 20, 20);
	map(world, 10, 0x5000, "/lib/late");
	assert_string_equal(path_at(stamp_of(world, 10, 11), 0x5000), "/lib/late");

	struct stamp before = stamp_of(world, 20, 20);
	name(world, 20, "child", true);
	assert_string_equal(path_at(stamp_of(world, 20, 20), 0x1000), "");
	assert_string_equal(stamp_of(world, 20, 20).task->comm, "child");
	assert_string_equal(before.task->comm, "parent");
	assert_string_equal(path_at(before, 0x1000), "/bin/parent");
	assert_string_equal(path_at(before, 0x5000), "");
}

static void a_reused_id_inherits_nothing_from_its_last_owner(void **state)
{
	struct world *world = *state;

	name(world, 10, "old", true);
	map(world, 10, 0x1000, "/bin/old");
	name(world, 30, "shell", true);
	change_task(world, PERF_RECORD_FORK, 30, 10, 10);
	assert_string_equal(path_at(stamp_of(world, 10, 10), 0x1000), "");
	assert_string_equal(stamp_of(world, 10, 10).task->comm, "shell");
	assert_string_equal(stamp_of(world, 99, 10).task->comm, ":10");
}

static void endless_processes_leave_the_machine_small(void **state)
{
	struct world *world = *state;

	name(world, 1, "init", true);
	map(world, 1, 0x1000, "/sbin/init");
	for (i32 pid = 2; pid < 100000; pid++) {
		change_task(world, PERF_RECORD_FORK, 1, pid, pid);
		name(world, pid, "job", true);
		map(world, pid, 0x2000, "/bin/job");
		assert_string_equal(path_at(stamp_of(world, pid, pid), 0x2000), "/bin/job");
		change_task(world, PERF_RECORD_EXIT, 1, pid, pid);
		assert_ok(machine_collect(world->machine));
	}
	assert_in_range(machine_collections(world->machine), 2, 100);
	assert_in_range(machine_thread_count(world->machine), 2, 50000);
	assert_in_range(machine_task_count(world->machine), 2, 100000);
	assert_string_equal(path_at(stamp_of(world, 1, 1), 0x1000), "/sbin/init");
	assert_string_equal(stamp_of(world, 1, 1).task->comm, "init");
}

static void keyed_sort_is_stable(void **state)
{
	static struct keyed items[3000], scratch[3000];
	u64 seed = 5;

	for (size_t count = 0; count <= ARRAY_SIZE(items); count += 1 + count / 2) {
		u64 mask = random_u64(&seed);

		mask &= random_u64(&seed) & UINT64_C(0xf00000ff0000000f);
		for (size_t i = 0; i < count; i++)
			items[i] = (struct keyed){random_u64(&seed) & mask, .value = i};
		sort_keyed(items, scratch, count);
		for (size_t i = 1; i < count; i++)
			assert_true(items[i - 1].key < items[i].key ||
				    (items[i - 1].key == items[i].key &&
				     items[i - 1].value < items[i].value));
	}
}

#define IN_WORLD(test) cmocka_unit_test_setup_teardown(test, make_world, end_world)

RUN_TESTS(cmocka_unit_test(old_versions_of_a_space_never_change),
	  cmocka_unit_test(versions_of_a_growing_run_never_change),
	  cmocka_unit_test(a_version_of_a_growing_run_costs_little),
	  cmocka_unit_test(maps_without_samples_between_them_share_one_version),
	  IN_WORLD(forks_copy_threads_share_and_exec_clears),
	  IN_WORLD(a_reused_id_inherits_nothing_from_its_last_owner),
	  IN_WORLD(endless_processes_leave_the_machine_small),
	  cmocka_unit_test(keyed_sort_is_stable))
