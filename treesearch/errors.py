"""The exceptions that cross modules."""


class UserError(ValueError):
    """Bad input. The message names the file or field and the fix; the CLI exits with 2."""


class TrainingFailedError(RuntimeError):
    """This one training diverged or ran out of memory. Others may still work."""


class WorkersLostError(RuntimeError):
    """The workers have been stopped, or cannot work."""
