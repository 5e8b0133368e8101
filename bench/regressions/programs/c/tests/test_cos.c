#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "../src/cos.h"

static cos_document *document;

static const cos_object *first_of(const char *text, size_t size) {
    cos_close(document);
    document = cos_open((const unsigned char *)text, size, COS_STRICT, 7);
    return document ? cos_find(document, 1) : NULL;
}

static const cos_object *parse(const char *text) { return first_of(text, strlen(text)); }

static const cos_object *load(const char *path) {
    static char text[4096];
    FILE *file = fopen(path, "rb");
    assert(file);
    size_t size = fread(text, 1, sizeof text, file);
    fclose(file);
    return first_of(text, size);
}

static int holds(const cos_object *object, const char *bytes) {
    return object && object->size == strlen(bytes) && !memcmp(object->bytes, bytes, object->size);
}

static void test_values(void) {
    assert(parse("1 0 obj -2.5 endobj")->number == -2.5);
    assert(parse("1 0 obj 12 0 R endobj")->kind == COS_REF);
    assert(parse("1 0 obj [true [null] 3] endobj")->first->next->kind == COS_ARRAY);
    assert(holds(parse("1 0 obj /Lime#20Green endobj"), "Lime Green"));
    assert(holds(parse("1 0 obj (a (b) \\051\\n) endobj"), "a (b) )\n"));
    assert(holds(parse("1 0 obj <48 69 7> endobj"), "Hip"));
    assert(parse("1 0 obj 1 endobj 1 1 obj 2 endobj")->number == 2);
}

static void test_streams(void) {
    assert(holds(parse("1 0 obj <</Length 2>> stream\r\nhi\nendstream endobj"), "hi"));
    assert(holds(parse("1 0 obj <</Length 5 /Filter /ASCIIHexDecode>> stream\n"
                       "6869>\nendstream endobj"), "hi"));
    assert(holds(parse("1 0 obj <</Length 4 /DecodeParms <</Predictor 2 /Columns 2>> >> stream\n"
                       "a\001x\002\nendstream endobj"), "abxz"));
}

static void test_errors(void) {
    assert(!parse("1 0 obj <</Type>> endobj"));
    assert(!parse("1 0 obj (open endobj"));
    assert(!parse("1 0 obj <4g> endobj"));
    assert(!parse("1 0 obj <</Length 99>> stream\nhi\nendstream endobj"));
}

static void test_files(void) {
    assert(holds(cos_get(load("tests/data/hello.pdf"), "Type"), "Catalog"));
    assert(holds(cos_get(load("tests/data/info.pdf"), "Title"), "Minutes (draft)"));
}

int main(void) {
    test_values();
    test_streams();
    test_errors();
    test_files();
    cos_close(document);
    return 0;
}
