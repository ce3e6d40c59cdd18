"""Pretraining on MNIST, and fine-tuning on a reward."""
