"""`python -m maskrecords`, and the command of the light install, which may lack even click."""

import sys

from maskrecords.extras import MissingExtraError, import_own


def main() -> None:
    try:
        cli = import_own("maskrecords.cli", "The maskrecords command")
    except MissingExtraError as error:
        sys.exit(f"Error: {error}")
    cli.main()


if __name__ == "__main__":
    main()
