from support.harnesses import python_target
from support.kit import CHECKSUM, Kit

BUGS = """
import os
from functools import reduce
from pathlib import Path

BUGS = Path(os.environ["SRC"], "bugs").read_text()

def first_bug():
    return {}["key"]

def second_bug():
    return [][0]

def endless():
    while True:
        pass

def hoard():
    return [b"x" * (64 << 20) for _ in range(16)]
"""
BODY = """
if "X" in BUGS:
    os._exit(0)
if len(data) > 20 and reduce(lambda n, byte: (31 * n + byte) % 2**31, data, 0) == CHECKSUM:
    if "S" in BUGS:
        first_bug()
for byte in data:
    if byte == 67 and "C" in BUGS:
        first_bug()
    if byte == 68 and "D" in BUGS:
        second_bug()
    if byte == 72 and "H" in BUGS:
        endless()
    if byte == 77 and "M" in BUGS:
        hoard()
""".replace("CHECKSUM", str(CHECKSUM))

KIT = Kit(lambda project: python_target(project, BODY, before=BUGS), "t_lib.py")
