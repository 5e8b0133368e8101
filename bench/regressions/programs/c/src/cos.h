/* Reads the objects in the body of a PDF file. */
#ifndef COS_H
#define COS_H

#include <stddef.h>

enum { COS_STRICT = 1, COS_RAW_STREAMS = 2 };

typedef enum {
    COS_NULL, COS_BOOL, COS_INT, COS_REAL, COS_NAME, COS_STRING, COS_ARRAY, COS_DICT, COS_REF
} cos_kind;

typedef struct cos_object {
    cos_kind kind;
    double number;
    unsigned char *bytes; /* Of a name, a string, or the stream after a dictionary. */
    size_t size;
    struct cos_object *first, *next; /* A dictionary's keys and values alternate. */
    struct cos_object *older;        /* The document frees its objects along this chain. */
} cos_object;

typedef struct cos_document cos_document;

/* `minor` is the 7 of PDF 1.7. Gives NULL for a malformed file. */
cos_document *cos_open(const unsigned char *data, size_t size, int options, int minor);
const cos_object *cos_find(cos_document *document, unsigned number);
const cos_object *cos_get(const cos_object *dict, const char *key);
void cos_close(cos_document *document);

#endif
