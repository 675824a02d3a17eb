#include "analyze/studies/sources.h"

#include <errno.h>

#include "base/clock.h"
#include "base/file.h"

static u64 modified_at(const char *path)
{
	struct stat status;

	if (stat(path, &status) != 0)
		return 0;
	return timespec_ns(status.st_mtim);
}

bool source_is_newer(const char *path, const struct profile_module *module)
{
	/* The binary may have been built again since, but the one that ran is no newer than its
	 * run. */
	u64 built = modified_at(module->path), ran = module->recorded_at;

	if (!built || (ran && ran < built))
		built = ran;
	return built && modified_at(path) > built;
}

const char *source_carried(const struct profile *profile, const char *path)
{
	vec_for_each (source, &profile->sources)
		if (same_text(source->path, path))
			return source->text;
	return NULL;
}

void sources_deinit(struct sources *sources)
{
	vec_for_each (file, &sources->files)
		vec_deinit(&file->lines);
	vec_deinit(&sources->files);
	interner_deinit(&sources->paths);
	arena_deinit(&sources->arena);
}

static bool read_lines(struct sources *sources, const char *path, struct source_file *file)
{
	AUTO(buffer_deinit) struct buffer text = {0};
	const char *carried = source_carried(sources->profile, path);

	if (sources->profile->redacted)
		return true;
	/* Most libraries' sources are not there, which is nothing to complain of. */
	AUTO_DESTROY(error)
	struct error *missing = carried ? NULL : read_file(path, LARGEST_SOURCE, &text);

	if (missing)
		return error_number(missing) != ENOMEM;
	char *rest = arena_strdup(&sources->arena, carried ?: buffer_text(&text));
	if (!rest)
		return false;
	for (char *line; (line = strsep(&rest, "\n"));) {
		line[strcspn(line, "\r")] = '\0';
		if (!vec_push(&file->lines, line))
			return false;
	}
	return true;
}

u32 sources_find(struct sources *sources, const char *path)
{
	u32 number = vec_reserve(&sources->files, 1)
			     ? interner_add(&sources->paths, path, strlen(path))
			     : NOT_INTERNED;

	if (number != sources->files.count)
		return number;
	sources->files.items[sources->files.count++] = (struct source_file){0};
	return read_lines(sources, path, &vec_last(&sources->files)) ? number : NOT_INTERNED;
}
