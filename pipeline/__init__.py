"""The command line, the workspace, the stages, and the files that they read and write."""
