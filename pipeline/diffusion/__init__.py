"""Networks, denoisers, schedulers, guidance, the pipeline and its checkpoints."""
