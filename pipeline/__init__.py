"""The command line, the workspace, the commands, and the files that they read and write."""
