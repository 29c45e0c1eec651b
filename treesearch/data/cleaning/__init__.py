"""From raw bodies to clips of one or two people. Registered models carry this code."""
