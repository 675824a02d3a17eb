// Each function calls one other through the PLT, so a disassembly shows which stub is whose.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CALLER(function, ...)                                    \
	__attribute__((noinline)) long to_##function(char *text) \
	{                                                        \
		return (long)function(__VA_ARGS__) + 1;          \
	}

CALLER(puts, text)
CALLER(atoi, text)
CALLER(strlen, text)
CALLER(getenv, text)
CALLER(chdir, text)

// A function whose address is taken gets a stub of another kind.
int (*volatile taken)(const char *);

int main(int argc, char **argv)
{
	taken = chdir;
	return (int)(to_puts(*argv) + to_atoi(*argv) + to_strlen(*argv) + to_getenv(*argv) +
		     to_chdir(*argv));
}
