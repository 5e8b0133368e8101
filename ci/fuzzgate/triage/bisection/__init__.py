"""Finds the commit that added a bug: `search` says which to try, and `trial` tries it."""
