/* A library with a marker, for dlopen(). */
#include <perch/trace.h>

void greet(long count);

void greet(long count)
{
	for (long i = 0; i < count; i++)
		PERCH_MARK(plugin, hello, PERCH_U64(number, i));
}
