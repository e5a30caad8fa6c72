"""Camera calibration as Anipose and Pose2Sim write it."""

from pathlib import Path

from pydantic import BaseModel, Field, FiniteFloat, TypeAdapter
from scipy.spatial.transform import Rotation

from pipeline.formats.toml import TOML_LIMIT, read_toml
from posecore.cameras import Camera, Triple
from posecore.errors import UserError, reading


class _CameraTable(BaseModel):
    name: str | None = None
    size: tuple[int, int]
    matrix: tuple[Triple, Triple, Triple]
    distortions: list[FiniteFloat] = Field([], max_length=8)
    rotation: Triple
    translation: Triple
    fisheye: bool = False


def read_calibration(path: Path, metres_per_unit: float = 1.0) -> dict[str, Camera]:
    """Return the cameras by name. The file does not state the unit of its translations."""
    with reading(path, "an Anipose or Pose2Sim calibration", TOML_LIMIT):
        tables = {key: table for key, table in read_toml(path).items() if isinstance(table, dict) and key != "metadata"}
        cameras = [
            _camera(key, table, metres_per_unit)
            for key, table in TypeAdapter(dict[str, _CameraTable]).validate_python(tables).items()
        ]
    if not cameras or len({camera.name for camera in cameras}) < len(cameras):
        raise UserError(f"{path} must have a table for each camera, each with a name of its own.")
    return {camera.name: camera for camera in cameras}


def _camera(key: str, table: _CameraTable, metres_per_unit: float) -> Camera:
    (fx, _, cx), (_, fy, cy), _ = table.matrix
    return Camera(
        name=table.name or key,
        width=table.size[0],
        height=table.size[1],
        rotation=Rotation.from_rotvec(table.rotation).as_matrix().tolist(),
        translation=[metres_per_unit * value for value in table.translation],
        focal_length=(fx, fy),
        center=(cx, cy),
        lens="fisheye" if table.fisheye else "opencv",
        distortion=tuple([*table.distortions, 0, 0, 0, 0][:4] if table.fisheye else table.distortions),
    )
