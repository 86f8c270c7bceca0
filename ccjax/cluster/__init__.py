"""Clusterers: features and constraints in, labels out."""
