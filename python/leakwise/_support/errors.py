"""The exceptions that leakwise raises."""


class LeakwiseError(Exception):
    """A caller's mistake. The message names the value, the cause and the fix.

    Examples
    --------
    >>> import leakwise as lw
    >>> try:
    ...     lw.sliding_rms([0.0, 1.0], window=0)
    ... except lw.LeakwiseError as error:
    ...     print(error)
    window=0 is out of range. Use at least 1.
    """


class UnreadableError(LeakwiseError):
    """A file that holds no usable recording, or one past the limits of size.

    `read` raises it. Scoring does not: it gives such a file the status `unreadable`.

    Examples
    --------
    >>> import leakwise as lw
    >>> try:
    ...     lw.read(b"not a recording")
    ... except lw.UnreadableError:
    ...     print("skipped")
    skipped
    """
