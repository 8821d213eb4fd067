"""Helpers for cutting a release of this project."""
