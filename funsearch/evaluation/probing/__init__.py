"""Searching a task's instances for one on which a policy fails. docs/probing.md has the method."""
