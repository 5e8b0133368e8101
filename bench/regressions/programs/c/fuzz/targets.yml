targets:
  document:
    engine: libfuzzer
    build: $CC $CFLAGS $LIB_FUZZING_ENGINE fuzz/document.c src/cos.c -o "$OUT/document"
