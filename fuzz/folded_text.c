/* Folded text, and then every view that can be made of it. */
#include "import/folded.h"

#include "analyze/stages/views.h"
#include "harness.h"
#include "output/flame/svg.h"
#include "output/page/page.h"
#include "output/report/diff.h"

static struct error *draw(const struct profile *profile, const struct comparison *comparison,
			  int fd)
{
	TRY(svg_write(profile, &(struct svg_options){.comparison = comparison}, fd));
	return page_write(profile, &(struct page_options){.comparison = comparison}, fd);
}

static struct error *parse(struct bytes text, const struct view *view, struct profile *profile)
{
	AUTO(builder_deinit) struct builder builder = {profile, &(struct profile_request){0}};
	AUTO(memory_file_close) struct memory_file file = memory_file_of(text.data, text.size);

	TRY(builder_start(&builder, view));
	TRY(folded_format.read(&(struct input_file){"text", .rest = descriptor_source(&file.fd)},
			       &builder));
	return builder_finish(&builder);
}

/* The input's two halves are the sides of a comparison. */
static struct error *read_and_show(const u8 *data, size_t size, int fd)
{
	AUTO(profile_deinit) struct profile before = {0};
	AUTO(profile_deinit) struct profile after = {0};
	AUTO(comparison_deinit)
	struct comparison comparison = {.sides = {{"before", &before}, {"after", &after}}};
	AUTO_VEC change_list changes = {0};
	const struct view *view = view_recipes[size % 3].view;
	const u8 *middle = memchr(data + size / 2, '\n', size - size / 2) ?: data + size;

	folded_format.recognize((struct bytes){data, size});
	TRY(parse((struct bytes){data, (size_t)(middle - data)}, view, &before));
	TRY(draw(&before, NULL, fd));
	TRY(parse((struct bytes){middle, (size_t)(data + size - middle)}, view, &after));
	TRY(comparison_merge(&comparison,
			     &(struct comparison_options){.same_work = size % 5 == 0}));
	TRY(comparison_changes(&comparison, size % 2, &changes));
	TRY(diff_write(&comparison, &changes, &(struct diff_options){0}, fd));
	return draw(&comparison.merged, &comparison, fd);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	error_destroy(read_and_show(data, size, nowhere()));
	return 0;
}
