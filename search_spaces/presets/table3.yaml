# The paper's Table 3: specialists for the upper and lower body, and for periodicity.
extends: table1
table: 3
budget: 10m
