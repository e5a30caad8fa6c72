"""Setting another tool's keypoints against a data set: which file is which sequence, and who is the subject."""

from pipeline.importing.fitting import SWAPS
from pipeline.importing.reading import Imported, read_keypoints

__all__ = ["SWAPS", "Imported", "read_keypoints"]
