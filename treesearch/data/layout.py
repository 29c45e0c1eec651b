"""What the joints of a skeleton are and how they connect. Needs only the standard library."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, slots=True, kw_only=True)
class Layout:
    """A skeleton. Bones, mirror pairs and the centre are indices into `joints`."""

    name: str
    joints: tuple[str, ...]
    bones: tuple[tuple[int, int], ...]
    mirror: tuple[tuple[int, int], ...]
    """(left, right) pairs."""
    center: int
    up: str = "y"
    """The axis that points up: `y`, `-y`, `z` or `-z`."""
    axes: tuple[str, ...] = ("x", "y", "z")
    """Coordinates first, then `confidence` if there is one."""
    aspect: float | None = field(default=None, compare=False)
    """The usual width / height of the videos, for poses that come as fractions of them.

    With None, such poses are left as they are.
    """

    @property
    def dimensions(self) -> int:
        return 3 if "z" in self.axes else 2

    def __str__(self) -> str:
        return f"{self.name} ({len(self.joints)} joints; {', '.join(self.axes)})"

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Layout":
        """The inverse of `dataclasses.asdict`, after a trip through JSON."""
        return cls(
            name=fields["name"],
            joints=tuple(fields["joints"]),
            bones=tuple((a, b) for a, b in fields["bones"]),
            mirror=tuple((a, b) for a, b in fields["mirror"]),
            center=fields["center"],
            up=fields["up"],
            axes=tuple(fields["axes"]),
            aspect=fields.get("aspect"),
        )
