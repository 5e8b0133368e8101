#include "cos.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define MAX_DEPTH 64
#define MAX_NAME 127
#define MAX_NUMBER 1e9
#define MAX_OBJECTS 512
#define SLOTS 1021

struct slot {
    unsigned number;
    cos_object *object;
};

struct cos_document {
    const unsigned char *at, *end;
    int options, minor, count;
    cos_object *newest;
    struct slot *slots;
};

static cos_object *make(cos_document *d, cos_kind kind, size_t room) {
    cos_object *object = calloc(1, sizeof *object);
    if (!object || !(object->bytes = calloc(1, room + 1))) abort();
    object->kind = kind;
    object->older = d->newest;
    return d->newest = object;
}

static int is_regular(int c) { return c > ' ' && !strchr("()<>[]{}/%", c); }

static int hex_value(int c) { return isdigit(c) ? c - '0' : tolower(c) - 'a' + 10; }

static void skip_space(cos_document *d) {
    while (d->at < d->end && (*d->at <= ' ' || *d->at == '%'))
        if (*d->at++ == '%')
            while (d->at < d->end && *d->at != '\n') d->at++;
}

static int accept(cos_document *d, const char *word) {
    size_t size = strlen(word);
    skip_space(d);
    if ((size_t)(d->end - d->at) < size || memcmp(d->at, word, size)) return 0;
    d->at += size;
    return 1;
}

static int read_unsigned(cos_document *d, double *value) {
    skip_space(d);
    const unsigned char *start = d->at;
    for (*value = 0; d->at < d->end && isdigit(*d->at); d->at++)
        if ((*value = *value * 10 + (*d->at - '0')) > MAX_NUMBER) return 0;
    return d->at > start;
}

static cos_object *read_number(cos_document *d) {
    double whole, generation, sign = accept(d, "-") ? -1 : 1;
    if (!read_unsigned(d, &whole)) return NULL;
    cos_object *number = make(d, COS_INT, 0);
    const unsigned char *after = d->at;
    if (d->at < d->end && *d->at == '.') {
        number->kind = COS_REAL;
        for (double unit = 0.1; ++d->at < d->end && isdigit(*d->at); unit /= 10)
            whole += unit * (*d->at - '0');
    } else if (sign > 0 && read_unsigned(d, &generation) && accept(d, "R")) {
        number->kind = COS_REF;
    } else {
        d->at = after;
    }
    number->number = sign * whole;
    return number;
}

static cos_object *read_name(cos_document *d) {
    unsigned char text[MAX_NAME];
    size_t size = 0;
    while (d->at < d->end && is_regular(*d->at)) {
        int c = *d->at++;
        if (c == '#' && d->minor >= 2) {
            if (d->end - d->at < 2 || !isxdigit(d->at[0]) || !isxdigit(d->at[1])) return NULL;
            c = hex_value(d->at[0]) << 4 | hex_value(d->at[1]);
            d->at += 2;
        }
        if (size == MAX_NAME) return NULL;
        text[size++] = c;
    }
    cos_object *name = make(d, COS_NAME, size);
    memcpy(name->bytes, text, name->size = size);
    return name;
}

static int read_escape(cos_document *d) {
    int c = *d->at++;
    if (c < '0' || c > '7') return c == 'n' ? '\n' : c == 'r' ? '\r' : c == 't' ? '\t' : c;
    c -= '0';
    for (int more = 2; more && d->at < d->end && *d->at >= '0' && *d->at <= '7'; more--)
        c = c * 8 + (*d->at++ - '0');
    return c;
}

static cos_object *read_string(cos_document *d) {
    cos_object *string = make(d, COS_STRING, 0);
    for (size_t open = 1, room = 0; d->at < d->end;) {
        int c = *d->at++;
        if (c == '(') open++;
        if (c == ')' && !--open) return string;
        if (c == '\\' && d->at < d->end) c = read_escape(d);
        if (string->size == room && !(string->bytes = realloc(string->bytes, room += room + 16)))
            abort();
        string->bytes[string->size++] = c;
    }
    return NULL;
}

/* In place, as the result is never longer. */
static int decode_hex(cos_object *object) {
    size_t digits = 0;
    for (size_t i = 0; i < object->size && object->bytes[i] != '>'; i++) {
        int c = object->bytes[i];
        if (c <= ' ') continue;
        if (!isxdigit(c)) return 0;
        unsigned char *byte = &object->bytes[digits / 2];
        *byte = digits++ % 2 ? *byte | hex_value(c) : hex_value(c) << 4;
    }
    object->size = (digits + 1) / 2;
    return 1;
}

static cos_object *read_hex_string(cos_document *d) {
    const unsigned char *close = memchr(d->at, '>', d->end - d->at);
    if (!close) return NULL;
    cos_object *string = make(d, COS_STRING, close - d->at);
    memcpy(string->bytes, d->at, string->size = close - d->at);
    d->at = close + 1;
    return decode_hex(string) ? string : NULL;
}

static cos_object *read_object(cos_document *d, int depth);

