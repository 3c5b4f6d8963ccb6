"""Fuzzes the parsers with atheris."""
