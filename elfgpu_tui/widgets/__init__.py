"""Widgets draw what is visible, and never parse."""
