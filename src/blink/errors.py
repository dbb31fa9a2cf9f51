"""The error that blink shows without a traceback."""


class BlinkError(Exception):
    """A problem the user can mend. The message names the cause and the remedy."""


class ResponsesRefused(BlinkError):
    """The stored log-probabilities are not those of these weights on these pictures."""
