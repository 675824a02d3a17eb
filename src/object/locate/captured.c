/* The recorder's half of the finder: takes hold of each file when a running process maps it. */
#include <errno.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/pool.h"
#include "kernel/proc.h"
#include "object/elf/expand.h"
#include "object/locate/finder_state.h"
#include "object/locate/mapped_file.h"
#include "object/locate/vdso.h"

/*
 * A file that was built this recently may well be overwritten in place while it is mapped here. So
 * such files are read into memory instead, up to a total size.
 */
#define FRESH_NS (3600 * NS_PER_SECOND)
#define MEMORY_BUDGET (32 * MIB)
#define LISTING_NS (10 * NS_PER_MS)
/* A program can map any number of those. The rest are looked at anew with each map. */
#define NO_BINARY_LIMIT 4096

/* One map whose file is being looked for. */
struct capture {
	struct finder *finder;
	struct binary_identity identity;
	struct binding name;
	i32 pid;
	u64 now;

	enum binary_problem problem;
	struct sighting *repeat; /* the file is one that was seen before */
	struct elf_file *file;
	struct file_version version;
	bool in_memory, is_no_binary;
};

/* The next sighting under a name, or NULL. */
static struct sighting *next_sighting(struct finder *finder, const struct binding *name,
				      struct table_probe *probe)
{
	while (table_next(&finder->sighting_index, probe))
		if (binding_has_same_name(&finder->sightings.items[probe->position].binding, name))
			return &finder->sightings.items[probe->position];
	return NULL;
}

static struct table_probe start_probe(const struct binding *name)
{
	u32 hash = (u32)binding_hash(name);

	return (struct table_probe){hash, hash};
}

/* Those of one revision have the same contents, so any that holds its binary will do. */
struct sighting *sighting_of(struct finder *finder, const struct binary_identity *identity)
{
	struct binding name = binding_for(identity);
	struct table_probe probe = start_probe(&name);
	struct sighting *found = NULL;

	for (struct sighting *each; (each = next_sighting(finder, &name, &probe));)
		if (each->binding.generation == name.generation &&
		    (!found || !found->known || (each->known && found->known->overwritten)))
			found = each;
	return found;
}

struct known_binary *find_captured(struct finder *finder, const struct binary_identity *identity,
				   enum binary_problem *problem)
{
	const struct sighting *sighting = sighting_of(finder, identity);

	*problem = sighting && sighting->is_no_binary ? BINARY_NOT_ELF : BINARY_MISSING;
	return sighting && sighting->known && !sighting->known->overwritten ? sighting->known
									    : NULL;
}

/* Whether the sighting answers for this map, if its file is still the same. */
static bool serves(const struct sighting *sighting, const struct capture *capture)
{
	const struct known_binary *known = sighting->known;

	if (!known)
		return sighting->is_no_binary;
	return !known->overwritten &&
	       (elf_file_is_mapped_at(known->file, capture->identity.map_offset) ||
		sighting->map_offset == capture->identity.map_offset);
}

/* What is no binary, such as a JIT's shared memory, stays so however it is written. */
static bool find_repeat(struct capture *capture, const struct stat *status)
{
	struct table_probe probe = start_probe(&capture->name);
	struct file_version version = file_version_of(status);

	for (struct sighting *each;
	     (each = next_sighting(capture->finder, &capture->name, &probe));) {
		if (serves(each, capture) &&
		    (each->is_no_binary || file_versions_equal(each->binding.version, version))) {
			capture->repeat = each;
			each->seen_in = capture->pid;
			each->seen_at = capture->now;
			return true;
		}
	}
	return false;
}

/* A map without a time is from a listing in /proc, which is of one moment. */
static bool was_just_seen(const struct sighting *sighting, const struct capture *capture)
{
	u64 mapped_at = capture->identity.mapped_at;

	if (sighting->seen_in != capture->pid)
		return false;
	if (!mapped_at)
		return capture->now - sighting->seen_at < LISTING_NS;
	return sighting->binding.version.changed_at < mapped_at && mapped_at <= sighting->seen_at;
}

