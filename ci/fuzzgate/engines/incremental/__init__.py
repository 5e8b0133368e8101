"""Runs a build in a copy of the checkout that is its own, and only when something has changed."""
