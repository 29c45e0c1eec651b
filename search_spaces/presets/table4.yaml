# The paper's Table 4: binary nodes and dominance, from scratch and from MS²L.
extends: table1
table: 4
budget: 30m
