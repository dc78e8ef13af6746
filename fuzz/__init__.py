"""Fuzzes everything that the linker parses."""
