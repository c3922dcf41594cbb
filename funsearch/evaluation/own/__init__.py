"""The user's own baselines: trusted code that plays in this process, through the usual rollout."""