/* Most maps are of a file that is held already, which takes one system call to see, or none. */
static bool find_repeat_quickly(struct capture *capture)
{
	const struct binary_identity *identity = &capture->identity;
	struct table_probe probe = start_probe(&capture->name);
	u64 mapped_at = identity->mapped_at;
	char path[PATH_MAX];
	struct stat status;
	bool any = false;

	for (struct sighting *each;
	     (each = next_sighting(capture->finder, &capture->name, &probe));) {
		if (!serves(each, capture))
			continue;
		any = true;
		if (is_vdso_path(identity->path) || was_just_seen(each, capture))
			return (capture->repeat = each);
	}
	return any && path_format(path, "/proc/%d/root%s", identity->live_pid, identity->path) &&
	       (stat(path, &status) == 0 || stat(identity->path, &status) == 0) &&
	       !(mapped_at && may_have_changed_since(identity->path, &status, mapped_at)) &&
	       find_repeat(capture, &status);
}

static struct error *read_into_memory(struct capture *capture, int fd, struct elf_file **file)
{
	struct bytes copy;
	size_t got;

	TRY(map_room(capture->version.size, &copy));
	struct error *error = read_full_at(fd, (void *)copy.data, copy.size, 0, &got);
	if (error) {
		unmap_bytes(&copy);
		return error;
	}
	TRY(elf_file_take(copy, capture->identity.path, capture->finder->options.notes, file));
	(*file)->version = capture->version;
	return NULL;
}

static struct error *open_image(struct capture *capture, int fd, struct elf_file **file)
{
	const struct finder *finder = capture->finder;
	AUTO_DESTROY(elf_file) struct elf_file *mapped = NULL;

	TRY(elf_file_map_around(fd, capture->identity.map_offset, capture->identity.path,
				finder->options.notes, &mapped));
	capture->in_memory = !mapped->offset &&
			     capture->version.modified_at + FRESH_NS > capture->now &&
			     finder->size_in_memory + mapped->image.size <= MEMORY_BUDGET;
	if (capture->in_memory)
		return read_into_memory(capture, fd, file);
	*file = TAKE(mapped);
	return NULL;
}

/* Whether this map's build-id has been seen on more than one program, or says nothing at all. */
static bool is_id_doubtful(struct capture *capture, const struct elf_file *file)
{
	struct table_probe probe = start_probe(&capture->name);

	for (struct sighting *each;
	     (each = next_sighting(capture->finder, &capture->name, &probe));) {
		struct fingerprint seen = each->known ? elf_fingerprint(each->known->file)
						      : each->binding.fingerprint;

		if (revision_of(each->binding.generation) ||
		    (file && !fingerprints_match(seen, elf_fingerprint(file))))
			return true;
	}
	return file && elf_has_constant_id(file);
}

/*
 * The recorder looks a moment after the map was made. A later write disproves the file. A later
 * change of another kind may be a new link or mode, but may also be "cp -p" or "mv".
 */
static bool is_as_mapped(struct capture *capture, const struct stat *status,
			 const struct elf_file *file)
{
	const struct binary_identity *identity = &capture->identity;
	u64 modified_at = timespec_ns(status->st_mtim);

	if (!identity->mapped_at ||
	    !may_have_changed_since(identity->path, status, identity->mapped_at))
		return true;
	if (identity->mapped_at < modified_at && modified_at <= clock_ns(CLOCK_REALTIME))
		return false;
	return (identity->build_id.size && !is_id_doubtful(capture, file)) ||
	       live_maps_inode(identity, status->st_ino);
}

/* The kernel reads a build-id from the start of the file, also for an image further in. */
static bool has_map_id(const struct capture *capture, int fd, const struct elf_file *file)
{
	const struct build_id *id = &capture->identity.build_id;
	AUTO_DESTROY(elf_file) struct elf_file *outer = NULL;

	if (id->size && file->offset)
		error_destroy(elf_file_map(fd, file->path, NULL, &outer));
	return !id->size || build_id_equal(&(outer ?: file)->build_id, id);
}

