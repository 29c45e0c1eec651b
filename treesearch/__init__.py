"""What is run: commands, data, search stages, fusion, tracking and the registry."""
