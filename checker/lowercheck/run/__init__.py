"""Scheduling, worker processes and the cache."""
