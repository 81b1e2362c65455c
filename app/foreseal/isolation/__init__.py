"""Runs work in child processes, so that work which exhausts its memory or time, or crashes, takes only itself down.

`runner` starts a child and calls functions in it, and `child` is the program at the other end. There are two ways to
use them: `confinement` gives one user's file a child of its own, and `pool` keeps children warm for repeated work.

This is not a sandbox against code. No code of a user's is ever run.
"""
