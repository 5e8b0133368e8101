import sys
from contextlib import suppress

import atheris

with atheris.instrument_imports():
    import formula

CELLS = {"A1": 2.0, "A2": -0.5, "B1": "text"}


def test_one_input(data):
    with suppress(formula.FormulaError):
        formula.evaluate(data.decode(errors="replace"), CELLS)


if __name__ == "__main__":
    atheris.Setup(sys.argv, test_one_input)
    atheris.Fuzz()
