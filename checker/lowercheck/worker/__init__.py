"""What runs inside a worker: the only layer that imports torch."""
