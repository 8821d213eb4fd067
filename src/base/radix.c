#include "base/radix.h"

#include <string.h>

static const struct {
	const char *digits, *other_digits;
	size_t group_digits;
} alphabets[] = {
	[RADIX_HEX] = { "0123456789abcdef", "0123456789ABCDEF", 2 },
	[RADIX_BASE32] = { "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", "abcdefghijklmnopqrstuvwxyz234567",
			   8 },
	[RADIX_BASE64] = { "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/",
			   "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_", 4 },
};

const uint8_t *radix_values(enum radix radix)
{
	static uint8_t tables[RADIX_BASE64 + 1][256];
	uint8_t *values = tables[radix];

	if (values[0] == RADIX_NO_DIGIT)
		return values;
	memset(values, RADIX_NO_DIGIT, sizeof(tables[radix]));
	for (unsigned value = 0; value < 1U << radix; value++) {
		values[(uint8_t)alphabets[radix].digits[value]] = (uint8_t)value;
		values[(uint8_t)alphabets[radix].other_digits[value]] = (uint8_t)value;
	}
	return values;
}

size_t radix_group_digits(enum radix radix)
{
	return alphabets[radix].group_digits;
}

size_t radix_group_bytes(enum radix radix)
{
	return alphabets[radix].group_digits * radix / 8;
}

size_t radix_pack(enum radix radix, const uint8_t *values, size_t count, uint8_t *bytes)
{
	unsigned held = 0, held_bits = 0;
	size_t length = 0;

	for (size_t i = 0; i < count; i++) {
		held = (held & 0xff) << radix | values[i];
		held_bits += radix;
		if (held_bits >= 8) {
			held_bits -= 8;
			bytes[length++] = (uint8_t)(held >> held_bits);
		}
	}
	return length;
}

size_t radix_spell(enum radix radix, const void *bytes, size_t length, size_t shift, char *digits)
{
	const uint8_t *from = bytes;
	size_t count = 0;

	for (size_t bit = (radix - 8 * shift % radix) % radix; bit + radix <= 8 * length;
	     bit += radix) {
		size_t at = bit / 8;
		unsigned pair = (unsigned)from[at] << 8 | (at + 1 < length ? from[at + 1] : 0);

		digits[count++] =
			alphabets[radix]
				.digits[pair >> (16 - radix - bit % 8) & ((1U << radix) - 1)];
	}
	return count;
}
