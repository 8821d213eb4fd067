"""Sizes of files, in words."""
