"""Fuzzers for every parser of input that cuckood and its tools do not control."""
