"""Ray, the workers on it and the store that they share."""
