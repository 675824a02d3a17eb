/*
 * Decodes a segment of an agent's store, makes a profile of it, merges it, and reads a store that
 * holds it. The checksums are put right first, or no change of the input would get past them.
 */
#include <libdeflate.h>

#include "agent/store/position.h"
#include "agent/store/replay.h"
#include "agent/store/rewrite.h"
#include "harness.h"
#include "import/input.h"
#include "output/page/page.h"

static void mend_checksums(u8 *at, size_t left)
{
	for (size_t size; left >= BLOCK_HEADER_SIZE && (size = block_size(at)) <= left;
	     at += size, left -= size) {
		u32 checksum = htole32(libdeflate_crc32(0, at + sizeof(u32), size - sizeof(u32)));

		memcpy(at, &checksum, sizeof checksum);
	}
}

static struct error *read_index(struct bytes bytes)
{
	AUTO(segment_index_deinit) struct segment_index index = {0};
	struct block block;

	TRY(block_take(&bytes, &block));
	return block.kind == BLOCK_INDEX ? segment_index_decode(&block, &index) : NULL;
}

static struct error *make_profile(const struct segment *segment)
{
	struct profile_request request = {DETAIL_LINE, .by_thread = true, .timeline = true};
	AUTO(profile_deinit) struct profile profile = {0};
	AUTO(builder_deinit) struct builder builder = {&profile, &request};
	struct replay replay = {&builder, {.step_ns = NS_PER_SECOND}};

	if (segment->intervals.count)
		replay.range.since = segment->intervals.items->interval.start + NS_PER_MS;
	TRY(builder_start(&builder, &cpu_view));
	TRY(replay_segment(&replay, segment, 0, segment->intervals.count));
	TRY(replay_finish(&replay));
	return builder_finish(&builder);
}

/* What is written must read again, with the same samples. */
static void check_rewriting(const struct segment *segment, u64 merged_ns)
{
	AUTO(buffer_deinit) struct buffer sealed = {0};
	AUTO(segment_deinit) struct segment again = {0};
	u64 difference = 0;

	if (segment_rewrite(segment, merged_ns, &sealed) ||
	    segment_decode(&again, buffer_bytes(&sealed)))
		abort();
	vec_for_each (row, &segment->rows)
		difference += row->values[VALUE_TIME];
	vec_for_each (row, &again.rows)
		difference -= row->values[VALUE_TIME];
	if (difference)
		abort();
}

static struct error *read_store(struct bytes segment, enum frame_choice frames)
{
	static const char version[] = "perch agent store 1\n";
	AUTO(scratch_folder_remove) struct scratch_folder store = scratch_folder_create();
	AUTO_DESTROY(profile_input) struct profile_input *input = NULL;
	AUTO(profile_deinit) struct profile profile = {0};
	const struct profile_request request = page_request(&(struct page_options){0});

	scratch_folder_add(&store, "version", version, strlen(version));
	scratch_folder_add(&store, "000000000001.segment", segment.data, segment.size);
	scratch_folder_add(&store, "otlp.position", segment.data, MIN(segment.size, 32));
	TRY(store_position_bounds(store.path, &(struct position_bounds){0}));
	TRY(profile_input_open(&(struct analysis_options){store.path, .jobs = 1, .frames = frames},
			       &input));
	return profile_input_read(input, &request, &profile);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	AUTO(buffer_deinit) struct buffer copy = {0};
	AUTO(segment_deinit) struct segment segment = {0};

	buffer_add(&copy, data, size);
	mend_checksums((u8 *)copy.data, copy.size);
	error_destroy(read_index(buffer_bytes(&copy)));

	AUTO_DESTROY(error) struct error *damage = segment_decode(&segment, buffer_bytes(&copy));
	error_destroy(make_profile(&segment));
	error_destroy(read_store(buffer_bytes(&copy), size % 2 ? FRAMES_LANGUAGE : FRAMES_ALL));
	if (!damage && segment.intervals.count) {
		check_rewriting(&segment, 0);
		check_rewriting(&segment, 60 * NS_PER_SECOND);
	}
	return 0;
}
