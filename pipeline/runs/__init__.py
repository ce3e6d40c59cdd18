"""A run on disk, and the queue and worker that execute runs."""
