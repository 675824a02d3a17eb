/* Finds the binary behind a map of a recording, at its own path or else by its id. */
#include <errno.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "base/pool.h"
#include "object/locate/finder_state.h"
#include "object/locate/mapped_file.h"
#include "object/locate/vdso.h"

struct request {
	struct finder *finder;
	const struct binary_identity *identity;
	const struct binding *binding; /* may be NULL */
	struct build_id id;	       /* that the file must have; its size is 0 when unknown */
	struct fingerprint fingerprint;

	enum binary_problem problem;
	struct elf_file *file;
	struct file_version version;
};

static struct request request_for(struct finder *finder, const struct binary_identity *identity)
{
	const struct binding *binding = bindings_find(&finder->bindings, identity);
	struct request request = {finder, identity, binding, identity->build_id,
				  .problem = BINARY_MISSING};

	if (binding) {
		request.id = binding->id;
		request.fingerprint = binding->fingerprint;
	}
	return request;
}

static bool is_wanted(const struct request *request, struct elf_file *file)
{
	if (request->binding && request->version.inode &&
	    file_versions_equal(request->binding->version, request->version)) {
		elf_file_supply_id(file, request->id);
		return true;
	}
	if (!request->id.size)
		return true;
	return build_id_equal(elf_file_id(file), &request->id) &&
	       (!fingerprint_is_known(request->fingerprint) ||
		fingerprints_match(elf_fingerprint(file), request->fingerprint));
}

/* Takes the error or the file. A debug file that has taken a binary's place is no binary. */
static void consider(struct request *request, struct error *error, struct elf_file *file)
{
	if (error) {
		if (error_number(error) != ENOENT)
			request->problem = BINARY_UNREADABLE;
		note_shortage(request->finder->options.notes, error);
	} else if (elf_file_has_code(file) && is_wanted(request, file)) {
		request->file = file;
	} else {
		request->problem = BINARY_CHANGED;
		elf_file_destroy(file);
	}
}

static void open_vdso(struct request *request)
{
	const struct binary_identity *identity = request->identity;
	struct elf_file *file = NULL;

	if (!same_text(identity->path, VDSO_PATH) || (!request->id.size && identity->foreign))
		return;
	struct error *error =
		elf_file_over(host_vdso(), identity->path, request->finder->options.notes, &file);
	consider(request, error, file);
}

/* perf reads build-ids when it ends, so for a file replaced meanwhile it gives the new file's. */
static bool was_replaced_while_recording(const struct binary_identity *identity, int fd,
					 const struct stat *status)
{
	u64 changed_at = timespec_ns(status->st_ctim);

	if (!identity->id_by_path || identity->foreign || changed_at > identity->recorded_at ||
	    status->st_dev != makedev(identity->major, identity->minor))
		return false;
	if (identity_has_inode(identity, fd, status))
		return identity->mapped_at && identity->mapped_at < timespec_ns(status->st_mtim) &&
		       identity->mapped_at < changed_at;
	return identity->recorded_from && identity->recorded_from <= changed_at;
}

static bool is_untouched(const struct binary_identity *identity, int fd, const struct stat *status)
{
	u64 until = identity->mapped_at ?: identity->recorded_at;

	return !identity->foreign && identity_has_inode(identity, fd, status) &&
	       (!until || !may_have_changed_since(identity->path, status, until));
}

/* Without a binding, the inode and the times are all that there is to go by besides the id. */
static bool is_disproved(const struct request *request, int fd, const struct stat *status,
			 const struct elf_file *file)
{
	const struct binary_identity *identity = request->identity;

	if (request->binding || request->finder->options.symfs)
		return false;
	if (!request->id.size || (file && elf_has_constant_id(file)))
		return !is_untouched(identity, fd, status);
	return was_replaced_while_recording(identity, fd, status);
}

static void open_own_path(struct request *request)
{
	const struct binary_identity *identity = request->identity;
	const struct finder_options *options = &request->finder->options;
	char ran_from[PATH_MAX], path[PATH_MAX];
	struct elf_file *file = NULL;
	AUTO_CLOSE int fd = -1;
	struct stat status;

	path_before_deletion(identity->path, ran_from);
	if (!path_format(path, "%s%s", options->symfs ?: "", ran_from))
		return;
	struct error *error = path_open(OWN_ROOT, path, &fd, &status);
	if (error) {
		consider(request, error, NULL);
		return;
	}
	error = elf_file_map_around(fd, identity->map_offset, path, options->notes, &file);
	request->version = file_version_of(&status);
	if (!is_disproved(request, fd, &status, file)) {
		/* An id that was read from the path is that of the file around the image. */
		if (file && file->offset && !request->binding &&
		    is_untouched(identity, fd, &status))
			request->id.size = 0;
		consider(request, error, file);
		return;
	}
	request->problem = BINARY_CHANGED;
	request->id.size = 0;
	error_destroy(error);
	elf_file_destroy(file);
}

static void search_by_id(struct request *request)
{
	struct build_id id = build_id_unpadded(request->id);

	request->version = (struct file_version){0};
	request->file = search_binary(&request->finder->search, &id, request->fingerprint,
				      !request->identity->no_download);
	if (request->file && request->binding)
		request->file->offset = request->binding->image_offset;
}

struct error *find_recorded(struct finder *finder, const struct binary_identity *identity,
			    struct known_binary **known, enum binary_problem *problem)
{
	struct request request = request_for(finder, identity);

	*problem = BINARY_MISSING;
	if (finder->options.carried_only && !is_vdso_path(identity->path))
		return NULL;
	if (request.binding && !request.id.size)
		request.problem = BINARY_CHANGED;
	else if (is_vdso_path(identity->path))
		open_vdso(&request);
	else
		open_own_path(&request);
	if (!request.file && request.id.size)
		search_by_id(&request);
	*problem = request.problem;
	return request.file
		       ? finder_adopt(finder, request.file, identity->path, request.version, known)
		       : NULL;
}

struct binary *finder_find_debug_file(struct finder *finder, const struct binary_identity *identity)
{
	LOCK_SCOPE(&finder->lock);
	struct request request = request_for(finder, identity);
	struct known_binary *known = NULL;

	if (request.id.size && !is_content_id(&request.id) && !finder->options.carried_only)
		request.file =
			search_debug_file_by_id(&finder->search, &request.id, request.fingerprint);
	if (request.file)
		note_error(finder->options.notes, finder_adopt(finder, request.file, identity->path,
							       request.version, &known));
	return known ? known->binary : NULL;
}
