"""What is trained: joint graphs, ST-GCN + IAM, MS²L and the training loop."""
