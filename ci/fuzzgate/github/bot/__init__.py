"""The findings bot. It runs no target, and believes a report only as far as it has to.

state      what a run knows: the report, the registry and the issues
fixes      whether the report shows that a record is fixed
plan       a pure plan of actions; `texts` words them, and `marker` gives an issue its identity
run        carries the plan out through `seeds` and `branch` (git) and `api` (GitHub)

No step relies on an earlier run having finished: each run works out what is missing.
"""
