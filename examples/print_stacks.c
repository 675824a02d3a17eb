/* Prints each sample's stack: cc print_stacks.c $(pkg-config --cflags --libs perch) */
#include <perch/profile.h>
#include <stdio.h>

static void print(const struct perch_profile *profile, const struct perch_sample *sample)
{
	printf("%s", sample->thread);
	if (sample->flags & PERCH_SAMPLE_TRUNCATED)
		printf(";[truncated]");
	for (size_t i = sample->frame_count; i--;)
		printf(";%s", perch_profile_frame(profile, i)->function);
	printf("\n");
}

int main(int argc, char **argv)
{
	const char *path = argc > 1 ? argv[1] : "perf.data";
	const struct perch_sample *sample;
	struct perch_profile *profile;
	struct perch_error *error = perch_profile_open(path, NULL, &profile);

	while (!error && !(error = perch_profile_next(profile, &sample)) && sample)
		print(profile, sample);
	perch_profile_close(profile);
	if (!error)
		return 0;
	fprintf(stderr, "%s\n", perch_error_message(error));
	perch_error_free(error);
	return 1;
}
