"""Proving a hang takes the whole `timeout`, so it is done once for each loop, beside other work.

- `patience.py`: the fuzzer stops an input early, on suspicion, and makes up the time.
- `timing.py`: the suspect gets the whole limit in the background, and the base is asked meanwhile.
- `shared.py`: the legs share what is proven of each loop, and the cores for those runs.
"""
