"""The U-Net, the schedulers, guidance and the diffusers pipeline."""
