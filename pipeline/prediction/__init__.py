"""3D poses for video that has no ground truth."""
