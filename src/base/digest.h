/* Nettle 4 dropped the length from its digest functions. The build tries which kind it has. */
#pragma once

/* Their last arguments, for an array of the digest's size. */
#ifdef DIGEST_TAKES_NO_LENGTH
#define DIGEST_INTO(array) (array)
#else
#define DIGEST_INTO(array) sizeof(array), (array)
#endif
