"""From a policy's name to its result: testing, watching and exporting."""
