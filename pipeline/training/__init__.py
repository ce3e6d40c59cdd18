"""The fine-tune loop, rollouts, objectives and safeguards."""
