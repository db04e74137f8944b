"""`python -m lexsteer` is the `lexsteer` command."""

from lexsteer.cli import main

if __name__ == "__main__":
    main()
