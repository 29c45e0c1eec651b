"""Reading, storing and splitting skeleton clips."""
