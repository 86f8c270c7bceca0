"""Distances, neighbour graphs and similarities."""
