"""MMPose's top-down models and MMDetection's detectors, which `make openmmlab` installs."""
