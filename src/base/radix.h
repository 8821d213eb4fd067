/* Hex, base32 and base64 as strings of bits, for code that looks for them at any alignment. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Each is the number of bits that one digit stands for. */
enum radix { RADIX_HEX = 4, RADIX_BASE32 = 5, RADIX_BASE64 = 6 };

#define RADIX_NO_DIGIT 0xff

/* For each byte, its value or RADIX_NO_DIGIT. Both cases count, and both alphabets of base64. */
const uint8_t *radix_values(enum radix radix);

/* After how many digits a byte and a digit start together again, and how many bytes those hold. */
size_t radix_group_digits(enum radix radix);
size_t radix_group_bytes(enum radix radix);

/* Packs digits' values into at most `count` bytes, and returns how many. Spare bits are dropped. */
size_t radix_pack(enum radix radix, const uint8_t *values, size_t count, uint8_t *bytes);

/*
 * The digits that stand for `bytes` when `shift` other bytes come before them, without the digit
 * at each end that also depends on a neighbour. Returns their number, at most `2 * length`.
 */
size_t radix_spell(enum radix radix, const void *bytes, size_t length, size_t shift, char *digits);
