"""The driver, the planner and the stages of a search."""
