"""The exceptions that leakwise raises."""


class LeakwiseError(Exception):
    """A caller's mistake. The message names the value, the cause and the fix."""


class UnreadableError(LeakwiseError):
    """A file that holds no usable recording, or one past the limits of size."""
