// Many shapes of inlined code, for comparing debug information. It is compiled twice, the second
// time with -DSECOND, so that two units share their templates.
#define INLINE inline __attribute__((always_inline))
#define KEEP __attribute__((noinline))

extern volatile long sink;

namespace geometry
{
template <typename T> struct Point {
	T x, y;
	INLINE T dot(const Point &other) const
	{
		sink = sink + 1;
		return x * other.x + y * other.y;
	}
	INLINE T norm() const
	{
		return dot(*this) + sink;
	}
};

template <int Depth> INLINE long nest(long value)
{
	sink = value;
	return nest<Depth - 1>(value * 3 + sink) ^ Depth;
}
template <> INLINE long nest<0>(long value)
{
	return Point<long>{value, sink}.norm();
}

template <typename T> KEEP T shared(T value)
{
	return Point<T>{value, T(sink)}.norm() + nest<2>(long(value));
}
} // namespace geometry

__attribute__((cold)) KEEP static void complain(long value)
{
	sink = geometry::nest<1>(value);
}

static INLINE long checked(long value)
{
	if (value == 12345) {
		complain(value);
		complain(geometry::nest<2>(value));
	}
	return value + sink;
}

#ifdef SECOND
volatile long sink;

long never_called(long value)
{
	return geometry::nest<40>(value) + geometry::nest<39>(value);
}

long second(long count)
{
	struct Local {
		KEEP static long step(long value)
		{
			return geometry::nest<3>(value);
		}
	};
	long total = geometry::shared<int>(int(count));
	for (long i = 0; i < count; i++)
		total += checked(Local::step(i));
	return total;
}
#else
long second(long count);

int main(int argc, char **)
{
	auto twice = [](long value) { return geometry::nest<4>(value) + checked(value); };
	return int(twice(argc) + second(argc) + geometry::shared<int>(argc) +
		   geometry::shared<short>(short(argc)));
}
#endif
