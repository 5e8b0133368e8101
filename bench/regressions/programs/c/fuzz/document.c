#include <stdint.h>

#include "../src/cos.h"

/* The first byte holds the options, and the second the version. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < 2) return 0;
    cos_document *document = cos_open(data + 2, size - 2, data[0] & 3, data[1] % 8);
    if (document) cos_get(cos_find(document, 1), "Type");
    cos_close(document);
    return 0;
}
