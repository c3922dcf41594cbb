"""SPEC as a Gymnasium id. The spec's text is written from the environment, and then loaded like any other.

`names` imports nothing heavy. The other modules import Gymnasium, so the loader imports them when needed.
"""
