"""Neural baselines: one learner, one file. Training needs JAX; playing a stored network needs only NumPy."""
