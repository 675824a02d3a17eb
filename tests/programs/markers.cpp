// Markers in the places that only C++ has. It waits for the end of its input before main's own.
#include <perch/trace.h>

#include <iostream>
#include <stdexcept>
#include <string>

inline void inlined(int value)
{
	PERCH_MARK(cxx, inlined, PERCH_I64(value, value));
}

template <class Value> void generic(Value value)
{
	PERCH_MARK(cxx, generic, PERCH_DOUBLE(value, value), PERCH_U64(size, sizeof value));
}

struct Early {
	Early()
	{
		PERCH_MARK(cxx, early);
	}
};

static Early early;

static void thrower()
{
	PERCH_SPAN(cxx, outer);
	PERCH_SPAN(cxx, inner, PERCH_STR(text, std::string(40, 't').c_str()));
	throw std::runtime_error("unwinds");
}

int main()
{
	std::cout << "done" << std::endl;
	std::cin.get();
	inlined(-1);
	generic('a');
	generic(0.25);
	[](int count) {
		PERCH_PRINTF(cxx, lambda, "%d %s", count, std::string("words").c_str());
	}(2);
	try {
		thrower();
	} catch (const std::runtime_error &) {
		PERCH_MARK(cxx, caught);
	}
}
