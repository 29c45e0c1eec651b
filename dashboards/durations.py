"""Lengths of time as text."""


def duration(seconds: float) -> str:
    """Such as `1h30m`, which a budget may be written as."""
    minutes, rest = divmod(max(round(seconds), 0), 60)
    parts = zip((*divmod(minutes, 60), rest), "hms", strict=True)
    return "".join(f"{number}{unit}" for number, unit in parts if number) or "0s"
