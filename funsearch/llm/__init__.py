"""Reaching a language model: at an endpoint, through a command, or on a server that we start."""
