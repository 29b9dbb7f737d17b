"""`python -m maskrecords`."""

from maskrecords.cli import main

main()
