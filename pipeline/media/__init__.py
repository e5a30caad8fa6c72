"""Video, images and overlays."""
