"""`python -m distimp`."""

from distimp.cli import main

if __name__ == "__main__":
    main()