static bool take_file(void *context, int fd, const struct stat *status)
{
	struct capture *capture = context;
	const struct binary_identity *identity = &capture->identity;
	AUTO_DESTROY(elf_file) struct elf_file *file = NULL;

	if (!identity->build_id.size && !identity_has_inode(identity, fd, status))
		return false;
	if (is_as_mapped(capture, status, NULL) && find_repeat(capture, status))
		return true;
	capture->version = file_version_of(status);

	struct error *error = open_image(capture, fd, &file);
	capture->is_no_binary = error && !error_number(error) && !identity->build_id.size &&
				is_as_mapped(capture, status, NULL);
	note_shortage(capture->finder->options.notes, error);
	if (!file || !has_map_id(capture, fd, file))
		return capture->is_no_binary;
	if (!is_as_mapped(capture, status, file)) {
		capture->problem = BINARY_CHANGED;
		return false;
	}
	capture->file = TAKE(file);
	return true;
}

/* With the file gone, a build-id that nothing has put in doubt still leads to it. */
static void find_by_id(struct capture *capture)
{
	struct table_probe probe = start_probe(&capture->name);
	const struct build_id *id = &capture->identity.build_id;

	if (!id->size || capture->problem == BINARY_CHANGED)
		return;
	if (is_id_doubtful(capture, NULL)) {
		capture->problem = BINARY_CHANGED;
		return;
	}
	for (struct sighting *each;
	     (each = next_sighting(capture->finder, &capture->name, &probe));)
		if (serves(each, capture) && each->known && !elf_has_constant_id(each->known->file))
			capture->repeat = each;
	if (!capture->repeat)
		capture->file =
			search_binary(&capture->finder->search, id, (struct fingerprint){0}, false);
}

static void find_file(struct capture *capture, int root)
{
	const struct binary_identity *identity = &capture->identity;
	const struct notes *notes = capture->finder->options.notes;
	AUTO_DESTROY(elf_file) struct elf_file *file = NULL;

	if (is_vdso_path(identity->path)) {
		error_destroy(live_vdso(identity, notes, &capture->file));
		return;
	}
	if (live_offer_files(identity, root, take_file, capture))
		return;
	capture->version = (struct file_version){0};
	capture->in_memory = false;
	if (root == OWN_ROOT && access(identity->path, R_OK) != 0 && errno == EACCES)
		capture->problem = BINARY_UNREADABLE;
	find_by_id(capture);
	if (capture->file || capture->repeat || capture->problem == BINARY_CHANGED)
		return;
	error_destroy(live_read_memory(identity, notes, &file));
	if (file &&
	    (!identity->build_id.size || build_id_equal(&file->build_id, &identity->build_id)))
		capture->file = TAKE(file);
}

/* Takes the capture's file. */
static struct error *adopt(struct capture *capture, int root, struct known_binary **result)
{
	struct finder *finder = capture->finder;
	size_t count = finder->known.count;
	char path[PATH_MAX];

	elf_file_id(capture->file); /* before anybody can overwrite it */
	vec_for_each (other, &finder->known)
		note_version(*other, capture->version);
	TRY(finder_adopt(finder, TAKE(capture->file), capture->identity.path, capture->version,
			 result));
	if (finder->known.count == count)
		return NULL;

	struct known_binary *known = *result;
	known->in_memory = capture->in_memory;
	finder->size_in_memory += known->in_memory ? known->file->image.size : 0;
	finder->size_gained += known->file->image.size;
	path_before_deletion(capture->identity.path, path);
	known->debug = search_debug_file_near(&finder->search, known->file, path, root);
	binary_offer_debug_file(known->binary, known->debug);
	return NULL;
}

static bool had_contents(const struct sighting *sighting, const struct known_binary *known)
{
	struct binding now = sighting->binding;

	if (sighting->known == known)
		return true;
	if (sighting->binding.version.inode &&
	    file_versions_equal(sighting->binding.version, known->version))
		return sighting->binding.image_offset == known->file->offset;
	if (!sighting->settled)
		return false;
	binding_describe(&now, known->file);
	return build_id_equal(&now.id, &sighting->binding.id) &&
	       now.image_offset == sighting->binding.image_offset &&
	       fingerprints_match(now.fingerprint, sighting->binding.fingerprint);
}

