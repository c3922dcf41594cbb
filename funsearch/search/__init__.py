"""The search: strategies that choose parents, and the one loop that samples, evaluates and stores."""
