/*
 * NUMA_TOPOLOGY holds each node's number, its total and free memory, and its list of CPUs.
 * MEM_TOPOLOGY holds a version, the size of a block of memory, and a bitmap of each node's blocks.
 */
#include "perfdata/records/nodes.h"

#include <errno.h>

#include "base/parse.h"
#include "perfdata/records/features.h"

#define MOST_LISTED 65536

struct error *recording_cpu_nodes(const struct recording *recording, struct u64_map *nodes)
{
	struct cursor cursor = feature_cursor(recording, FEATURE_NUMA_TOPOLOGY);
	size_t listed = 0;

	for (u32 count = cursor_u32(&cursor); count && !cursor.failed; count--) {
		AUTO_VEC number_list cpus = {0};
		u32 node = cursor_u32(&cursor);

		cursor_take(&cursor, 2 * sizeof(u64));

		/* A node that has only memory lists no CPU. */
		AUTO_DESTROY(error)
		struct error *no_list = parse_number_list(feature_take_string(&cursor), &cpus);
		if (no_list && error_number(no_list) == ENOMEM)
			return TAKE(no_list);
		if ((listed += cpus.count) > MOST_LISTED)
			return error_new("the recording's NUMA nodes list more than %d CPUs",
					 MOST_LISTED);
		vec_for_each (cpu, &cpus) {
			struct map_entry *entry = u64_map_put(nodes, (u64)*cpu);

			TRY_ALLOC(entry);
			entry->value = node;
		}
	}
	return NULL;
}

i32 recording_memory_node(const struct recording *recording, u64 physical_address)
{
	struct cursor cursor = feature_cursor(recording, FEATURE_MEM_TOPOLOGY);

	cursor_u64(&cursor); /* the version */

	u64 block_size = cursor_u64(&cursor), count = cursor_u64(&cursor);
	for (; block_size && count && !cursor.failed; count--) {
		u64 node = cursor_u64(&cursor), block = physical_address / block_size;

		cursor_u64(&cursor); /* the number of blocks, which the bitmap repeats */

		u64 bits = cursor_u64(&cursor);
		const u8 *words =
			cursor_take_array(&cursor, bits / 64 + (bits % 64 != 0), sizeof(u64));
		if (words && block < bits &&
		    (load_u64(words + block / 64 * sizeof(u64)) >> block % 64 & 1))
			return (i32)node;
	}
	return NO_NODE;
}
