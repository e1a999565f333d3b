#!/bin/sh
# The files of a crate do not import each other in a circle.
exec python3 "$(dirname "$0")/circles.py"
