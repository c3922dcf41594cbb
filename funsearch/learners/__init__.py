"""The contract that every trained method meets, and the methods that are known by name."""
