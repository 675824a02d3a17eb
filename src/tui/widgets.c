#include "tui/widgets.h"

#include <limits.h>
#include <wchar.h>

#include "base/vec.h"

#define SIDEWAYS_STEP 16

bool scroll_key(struct scroll *scroll, int key, size_t count, struct area area)
{
	size_t page = (size_t)MAX(area.height - 1, 1);

	switch (key) {
	case PRESS_UP:
	case 'k':
		scroll->selected -= scroll->selected > 0;
		break;
	case PRESS_DOWN:
	case 'j':
		scroll->selected++;
		break;
	case PRESS_PAGE_UP:
		scroll->selected -= MIN(page, scroll->selected);
		break;
	case PRESS_PAGE_DOWN:
	case ' ':
		scroll->selected += page;
		break;
	case PRESS_HOME:
		scroll->selected = 0;
		break;
	case PRESS_END:
		scroll->selected = count;
		break;
	case '<':
	case '>':
		scroll->sideways =
			MAX(0, scroll->sideways + (key == '<' ? -SIDEWAYS_STEP : SIDEWAYS_STEP));
		break;
	default:
		return false;
	}
	scroll_settle(scroll, count, area);
	return true;
}

void scroll_settle(struct scroll *scroll, size_t count, struct area area)
{
	size_t height = (size_t)MAX(area.height, 1);

	scroll->selected = MIN(scroll->selected, count ? count - 1 : 0);
	scroll->first = MIN(scroll->first, count > height ? count - height : 0);
	scroll->first = MIN(scroll->first, scroll->selected);
	if (scroll->selected >= scroll->first + height)
		scroll->first = scroll->selected - height + 1;
}

static void edit(char *text, size_t size, int key)
{
	size_t length = strlen(text);
	char bytes[MB_LEN_MAX];

	if (key == PRESS_BACKSPACE) {
		while (length && (text[--length] & 0xc0) == 0x80) {
		}
		text[length] = '\0';
	} else if (key == ('U' & 0x1f)) {
		text[0] = '\0';
	} else if (key >= ' ' && key < PRESS_UP) {
		size_t more = wcrtomb(bytes, key, &(mbstate_t){0});

		if (more < size - length)
			*(char *)mempcpy(text + length, bytes, more) = '\0';
	}
}

bool widget_ask(const char *prompt, char *text, size_t size)
{
	AUTO(buffer_deinit) struct buffer line = {0};

	for (;;) {
		line.size = 0;
		buffer_printf(&line, "%s%s_", prompt, text);
		screen_line(screen_rows() - 1, STYLE_PLAIN, buffer_text(&line));

		int key = screen_wait();
		if (key == PRESS_ENTER || key == PRESS_ESCAPE || key == PRESS_GONE)
			return key == PRESS_ENTER;
		edit(text, size, key);
	}
}

static bool leaves(int key)
{
	return key == PRESS_ESCAPE || key == PRESS_GONE || key == 'q' || key == PRESS_LEFT;
}

static struct area draw_frame(const char *title, const char *keys)
{
	screen_clear();
	screen_line(0, STYLE_BAR, title);
	screen_line(screen_rows() - 1, STYLE_BAR, keys);
	return (struct area){1, screen_rows() - 2};
}

bool widget_choose(const char *title, const char *const *choices, size_t count, size_t *choice)
{
	struct scroll scroll = {.selected = *choice};

	for (;;) {
		struct area area = draw_frame(title, " Enter choose   Esc back");

		scroll_settle(&scroll, count, area);
		for (size_t i = scroll.first; i < count && (int)(i - scroll.first) < area.height;
		     i++)
			screen_put(area.top + (int)(i - scroll.first), 0, screen_columns(),
				   scroll.sideways,
				   i == scroll.selected ? STYLE_SELECTED : STYLE_PLAIN, choices[i]);

		int key = screen_wait();
		if (key == PRESS_ENTER)
			*choice = scroll.selected;
		if (key == PRESS_ENTER || leaves(key))
			return key == PRESS_ENTER;
		scroll_key(&scroll, key, count, area);
	}
}

/* The length of the next row of `text`, which ends at a space where it can. */
static size_t row_length(const char *text, size_t width)
{
	size_t length = strcspn(text, "\n");

	if (length <= width)
		return length;
	const char *space = memrchr(text, ' ', width);
	return space && space > text ? (size_t)(space - text) : width;
}

void widget_read(const char *title, const char *text)
{
	AUTO(buffer_deinit) struct buffer row = {0};
	struct scroll scroll = {0};

	for (;;) {
		struct area area = draw_frame(title, " Esc back");
		size_t rows = 0;

		for (const char *at = text; *at; rows++) {
			size_t length = row_length(at, (size_t)MAX(screen_columns(), 1));

			row.size = 0;
			buffer_add(&row, at, length);
			if (rows >= scroll.selected && (int)(rows - scroll.selected) < area.height)
				screen_line(area.top + (int)(rows - scroll.selected), STYLE_PLAIN,
					    buffer_text(&row));
			at += length + (at[length] == '\n' || at[length] == ' ');
		}

		int key = screen_wait();
		if (leaves(key) || key == PRESS_ENTER)
			return;
		scroll_key(&scroll, key, (size_t)MAX((int)rows - area.height + 1, 1), area);
	}
}
