# The paper's Table 1: specialists for symmetric and asymmetric interactions, by IAM.
# The root node and the specialists are trained from scratch, as long as the flat baseline.
table: 1
ms2l: {mode: off}
encoders: {trials: 2, voters: 1, ridge: false}
structures: {multiclass_leaves: true}
nodes: {kind: scratch, share: 0.36, max_networks: 3, trials: 3}
fusion: {methods: [hard]}
