/* Names from profiled programs are untrusted bytes. These append them safely for each format. */
#pragma once

#include "base/buffer.h"

/* Control characters and bytes that are not UTF-8 become \xNN. For terminals and plain text. */
void escape_terminal(struct buffer *out, const char *text);
/* The same in place, for what was appended from `start` on. That may hold NUL bytes too. */
void escape_terminal_from(struct buffer *out, size_t start);
/* The same, with markup characters as entities. For XML and HTML text and attributes. */
void escape_xml(struct buffer *out, const char *text);
/* A JSON string with its quotes, also safe inside a <script> element. Bad bytes become U+FFFD. */
void escape_json(struct buffer *out, const char *text);

/* The length of the well-formed UTF-8 character that starts a string, or 0. */
unsigned utf8_length(const char *text);
