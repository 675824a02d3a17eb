#include "perfdata/read/input.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/file.h"
#include "perfdata/records/container.h"

/* With its NUL, a buffer of this size is a power of two. */
#define PIECE_SIZE (256 * KIB - 8)
#define SMALL_PIECE_SIZE (32 * KIB - 8)
#define MANY_PARTS 64

#define OTHER_PROFILES \
	"report, summary, flame, export and diff also read pprof, .cpuprofile and text."
#define NEEDS_RECORDS "This needs perf's records. " OTHER_PROFILES
#define HOW_TO_RECORD "Make a recording with: perch record -- COMMAND"

void input_deinit(struct input *input)
{
	vec_for_each (source, &input->sources) {
		close(source->fd);
		source_deinit(source);
	}
	vec_deinit(&input->sources);
	arena_deinit(&input->arena);
}

static struct error *add_source(struct input *input, const char *path, int *fd,
				const struct stat *status)
{
	bool seekable = S_ISREG(status->st_mode);
	struct source source = {
		.path = path,
		.fd = *fd,
		.interrupt = -1,
		.seekable = seekable,
		.piece_size = PIECE_SIZE,
		.end = seekable ? (u64)status->st_size : UINT64_MAX,
	};

	if (S_ISFIFO(status->st_mode))
		fcntl(*fd, F_SETPIPE_SZ, (int)MIB); /* only for speed */
	TRY_ALLOC(vec_push(&input->sources, source));
	take_fd(fd);
	u64 modified = timespec_ns(status->st_mtim);
	input->modified_ns = MAX(input->modified_ns, modified);
	return NULL;
}

static struct error *open_member(struct input *input, const char *name)
{
	const char *path = arena_printf(&input->arena, "%s/%s", input->name, name);
	AUTO_CLOSE int fd = -1;
	struct stat status;

	TRY_ALLOC(path);
	TRY(open_regular(path, &fd, &status));
	return add_source(input, path, &fd, &status);
}

static struct error *open_folder(struct input *input, int folder)
{
	for (enum form form = FORM_THREADS; form <= FORM_MULTI; form++) {
		if (faccessat(folder, folder_names(form).head, F_OK, 0) == 0) {
			input->form = form;
			return open_member(input, folder_names(form).head);
		}
	}

	struct error *error = error_new("%s is a folder, and not a recording: it holds neither "
					"'data' nor 'perf.header'",
					input->name);
	if (faccessat(folder, "perf.data", F_OK, 0) == 0)
		return error_hint(error, "Try: -i %s/perf.data", input->name);
	return error_hint(error, HOW_TO_RECORD);
}

static struct error *cannot_open(int number, const char *name)
{
	struct error *error = error_errno(number, "cannot open %s", name);

	if (number == ENOENT)
		return error_hint(
			error,
			"Name a recording with -i FILE, or make one with: perch record -- COMMAND");
	if (number == EACCES)
		return error_hint(error,
				  "Recordings are private. Read it as the user who made it.");
	return error;
}

struct error *input_open(struct input *input, const char *path, const int *opened)
{
	struct stat status;

	if (!path)
		path = access("perf.data", F_OK) != 0 && access("perf.data.dir", F_OK) == 0
			       ? "perf.data.dir"
			       : "perf.data";

	bool standard = same_text(path, "-");
	TRY_ALLOC(input->name = arena_strdup(&input->arena, standard ? "standard input" : path));

	AUTO_CLOSE int fd = opened || standard
				    ? fcntl(opened ? *opened : STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
				    : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (fd < 0 || fstat(fd, &status) != 0)
		return cannot_open(errno, input->name);
	if (S_ISDIR(status.st_mode))
		return open_folder(input, fd);
	if (isatty(fd))
		return error_hint(error_new("%s is a terminal, not a recording", input->name),
				  "Name a recording with -i FILE, or pipe one in.");
	return add_source(input, input->name, &fd, &status);
}

struct part {
	u32 number;
	const char *name;
};

typedef VEC(struct part) part_list;

static int compare_parts(const void *left, const void *right)
{
	const struct part *a = left, *b = right;

	return COMPARE(a->number, b->number) ?: strcmp(a->name, b->name);
}

static struct error *list_parts(struct input *input, DIR *folder, part_list *parts)
{
	struct part part;

