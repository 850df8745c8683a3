"""`python -m lowercheck`."""

from lowercheck.cli.main import main

main()
