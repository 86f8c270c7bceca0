"""Selectors. Each yields pairs, best first; the loop asks the first that is worth asking."""
