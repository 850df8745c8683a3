"""Only the packages: pyproject.toml cannot both search `checker` and add one from elsewhere."""

from setuptools import find_packages, setup

setup(packages=[*find_packages("checker"), "lowercheck.templates"])
