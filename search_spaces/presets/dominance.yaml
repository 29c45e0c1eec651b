# Which of two people acts on the other. The manifest's main_person column names the one who acts.
task: dominance
budget: 5m
