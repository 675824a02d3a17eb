/* Stands in for libFuzzer: gives a target each file that is named, once. */
#include <stdio.h>

#include "base/file.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

static struct error *replay(const char *path)
{
	AUTO(buffer_deinit) struct buffer contents = {0};

	TRY(read_file(path, GIB, &contents));

	/* A block of the exact size lets the sanitizer see a read past the end. */
	AUTO_FREE u8 *input = malloc(contents.size ?: 1);
	TRY_ALLOC(input);
	LLVMFuzzerTestOneInput(memcpy(input, contents.data, contents.size), contents.size);
	return NULL;
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		AUTO_DESTROY(error) struct error *error = replay(argv[i]);

		if (error) {
			fprintf(stderr, "%s\n", error_message(error));
			return 1;
		}
	}
	printf("replayed %d\n", argc - 1);
	return 0;
}
