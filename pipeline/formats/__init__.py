"""Other tools' files: motion, calibration and keypoints."""
