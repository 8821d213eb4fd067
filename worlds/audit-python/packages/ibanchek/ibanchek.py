"""Checks international bank account numbers."""
