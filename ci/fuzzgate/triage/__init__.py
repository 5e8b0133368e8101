"""The one path of every failing input: replay, diagnose, group, judge, minimize.

Start at `pipeline.py`.
"""
