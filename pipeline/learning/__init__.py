"""What pretraining and fine-tuning share: optimisers, weight averages, several processes and trackers."""
