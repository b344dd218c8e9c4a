"""`python -m alfa_sdk` is `alfa`."""

from alfa_sdk.cli import main

if __name__ == "__main__":
    main()
