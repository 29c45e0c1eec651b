# The paper's tree (section 4.1): attribute splits, multi-class leaves and hard routing.
encoders: {ridge: false}
structures: {top: paper, multiclass_leaves: true}
nodes: {kind: binary, share: 0.08, max_networks: 32, shared_blocks: 0}
fusion: {methods: [hard]}
