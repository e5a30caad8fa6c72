"""Between the workspace and the lifters: planning trainings, running them, and scoring the result."""
