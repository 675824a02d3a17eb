#include "perfdata/records/features.h"

#include "base/clock.h"

#define CLOCK_DATA_VERSION 1

const char *feature_name(unsigned feature)
{
#define NAMED(name) [FEATURE_##name] = #name
	static const char *const names[] = {
		NAMED(TRACING_DATA),  NAMED(BUILD_ID),	    NAMED(HOSTNAME),
		NAMED(OSRELEASE),     NAMED(VERSION),	    NAMED(ARCH),
		NAMED(NRCPUS),	      NAMED(CPUDESC),	    NAMED(CPUID),
		NAMED(TOTAL_MEM),     NAMED(CMDLINE),	    NAMED(EVENT_DESC),
		NAMED(CPU_TOPOLOGY),  NAMED(NUMA_TOPOLOGY), NAMED(BRANCH_STACK),
		NAMED(PMU_MAPPINGS),  NAMED(GROUP_DESC),    NAMED(AUXTRACE),
		NAMED(STAT),	      NAMED(CACHE),	    NAMED(SAMPLE_TIME),
		NAMED(MEM_TOPOLOGY),  NAMED(CLOCKID),	    NAMED(DIR_FORMAT),
		NAMED(BPF_PROG_INFO), NAMED(BPF_BTF),	    NAMED(COMPRESSED),
		NAMED(CPU_PMU_CAPS),  NAMED(CLOCK_DATA),    NAMED(HYBRID_TOPOLOGY),
		NAMED(PMU_CAPS),
	};
#undef NAMED

	return feature < ARRAY_SIZE(names) ? names[feature] : NULL;
}

const char *feature_take_string(struct cursor *cursor)
{
	struct cursor field = cursor_split(cursor, cursor_u32(cursor));

	/* An empty field is an empty string, but any other needs its NUL. */
	const char *text = cursor_left(&field) ? cursor_string(&field) : "";
	if (field.failed)
		cursor_fail(cursor);
	return text;
}

void feature_add_string(struct buffer *out, const char *text)
{
	size_t length = strlen(text), size = align_up(length + 1, 64);

	buffer_add_u32(out, (u32)size);
	buffer_add(out, text, length);
	buffer_fill(out, 0, size - length);
}

struct error *recording_take_feature(struct recording *recording, enum feature feature,
				     struct buffer *built)
{
	struct bytes data = {(const u8 *)built->data, built->size};

	built->size = 0;
	TRY(buffer_check(built));
	return recording_set_feature(recording, feature, data);
}

struct error *recording_set_text(struct recording *recording, enum feature feature,
				 const char *text)
{
	AUTO(buffer_deinit) struct buffer out = {0};

	feature_add_string(&out, text);
	return recording_take_feature(recording, feature, &out);
}

struct error *recording_set_command(struct recording *recording, char *const *words)
{
	AUTO(buffer_deinit) struct buffer out = {0};
	u32 count = 0;

	while (words[count])
		count++;
	buffer_add_u32(&out, count);
	for (u32 i = 0; i < count; i++)
		feature_add_string(&out, words[i]);
	return recording_take_feature(recording, FEATURE_CMDLINE, &out);
}

bool recording_command(const struct recording *recording, struct buffer *out)
{
	struct cursor cursor = feature_cursor(recording, FEATURE_CMDLINE);

	for (u32 count = cursor_u32(&cursor), i = 0; i < count && !cursor.failed; i++) {
		buffer_fill(out, ' ', i > 0);
		buffer_add_text(out, feature_take_string(&cursor));
	}
	return !cursor.failed;
}

struct error *recording_set_clock(struct recording *recording, clockid_t clock)
{
	AUTO(buffer_deinit) struct buffer out = {0};
	struct timespec resolution = {0};

	clock_getres(clock, &resolution);
	buffer_add_u64(&out, timespec_ns(resolution));
	TRY(recording_take_feature(recording, FEATURE_CLOCKID, &out));

	buffer_add_u32(&out, CLOCK_DATA_VERSION);
	buffer_add_u32(&out, (u32)clock);
	buffer_add_u64(&out, clock_ns(CLOCK_REALTIME));
	buffer_add_u64(&out, clock_ns(clock));
	return recording_take_feature(recording, FEATURE_CLOCK_DATA, &out);
}

bool recording_clock_reference(const struct recording *recording, struct clock_reference *reference)
{
	struct cursor cursor = feature_cursor(recording, FEATURE_CLOCK_DATA);
	u32 version = cursor_u32(&cursor);

	reference->clock = (clockid_t)cursor_u32(&cursor);
	reference->wall_ns = cursor_u64(&cursor);
	reference->clock_ns = cursor_u64(&cursor);
	return !cursor.failed && version == CLOCK_DATA_VERSION;
}

bool recording_sample_times(const struct recording *recording, u64 *first, u64 *last)
{
	struct cursor cursor = feature_cursor(recording, FEATURE_SAMPLE_TIME);

	*first = cursor_u64(&cursor);
	*last = cursor_u64(&cursor);
	return !cursor.failed && *last;
}

bool recording_cpu_counts(const struct recording *recording, u32 *available, u32 *online)
{
	struct cursor cursor = feature_cursor(recording, FEATURE_NRCPUS);

	*available = cursor_u32(&cursor);
	*online = cursor_u32(&cursor);
	return !cursor.failed;
}
