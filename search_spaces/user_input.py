"""The error for a user's mistake, and the checks on what users give."""

from pathlib import Path


class UserError(ValueError):
    """Bad input. The message names the file or field and the fix; the CLI exits with 2."""


def read_text(path: Path, most_bytes: int) -> str:
    try:
        check_file(path, most_bytes)
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}.") from error


def check_file(path: Path, limit: int) -> None:
    check_count(path.stat().st_size, limit, f"bytes in {path}", "Split it into smaller files.")


def check_count(count: int, limit: int, what: str, fix: str) -> None:
    if count > limit:
        raise UserError(f"{count:,} {what} is over the limit of {limit:,}. {fix}")
