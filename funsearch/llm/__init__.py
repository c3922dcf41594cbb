"""Reaching a language model: the endpoint, its client, its faults, and local servers."""
