"""What is trained, and how: the backbones, their objectives and the training loop."""
