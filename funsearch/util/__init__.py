"""Small helpers that know nothing of searches: files, text and waiting."""
