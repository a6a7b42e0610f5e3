"""`python -m ctcore`"""

from ctcore.cli import main

main(prog_name="ctcore")
