/* The small parts that the browser's views share. */
#pragma once

#include "base/buffer.h"
#include "tui/screen.h"

/* The rows of the screen that a view may draw on. */
struct area {
	int top, height;
};

/* A cursor in a list that may be longer and wider than its area. */
struct scroll {
	size_t selected, first;
	int sideways;
};

/* Handles the keys that move a cursor. False for any other. */
bool scroll_key(struct scroll *scroll, int key, size_t count, struct area area);
/* Brings the cursor inside the list, and into view. */
void scroll_settle(struct scroll *scroll, size_t count, struct area area);

static inline enum style heat_style(double percent)
{
	return percent >= 5 ? STYLE_HOT : percent >= 0.5 ? STYLE_WARM : STYLE_PLAIN;
}

/* These take over the screen, or its last row, until the user is done. */

/* Edits `text`. False if the user gave up. */
bool widget_ask(const char *prompt, char *text, size_t size);
/* `*choice` is where the cursor starts too. */
bool widget_choose(const char *title, const char *const *choices, size_t count, size_t *choice);
/* Lines of text, which are wrapped. */
void widget_read(const char *title, const char *text);
