#include "profile/rank/classes.h"

/* Any word may be a field's name, so only the profile can tell that one is a slip. */
static struct error *check_field(const struct profile *profile, const struct dimension *key)
{
	vec_for_each (labels, &profile->label_sets)
		if (labels_find(labels, key->key))
			return NULL;
	return error_hint(error_new("the key '%s' is not supported", dimension_heading(key)),
			  "'perch report --help' lists the keys, and the field of a recorded "
			  "tracepoint is one too");
}

static struct error *find_latest_names(struct key_classes *classes, const struct profile *profile)
{
	vec_for_each (thread, &profile->threads) {
		struct map_entry *entry = u64_map_put(&classes->latest_names, (u32)thread->tid);

		TRY_ALLOC(entry);
		const struct profile_thread *latest = entry->pointer;
		if (!latest || latest->order < thread->order)
			entry->pointer = thread;
	}
	return NULL;
}

static void add_identity(struct buffer *identity, const struct dimension *key,
			 const struct subject *subject)
{
	/* Two functions may have one name. */
	if (key->kind == DIM_SYMBOL) {
		/* NOLINTNEXTLINE(*NullDereference): this key has a frame */
		buffer_add_u64(identity, (uintptr_t)subject->frame->function->original);
		return;
	}
	struct coordinate at = dimension_locate(key, subject);

	buffer_add_u64(identity, (u64)at.number);
	buffer_add_char(identity, at.text != NULL);
	if (at.text)
		buffer_add(identity, at.text, strlen(at.text) + 1);
}

static struct error *classify_frames(struct key_classes *classes, const struct profile *profile,
				     const struct sort_keys *keys)
{
	const struct profile_frame *frames = profile->frames.items;
	AUTO(interner_deinit) struct interner identities = {0};
	AUTO(buffer_deinit) struct buffer identity = {0};

	TRY_ALLOC(vec_resize(&classes->of_frame, profile->frames.count) &&
		  vec_resize(&classes->first_frames, profile->frames.count));
	for (u32 i = 0, first = 0; i < profile->frames.count; i++) {
		if (frames[i].function != frames[first].function)
			first = i;
		classes->first_frames.items[i] = first;

		identity.size = 0;
		buffer_add_char(&identity, SCOPE_FRAME);
		vec_for_each (key, keys)
			if (dimension_scope(key) == SCOPE_FRAME)
				add_identity(&identity, key,
					     &(struct subject){.frame = &frames[i]});
		TRY(buffer_check(&identity));
		classes->of_frame.items[i] =
			interner_add(&identities, identity.data, identity.size);
		TRY_ALLOC(classes->of_frame.items[i] != NOT_INTERNED);
	}
	return NULL;
}

struct error *key_classes_build(struct key_classes *classes, const struct profile *profile,
				const struct sort_keys *keys)
{
	if (classes->built)
		return NULL;
	vec_for_each (key, keys)
		if (key->kind == DIM_FIELD && profile->entries.count)
			TRY(check_field(profile, key));
	TRY(find_latest_names(classes, profile));
	TRY(classify_frames(classes, profile, keys));
	classes->built = true;
	return NULL;
}

void key_classes_deinit(struct key_classes *classes)
{
	vec_deinit(&classes->of_frame);
	vec_deinit(&classes->first_frames);
	u64_map_deinit(&classes->latest_names);
}
