"""Checks that concurrent clients see each key as if their calls had run one at a time."""
