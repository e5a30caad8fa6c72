"""Independent jobs, and the three places where they run: this process, a worker for each GPU, or Slurm."""
