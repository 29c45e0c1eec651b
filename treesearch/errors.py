"""The exceptions that cross modules."""

from search_spaces.user_input import UserError

__all__ = ["TrainingFailedError", "UserError", "WorkersLostError"]


class TrainingFailedError(RuntimeError):
    """This one training diverged or ran out of memory. Others may still work."""


class WorkersLostError(RuntimeError):
    """The workers have been stopped, or cannot work."""
