"""Spec files: their decorators, their text, and loading them."""
