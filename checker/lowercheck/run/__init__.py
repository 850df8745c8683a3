"""Scheduling and worker processes."""
