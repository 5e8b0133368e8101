"""Strikes runs of fuzzgate with kills, full disks and API errors, and checks what they leave.

A *series* is a few faults in a row, on one command in one project, and then an undisturbed run that
must work. So each run also starts from whatever the fault before it has left.

To repeat the series of some seeds: `cd tests; python -m support.faults SEED...`.
"""
