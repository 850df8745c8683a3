"""This folder goes on the PYTHONPATH of a command's child processes."""