	for (const struct dirent *entry; (entry = readdir(folder));) {
		if (!part_number(input->form, entry->d_name, &part.number))
			continue;
		if (parts->count == MAX_PARTS)
			return error_new("it is over the limit of %d parts", MAX_PARTS);
		TRY_ALLOC((part.name = arena_strdup(&input->arena, entry->d_name)) &&
			  vec_push(parts, part));
	}
	vec_sort(parts, compare_parts);
	return NULL;
}

static void note_missing(const struct input *input, u32 first, u32 end, const struct notes *notes)
{
	const char *prefix = folder_names(input->form).part_prefix;

	if (end == first + 1)
		note_warning(notes, "%s/%s%u is missing, and so are its samples", input->name,
			     prefix, first);
	else if (end > first)
		note_warning(notes, "%s/%s%u to %s%u are missing, and so are their samples",
			     input->name, prefix, first, prefix, end - 1);
}

static struct error *open_part(struct input *input, const struct part *part, struct bytes sizes)
{
	TRY(error_wrap(open_member(input, part->name), "a part's samples are missing"));

	struct source *source = &vec_last(&input->sources);
	u64 written = part->number < sizes.size / sizeof(u64)
			      ? load_u64(sizes.data + part->number * sizeof(u64))
			      : 0;
	source->swap = input->sources.items[0].swap;
	if (source->end < written)
		source->damage =
			error_new("it is cut short, after %" PRIu64 " of its %" PRIu64 " bytes",
				  source->end, written);
	return NULL;
}

struct error *input_open_parts(struct input *input, const struct catalog *catalog,
			       const struct notes *notes)
{
	AUTO_VEC part_list parts = {0};
	DIR *folder = opendir(input->name);
	u32 expected = 0;

	if (!folder)
		return error_errno(errno, "cannot list it");

	struct error *error = list_parts(input, folder, &parts);
	closedir(folder);
	TRY(error);
	vec_for_each (part, &parts) {
		note_missing(input, expected, part->number, notes);
		note_error(notes, open_part(input, part, catalog->part_sizes));
		expected = part->number + 1;
	}
	note_missing(input, expected, catalog->start.parts, notes);
	for (size_t i = 1; parts.count > MANY_PARTS && i < input->sources.count; i++)
		input->sources.items[i].piece_size = SMALL_PIECE_SIZE;
	return NULL;
}

struct error *input_spool(struct source *source)
{
	const char *folder = secure_getenv("TMPDIR") ?: "/tmp";
	AUTO_CLOSE int fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	u64 start = source->position;
	struct bytes bytes;

	if (fd < 0 || lseek(fd, (off_t)start, SEEK_SET) < 0)
		return error_errno(errno, "it cannot be read as it arrives, nor kept in %s",
				   folder);
	do {
		TRY(source_peek_bytes(source, source->piece_size, &bytes));
		TRY(error_wrap(write_all(fd, bytes.data, bytes.size), "cannot keep it in %s",
			       folder));
		source_skip(source, bytes.size);
	} while (bytes.size);
	SWAP(fd, source->fd);
	source->seekable = true;
	source_seek(source, start, source->position);
	return NULL;
}

static bool is_text(struct bytes bytes)
{
	for (size_t i = 0; i < bytes.size; i++)
		if (bytes.data[i] < ' ' && (!bytes.data[i] || !strchr("\t\n\r\033", bytes.data[i])))
			return false;
	return true;
}

struct error *input_foreign(struct bytes start)
{
	static const struct {
		const char *magic, *what, *hint;
	} kinds[] = {
		{"\177ELF", "an ELF program or library",
		 "To profile a program: perch record -- PROGRAM"},
		{"\037\213", "compressed with gzip",
		 "If it is a recording: zcat FILE | perch COMMAND -i -; " OTHER_PROFILES},
		{"\050\265\057\375", "compressed with zstd",
		 "If it is a recording: zstdcat FILE | perch COMMAND -i -"},
		{"\3757zXZ", "compressed with xz",
		 "If it is a recording: xzcat FILE | perch COMMAND -i -"},
		{"BZh", "compressed with bzip2", "Unpack it first."},
		{"PK\003\004", "a zip archive", "Unpack it first."},
		{"DTiJ", "a jitdump file",
		 "Give the recording instead: it names this file, which is then read."},
		{"{", "JSON", NEEDS_RECORDS},
		{"<", "HTML or XML", "Open it in a browser."},
	};
	const char *what = is_text(start) ? "text" : "binary data of another kind",
		   *hint = NEEDS_RECORDS;

	if (!start.size)
		return error_hint(error_new("it is empty"), HOW_TO_RECORD);
	if (start.size < MAGIC_SIZE && memcmp(start.data, MAGIC, start.size) == 0)
		return error_new("it ends inside its header");
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		size_t length = strlen(kinds[i].magic);

		if (start.size >= length && memcmp(start.data, kinds[i].magic, length) == 0) {
			what = kinds[i].what;
			hint = kinds[i].hint;
		}
	}
	return error_hint(error_new("it is not a recording: it seems to be %s", what), "%s", hint);
}
