"""All that writes to GitHub. It runs no target, and believes a report only as far as it has to.

The findings bot:

nightly    reads a nightly's report, and the registry, into a `state`
fixes      whether the report shows that a record is fixed
plan       a pure plan of actions; `texts` words them, and `marker` gives an issue its identity
run        carries the plan out through `seeds`, `branch` and `signing` (git) and `api` (GitHub)

`unconfirmed` keeps what is filed only if it repeats, and `culprits` adds a bisection's answer.
No step relies on an earlier run having finished: each run works out what is missing.

Beside it, each in a job with permissions of its own:

comment         the gate's comment on a pull request, in the words of `comment_text`
code_scanning   the upload of the open findings
"""
