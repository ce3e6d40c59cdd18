"""What can be set, by part. Torch is not imported here, so that `legible --help` does not wait for it."""
