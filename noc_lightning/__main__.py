"""`python -m noc_lightning`, another name for the `lightning` command."""

from noc_lightning.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main())