/* Notes what was found. `known` is NULL for what is no binary. */
static struct error *add_sighting(struct capture *capture, struct known_binary *known)
{
	struct finder *finder = capture->finder;
	struct table_probe probe = start_probe(&capture->name);
	struct sighting fresh = {capture->name, known, .is_no_binary = !known};
	struct sighting *same = NULL;
	unsigned revision = 0;

	for (struct sighting *each; (each = next_sighting(finder, &capture->name, &probe));) {
		revision = MAX(revision, revision_of(each->binding.generation) + 1U);
		if (known && had_contents(each, known) &&
		    (!same || file_versions_equal(each->binding.version, capture->version)))
			same = each;
	}
	revision = same ? revision_of(same->binding.generation) : revision;
	if (revision >= REVISION_UNKNOWN)
		return NULL;
	fresh.binding.generation = with_revision(fresh.binding.generation, (u16)revision);
	fresh.binding.version = capture->version;
	fresh.binding.image_offset = known ? known->file->offset : 0;
	fresh.map_offset = capture->identity.map_offset;
	if (same && file_versions_equal(same->binding.version, capture->version)) {
		same->known = known;
		same->map_offset = fresh.map_offset;
		capture->repeat = same;
		return NULL;
	}
	AUTO_FREE char *path = strdup(capture->name.path);
	TRY_ALLOC(path && vec_reserve(&finder->sightings, 1) &&
		  table_add(&finder->sighting_index, binding_hash(&capture->name),
			    finder->sightings.count));
	fresh.binding.path = TAKE(path);
	capture->repeat = &finder->sightings.items[finder->sightings.count++];
	*capture->repeat = fresh;
	return NULL;
}

static struct error *capture_slowly(struct capture *capture)
{
	struct known_binary *known = NULL;

	capture->identity.live_pid = proc_living_thread(capture->identity.live_pid);
	AUTO_CLOSE int root = live_root(capture->identity.live_pid);
	find_file(capture, root);
	if (capture->file)
		TRY(adopt(capture, root, &known));
	if (known)
		return add_sighting(capture, known);
	if (!capture->is_no_binary || capture->finder->no_binary_count == NO_BINARY_LIMIT)
		return NULL;
	capture->finder->no_binary_count++;
	return add_sighting(capture, NULL);
}

static struct capture capture_map(struct finder *finder, const struct binary_identity *identity)
{
	struct capture capture = {finder,
				  *identity,
				  binding_for(identity),
				  identity->live_pid,
				  clock_ns(CLOCK_REALTIME),
				  BINARY_MISSING};

	if (!find_repeat_quickly(&capture))
		note_error(finder->options.notes,
			   error_wrap(capture_slowly(&capture), "cannot read %s", identity->path));
	return capture;
}

struct binary *finder_capture_binary(struct finder *finder, const struct binary_identity *identity)
{
	LOCK_SCOPE(&finder->lock);
	const struct sighting *sighting = capture_map(finder, identity).repeat;

	if (!sighting || !sighting->known)
		return NULL;
	sighting->known->in_use = true;
	return sighting->known->binary;
}

u16 finder_capture(struct finder *finder, const struct binary_identity *identity, u64 time)
{
	LOCK_SCOPE(&finder->lock);
	struct capture capture = capture_map(finder, identity);

	if (capture.repeat) {
		struct known_binary *known = capture.repeat->known;

		if (known)
			known->mapped_at = MAX(known->mapped_at, time);
		return revision_of(capture.repeat->binding.generation);
	}
	/* A reader may still find it by its build-id, or with more rights than the recorder had. */
	bool findable = identity->build_id.size || is_vdso_path(identity->path) ||
			capture.problem == BINARY_UNREADABLE;
	return findable && capture.problem != BINARY_CHANGED ? 0 : REVISION_UNKNOWN;
}
