"""A small study from Python: which of two estimators, or their merge, should feed a lifter?

python examples/study.py [FOLDER]
"""

import sys
from pathlib import Path

from pipeline.api import Study

folder = Path(sys.argv[1] if len(sys.argv) > 1 else "example-workspace")
study = Study(folder, quiet=True)

study.prepare("studio", people=3, frames=12)  # For real data: study.prepare("lab", "my_lab.toml")
study.extract(["vitpose-mini", "pct-mini"])
study.merge("robust")
results = study.lift("jointformer-mini", steps=30, seeds=2)

print(results.table.to_string(index=False))
print(results.ranking[["input", "score", "behind", "low", "high", "contender"]].round(1).to_string(index=False))
print(results.answer)

study.export("robust", folder / "robust.csv", overwrite=True)

# The recommended input and lifter, on one video.
video = min((folder / "videos").glob("*.mp4"))
poses = study.predict(video, out=folder / "poses.trc", overwrite=True)
print(f"{len(poses.times)} frames of {poses.poses.shape[1]} joints")
