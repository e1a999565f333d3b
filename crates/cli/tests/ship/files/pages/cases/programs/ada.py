"""Solves the one case."""

print("Hello")
