/* The binaries that the recorder holds: keeps those that were hit, and lets the unused ones go. */
#include "base/clock.h"
#include "base/pool.h"
#include "object/locate/finder_state.h"
#include "object/locate/mapped_file.h"
#include "object/locate/vdso.h"

/* A release is due when this much has been taken hold of, and at least this often. */
#define RELEASE_SIZE (8 * MIB)
#define RELEASE_INTERVAL_NS NS_PER_SECOND
/* A compiler that has just ended is likely to run again, so an unused file stays for a while. */
#define LINGER_NS (5 * NS_PER_SECOND)

void note_version(struct known_binary *known, struct file_version version)
{
	known->overwritten |= version.inode && version.inode == known->version.inode &&
			      version.device == known->version.device && !known->in_memory &&
			      (version.size != known->version.size ||
			       version.modified_at != known->version.modified_at);
}

/* False if the path no longer leads to the file, which may then take room on a disk unseen. */
static bool look_again(struct known_binary *known)
{
	char path[PATH_MAX];
	struct stat status;

	path_before_deletion(known->file->path, path);
	if (!known->version.inode || stat(path, &status) != 0)
		return false;
	note_version(known, file_version_of(&status));
	return file_versions_equal(known->version, file_version_of(&status));
}

bool finder_is_intact(struct finder *finder, const struct binary_identity *identity)
{
	LOCK_SCOPE(&finder->lock);
	const struct sighting *sighting = sighting_of(finder, identity);

	if (!sighting || !sighting->known)
		return false;
	look_again(sighting->known);
	return !sighting->known->overwritten;
}

/* Of a file that was overwritten, only what was read before can be trusted: its id. */
static void settle(struct sighting *sighting)
{
	struct known_binary *known = sighting->known;
	const struct elf_file *file = known->file;

	binding_describe(&sighting->binding, file);
	if (known->debug && sighting->binding.fingerprint.code &&
	    !sighting->binding.fingerprint.names)
		sighting->binding.fingerprint.names = elf_fingerprint(known->debug).names;
	look_again(known);
	if (known->overwritten) {
		struct build_id now =
			build_id_from(file->whole_build_id.data, file->whole_build_id.size);

		sighting->binding.fingerprint = (struct fingerprint){0};
		if (now.size && build_id_equal(&now, elf_file_id(file)))
			sighting->binding.id = (struct build_id){0};
	}
	sighting->settled = true;
}

static void send_to_store(struct finder *finder, struct known_binary *known)
{
	if (known->kept || known->overwritten || !finder->options.capture ||
	    !known->file->owns_image)
		return;
	known->kept = true;
	copier_add(&finder->copier, (struct copy){known->file, known->file});
	if (known->debug)
		copier_add(&finder->copier, (struct copy){known->debug, known->file});
}

void finder_keep(struct finder *finder, const struct binary_identity *identity,
		 struct buffer *binding)
{
	LOCK_SCOPE(&finder->lock);
	struct sighting *sighting = sighting_of(finder, identity);
	struct binding none = binding_for(identity);

	if (revision_of(identity->generation) == REVISION_UNKNOWN)
		binding_encode(binding, &none);
	if (sighting && sighting->known && !sighting->settled)
		settle(sighting);
	if (sighting && sighting->settled)
		binding_encode(binding, &sighting->binding);
	if (sighting && sighting->known)
		send_to_store(finder, sighting->known);
}

bool finder_wants_release(struct finder *finder)
{
	LOCK_SCOPE(&finder->lock);

	return finder->size_gained >= RELEASE_SIZE ||
	       monotonic_ns() - finder->released_at >= RELEASE_INTERVAL_NS;
}

void finder_retain(struct finder *finder, const struct binary_identity *identity,
		   const struct binary *binary)
{
	LOCK_SCOPE(&finder->lock);
	const struct sighting *sighting = sighting_of(finder, identity);
	struct known_binary *known = binary ? finder_known(finder, binary) : NULL;

	if (sighting && sighting->known)
		sighting->known->in_use = true;
	if (known)
		known->in_use = true;
}

/* A 32-bit vdso can be read only from a process that lives long enough, so it is never let go. */
static bool is_due(struct finder *finder, struct known_binary *known, u64 time, u64 now)
{
	if (known->in_use || is_vdso_path(known->file->path)) {
		known->unused_since = 0;
		return false;
	}
	known->unused_since = known->unused_since ?: now;
	if (!known->in_memory && look_again(known) && now - known->unused_since < LINGER_NS)
		return false;
	if (known->mapped_at <= time && !copier_needs(&finder->copier, known->file))
		return true;
	finder->size_gained += known->file->image.size; /* so that the next release comes soon */
	return false;
}

void finder_release_unused(struct finder *finder, u64 time)
{
	LOCK_SCOPE(&finder->lock);
	bool any = false;

	finder->released_at = monotonic_ns();
	finder->size_gained = 0;
	vec_for_each (known, &finder->known) {
		(*known)->in_use = !is_due(finder, *known, time, finder->released_at);
		any |= !(*known)->in_use;
	}
	for (size_t i = 0; any && i < finder->sightings.count; i++)
		if (finder->sightings.items[i].known && !finder->sightings.items[i].known->in_use)
			finder->sightings.items[i].known = NULL;
	for (size_t i = finder->known.count; i-- > 0;) {
		struct known_binary *known = finder->known.items[i];

		if (known->in_use) {
			known->in_use = false;
			continue;
		}
		finder->size_in_memory -= known->in_memory ? known->file->image.size : 0;
		finder_drop(finder, i);
	}
	if (any && !finder_index_known(finder))
		note_error(finder->options.notes, error_no_memory());
}

void finder_forget_released(struct finder *finder)
{
	LOCK_SCOPE(&finder->lock);
	size_t kept = 0;

	table_clear(&finder->sighting_index);
	vec_for_each (sighting, &finder->sightings) {
		if (sighting->known &&
		    table_add(&finder->sighting_index, binding_hash(&sighting->binding), kept))
			finder->sightings.items[kept++] = *sighting;
		else
			free((char *)sighting->binding.path);
	}
	finder->sightings.count = kept;
	finder->no_binary_count = 0;
}
