"""Doubles its input."""

print(2 * int(input()))
