#include "count/lifetime.h"

#include <fcntl.h>
#include <stdio.h>

/* Fields of /proc/PID/stat, counted from the one after the name. */
enum {
	FIELD_STATE = 0,
	FIELD_THREADS = 17,
	FIELD_START_TIME = 19,
	FIELDS
};

struct lifetime lifetime_of(i32 id, bool whole_process)
{
	struct lifetime lifetime = {.id = id, .whole_process = whole_process};
	char path[64], text[1024], *fields[FIELDS];

	snprintf(path, sizeof path, "/proc/%d/task/%d/stat", id, id);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? 0 : read(fd, text, sizeof text - 1);
	text[MAX(size, 0)] = '\0';

	/* The name may hold anything, newlines and parentheses included. */
	char *rest = strrchr(text, ')');
	strsep(&rest, " ");
	for (size_t i = 0; i < FIELDS; i++)
		if (!(fields[i] = strsep(&rest, " ")))
			return lifetime;

	bool ended = strpbrk(fields[FIELD_STATE], "ZX");
	if (!ended || (whole_process && !same_text(fields[FIELD_THREADS], "1")))
		lifetime.birth = strtoull(fields[FIELD_START_TIME], NULL, 10) + 1;
	return lifetime;
}

bool lifetime_is_over(const struct lifetime *lifetime)
{
	u64 birth = lifetime_of(lifetime->id, lifetime->whole_process).birth;

	return !birth || birth != lifetime->birth;
}
