targets:
  decode:
    engine: cargo-fuzz
