targets:
  evaluate:
    engine: atheris
    harness: fuzz/evaluate.py
