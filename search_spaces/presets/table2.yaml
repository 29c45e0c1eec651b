# The paper's Table 2: mutual actions with the fixed graph, ST-GCN's mask and the IAM.
extends: table1
table: 2
budget: 15m
