"""The one exception that stands for bad input rather than a bug."""


class HapwecError(Exception):
    """One line that names the file, the cause and what to do next."""
