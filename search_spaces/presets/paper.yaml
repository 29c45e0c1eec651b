# The paper's tree (section 4.1): attribute splits, multi-class leaves and hard routing.
structures: {top: paper, multiclass_leaves: true}
nodes: {kind: binary, max_networks: 32, shared_blocks: 0}
fusion: {methods: [hard]}
