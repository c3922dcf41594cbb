"""Strategies choose the parents of each new program. They are pure, and evaluate nothing."""
