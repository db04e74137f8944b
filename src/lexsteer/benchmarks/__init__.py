"""Worlds, embedded policies, and the runner and report that compare methods on them."""
