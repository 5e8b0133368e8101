"""These run in a debugger's own Python, which has no fuzzgate."""
