"""Apart from `findings`, which `cmd` has no time to load before it starts a launcher."""


class CannotCheck(Exception):
    """The check could not be made at all. The message names the file or option, and the cause."""