static cos_object *read_items(cos_document *d, cos_kind kind, const char *close, int depth) {
    if (depth > MAX_DEPTH) return NULL;
    cos_object *parent = make(d, kind, 0), **link = &parent->first;
    size_t count = 0;
    for (; !accept(d, close); link = &(*link)->next, count++) {
        if (!(*link = read_object(d, depth + 1))) return NULL;
        if (kind == COS_DICT && count % 2 == 0 && (*link)->kind != COS_NAME) return NULL;
    }
    return kind == COS_DICT && count % 2 ? NULL : parent;
}

static cos_object *read_object(cos_document *d, int depth) {
    if (accept(d, "<<")) return read_items(d, COS_DICT, ">>", depth);
    if (accept(d, "[")) return read_items(d, COS_ARRAY, "]", depth);
    if (accept(d, "<")) return read_hex_string(d);
    if (accept(d, "(")) return read_string(d);
    if (accept(d, "/")) return read_name(d);
    if (accept(d, "null")) return make(d, COS_NULL, 0);
    if (accept(d, "false")) return make(d, COS_BOOL, 0);
    if (!accept(d, "true")) return read_number(d);
    cos_object *truth = make(d, COS_BOOL, 0);
    truth->number = 1;
    return truth;
}

static int is_name(const cos_object *object, const char *text) {
    return object->kind == COS_NAME && !strcmp((const char *)object->bytes, text);
}

const cos_object *cos_get(const cos_object *dict, const char *key) {
    if (!dict || dict->kind != COS_DICT) return NULL;
    for (const cos_object *item = dict->first; item; item = item->next->next)
        if (is_name(item, key)) return item->next;
    return NULL;
}

static long get_int(const cos_object *dict, const char *key, long otherwise) {
    const cos_object *value = cos_get(dict, key);
    return value && value->kind == COS_INT ? (long)value->number : otherwise;
}

/* TIFF's predictor stores each byte of a row as the difference from the one before. */
static int undo_predictor(cos_object *stream, const cos_object *parameters) {
    if (get_int(parameters, "Predictor", 1) != 2) return 1;
    long columns = get_int(parameters, "Columns", 1);
    if (columns < 1 || stream->size % columns) return 0;
    for (size_t row = 0; row < stream->size; row += columns)
        for (long i = 1; i < columns; i++) stream->bytes[row + i] += stream->bytes[row + i - 1];
    return 1;
}

static int apply_filter(cos_document *d, cos_object *stream, const cos_object *filter) {
    if (is_name(filter, "ASCIIHexDecode")) return decode_hex(stream);
    return !(d->options & COS_STRICT);
}

static int read_stream(cos_document *d, cos_object *stream) {
    long length = get_int(stream, "Length", -1);
    if (d->at < d->end && *d->at == '\r') d->at++;
    if (d->at == d->end || *d->at++ != '\n' || length < 0 || length > d->end - d->at) return 0;
    if (!(stream->bytes = realloc(stream->bytes, length ? length : 1))) abort();
    memcpy(stream->bytes, d->at, stream->size = length);
    d->at += length;
    if (!accept(d, "endstream")) return 0;
    if (d->options & COS_RAW_STREAMS) return 1;
    const cos_object *filter = cos_get(stream, "Filter");
    if (filter && !apply_filter(d, stream, filter)) return 0;
    return undo_predictor(stream, cos_get(stream, "DecodeParms"));
}

static struct slot *slot_of(cos_document *d, unsigned number) {
    size_t i = (number * 2654435761u >> 8) % SLOTS;
    while (d->slots[i].object && d->slots[i].number != number) i = (i + 1) % SLOTS;
    return &d->slots[i];
}

const cos_object *cos_find(cos_document *d, unsigned number) { return slot_of(d, number)->object; }

static int read_definition(cos_document *d) {
    double number, generation;
    if (!read_unsigned(d, &number) || !read_unsigned(d, &generation) || !accept(d, "obj")) return 0;
    cos_object *object = read_object(d, 0);
    if (!object || (accept(d, "stream") && !read_stream(d, object))) return 0;
    if (!accept(d, "endobj") && d->options & COS_STRICT) return 0;
    struct slot *slot = slot_of(d, number);
    if (!slot->object && ++d->count > MAX_OBJECTS) return 0;
    *slot = (struct slot){number, object};
    return 1;
}

cos_document *cos_open(const unsigned char *data, size_t size, int options, int minor) {
    cos_document *d = malloc(sizeof *d);
    struct slot *slots = calloc(SLOTS, sizeof *slots);
    if (!d || !slots) abort();
    *d = (cos_document){data, data + size, options, minor, .slots = slots};
    while (skip_space(d), d->at < d->end && !accept(d, "trailer")) {
        if (!read_definition(d)) {
            cos_close(d);
            return NULL;
        }
    }
    return d;
}

void cos_close(cos_document *d) {
    if (!d) return;
    for (cos_object *object = d->newest, *older; object; object = older) {
        older = object->older;
        free(object->bytes);
        free(object);
    }
    free(d->slots);
    free(d);
}
