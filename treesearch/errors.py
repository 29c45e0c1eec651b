"""The one exception that stands for a user's mistake."""


class UserError(ValueError):
    """Bad input. The message names the file or field and the fix; the CLI exits with 2."""
