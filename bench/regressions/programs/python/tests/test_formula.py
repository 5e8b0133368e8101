import csv
import unittest
from pathlib import Path

from formula import FormulaError, evaluate

CELLS = {"A1": 2.0, "A2": 4.0, "B1": "total"}


class FormulaTest(unittest.TestCase):
    def test_operators(self):
        self.assertEqual(evaluate("=1+2*3^2", CELLS), 19)
        self.assertEqual(evaluate("=-(A1-$A$2)*50%", CELLS), 1)
        self.assertEqual(evaluate('=B1&": ""x"""', CELLS), 'total: "x"')
        self.assertIs(evaluate("=A1<>2.0", CELLS), False)

    def test_functions(self):
        self.assertEqual(evaluate("=SUM(A1:B2,10)", CELLS), 16)
        self.assertEqual(evaluate("=average(A1:A2)", CELLS), 3)
        self.assertEqual(evaluate('=IF(A1>=2,LEFT(B1,3),"no")', CELLS), "tot")
        self.assertEqual(evaluate("=ROUND(2/3,2)", CELLS), 0.67)

    def test_errors(self):
        for text in ("=1/0", "=1.2.3", "=(1", '="open', "=B1+1", "=LEN()", "=9^999", "=total"):
            with self.subTest(text), self.assertRaises(FormulaError):
                evaluate(text, CELLS)

    def test_sheets(self):
        for sheet in Path(__file__).with_name("data").glob("*.tsv"):
            cells = {}
            for name, text, shown in csv.reader(sheet.read_text().splitlines(), delimiter="\t"):
                cells[name] = evaluate(text, cells)
                self.assertEqual(evaluate(f'={name}&""', cells), shown)
