#include "count/reading.h"

/* value * numerator / denominator, to the nearest whole number that fits. */
static u64 scale(u64 value, u64 numerator, u64 denominator)
{
	if (numerator == denominator)
		return value;
	unsigned __int128 scaled =
		((unsigned __int128)value * numerator + denominator / 2) / denominator;
	return (u64)MIN(scaled, UINT64_MAX);
}

void estimate_merge(struct estimate *estimate, const struct estimate *more)
{
	reading_add(&estimate->sum, more->sum);
	estimate->scaled += MIN(more->scaled, UINT64_MAX - estimate->scaled);
	estimate->observed += more->observed;
}

void estimate_add(struct estimate *estimate, struct reading reading)
{
	struct estimate one = {.sum = reading};

	one.sum.enabled = MAX(reading.enabled, reading.running);
	if (reading.running) {
		one.observed = one.sum.enabled;
		one.scaled = scale(reading.value, one.observed, reading.running);
	}
	estimate_merge(estimate, &one);
}

u64 estimate_scaled(const struct estimate *estimate)
{
	return estimate->observed
		       ? scale(estimate->scaled, estimate->sum.enabled, estimate->observed)
		       : 0;
}

void readings_share_enabled(struct reading *readings, size_t count, size_t stride)
{
	u64 enabled = 0, running = 0;

	for (size_t i = 0; i < count; i++) {
		enabled = MAX(enabled, readings[i * stride].enabled);
		running += readings[i * stride].running;
	}
	if (!running) {
		for (size_t i = 0; i < count; i++)
			readings[i * stride].enabled = enabled / count;
		return;
	}
	for (size_t i = 0; i < count; i++)
		readings[i * stride].enabled =
			scale(readings[i * stride].running, MAX(enabled, running), running);
}
