"""Comparing methods on labelled data, with the true classes answering in place of a person."""
