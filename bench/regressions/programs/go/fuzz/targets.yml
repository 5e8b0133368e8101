targets:
  FuzzParse:
    engine: go
