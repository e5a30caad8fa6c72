"""One module for each command. Each checks all that it can before it writes anything."""
