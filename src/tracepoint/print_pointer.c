#include "tracepoint/print_pointer.h"

#include <arpa/inet.h>

#include "tracepoint/stored_form.h"

/* `pattern` has an x or an X for each byte. `order` lists their places, or is NULL for 0, 1, 2...
 */
static bool print_pattern(struct buffer *out, struct bytes bytes, const char *pattern,
			  const u8 *order)
{
	for (size_t next = 0; *pattern; pattern++) {
		if (*pattern != 'x' && *pattern != 'X') {
			buffer_add_char(out, *pattern);
			continue;
		}
		size_t place = order ? order[next] : next;
		if (place >= bytes.size)
			return false;
		buffer_printf(out, *pattern == 'x' ? "%02x" : "%02X", bytes.data[place]);
		next++;
	}
	return true;
}

static bool print_ipv4(struct buffer *out, const char *extension, struct bytes bytes, bool swap)
{
	bool little_endian =
		strchr(extension, 'l') || (strchr(extension, 'h') && swap == HOST_IS_BIG_ENDIAN);

	if (bytes.size < sizeof(struct in_addr))
		return false;
	for (size_t i = 0; i < sizeof(struct in_addr); i++) {
		buffer_add_text(out, i ? "." : "");
		buffer_add_decimal(out, bytes.data[little_endian ? 3 - i : i],
				   *extension == 'i' ? 3 : 0, '0');
	}
	return true;
}

static bool print_ipv6(struct buffer *out, const char *extension, struct bytes bytes)
{
	char text[INET6_ADDRSTRLEN];

	if (*extension == 'i')
		return print_pattern(out, bytes, "xxxxxxxxxxxxxxxx", NULL);
	if (!strchr(extension, 'c'))
		return print_pattern(out, bytes, "xx:xx:xx:xx:xx:xx:xx:xx", NULL);
	if (bytes.size < sizeof(struct in6_addr))
		return false;
	buffer_add_text(out, inet_ntop(AF_INET6, bytes.data, text, sizeof text));
	return true;
}

static bool print_socket_address(struct buffer *out, const char *extension, struct bytes bytes,
				 bool swap)
{
	if (bytes.size < offsetof(struct sockaddr_in6, sin6_addr))
		return false;

	u16 family = swap ? __builtin_bswap16(load_u16(bytes.data)) : load_u16(bytes.data);
	size_t offset = family == AF_INET ? offsetof(struct sockaddr_in, sin_addr)
					  : offsetof(struct sockaddr_in6, sin6_addr);
	struct bytes address = {bytes.data + offset, bytes.size - offset};
	bool with_port = strchr(extension, 'p'), printed = false;

	if (family == AF_INET) {
		printed = print_ipv4(out, extension, address, swap);
	} else if (family == AF_INET6) {
		buffer_add_text(out, with_port ? "[" : "");
		printed = print_ipv6(out, extension, address);
		buffer_add_text(out, with_port ? "]" : "");
	} else {
		return true; /* it was not filled in */
	}
	if (with_port)
		buffer_printf(out, ":%u",
			      ntohs(load_u16(bytes.data + offsetof(struct sockaddr_in, sin_port))));
	return printed;
}

static bool print_dump(struct buffer *out, char style, struct bytes bytes)
{
	for (size_t i = 0; i < bytes.size; i++) {
		if (i && style != 'N')
			buffer_add_char(out, style == 'C' ? ':' : style == 'D' ? '-' : ' ');
		buffer_add_hex(out, bytes.data[i], 2, '0');
	}
	return true;
}

bool print_pointed_to(struct buffer *out, const char *extension, struct bytes bytes, bool swap)
{
	static const u8 reversed_mac[] = {5, 4, 3, 2, 1, 0};
	static const u8 little_uuid[] = {3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15};
	char style = extension[1];

	switch (extension[0]) {
	case 'h':
		return print_dump(out, style, bytes);
	case 'M':
		return print_pattern(out, bytes, style == 'F' ? "x-x-x-x-x-x" : "x:x:x:x:x:x",
				     style == 'R' ? reversed_mac : NULL);
	case 'm':
		return print_pattern(out, bytes, "xxxxxx", style == 'R' ? reversed_mac : NULL);
	case 'U':
		return print_pattern(out, bytes,
				     style == 'B' || style == 'L' ? "XXXX-XX-XX-XX-XXXXXX"
								  : "xxxx-xx-xx-xx-xxxxxx",
				     style == 'l' || style == 'L' ? little_uuid : NULL);
	case 'I':
	case 'i':
		if (style == 'S')
			return print_socket_address(out, extension, bytes, swap);
		return style == '4' ? print_ipv4(out, extension, bytes, swap)
				    : style == '6' && print_ipv6(out, extension, bytes);
	default:
		return false;
	}
}
