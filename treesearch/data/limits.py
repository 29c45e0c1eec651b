"""The largest inputs that are accepted. Needs only the standard library."""

from search_spaces.user_input import check_count

CLIPS = 1_000_000
CLASSES = 2_000
FRAMES = 1_000_000
BODIES = 64
JOINTS = 600
VALUES = 250_000_000
"""Frames x bodies x joints x axes in one recording: 1 GB as float32."""
TEXT_BYTES = 1_000_000_000
WORKBOOK_BYTES = 200_000_000
LAYOUT_BYTES = 1_000_000
PICKLE_BYTES = 64_000_000_000


def check_recording(frames: int, bodies: int, values_per_body: int) -> None:
    """Refuse a recording from its shape, before it takes any memory."""
    check_count(frames, FRAMES, "frames", "Cut the recording into shorter files.")
    check_count(bodies, BODIES, "bodies", "The axes must be (frames, people, joints, axes).")
    check_count(frames * bodies * values_per_body, VALUES, "values", "Cut the recording shorter.")
