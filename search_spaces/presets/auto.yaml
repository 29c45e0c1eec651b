# Suits any labelled dataset, and sizes itself to the hardware and the budget.
# Every spec is laid over this one, or over the preset that its `extends` key names. Where a key
# is searchable, one value fixes it, a list gives choices, and {low, high, log} gives a range.

task: actions       # or dominance, or study (see the presets dominance and ados)
table: null         # 1 to 5: run that table of the paper (see the presets table1 to table5)
budget: 10m
metric: log_loss    # what is optimised, on validation clips; or accuracy, balanced_accuracy, macro_f1
protocol: null      # null: the dataset's standard one; a list: the first that it offers
classes: null       # a list of the classes to search; null: all
attributes: null    # a table of class attributes; null: a shipped one, if the classes match
seed: 0
final_fit: false    # true: after the test, train the model on the test clips too, as folds always do
frozen: null        # a winner to train again, without searching; `treesearch repeat` writes it

network:
  backbone: stgcn   # or ctrgcn, or your own torch module as package.module:Class
  checkpoint: null  # a file of weights that your own module starts from
  start: null       # a finished search, on other clips, whose first encoder is fine-tuned
  size: auto        # the largest of `sizes`, in this order, that the budget can train well
  sizes:
    tiny: {widths: [32, 48, 64], strides: [1, 2, 1], frames: 24, frames_per_token: 3, kernel: 5, depthwise: true}
    small: {widths: [48, 64, 96], strides: [1, 2, 1], frames: 24, frames_per_token: 2, kernel: 5, depthwise: true}
    medium: {widths: [64, 64, 96, 96, 128], strides: [1, 2, 1, 2, 1], frames: 32, frames_per_token: 2, kernel: 5, depthwise: true, batch_size: 32}
    large: {widths: [64, 64, 64, 128, 128, 256, 256], strides: [1, 1, 1, 2, 1, 2, 1], frames: 64, frames_per_token: 2, kernel: 5, batch_size: 64}
    paper: {widths: [64, 64, 64, 64, 128, 128, 128, 256, 256, 256], strides: [1, 1, 1, 1, 2, 1, 1, 2, 1, 1], frames: 64, kernel: 9, batch_size: 64}
  streams:          # searchable
    - joint+pose+bone+velocity
    - pose+direction+velocity+bone_velocity
    - joint+direction+velocity
  pooling: [joints, time, halves]   # searchable; `mean` is ST-GCN's own
  face_forward: [false, true]   # searchable: turn 3D clips to a common heading

recipe:             # all but the last three are searchable
  learning_rate: {low: 0.02, high: 0.07, log: true}
  weight_decay: {low: 0.02, high: 0.4, log: true}
  rotation: {low: 0.1, high: 0.5}       # radians, about the level axes
  turn: {low: 0.2, high: 1.2}           # radians, about the vertical
  stretch: {low: 0.05, high: 0.3}
  shortest_crop: {low: 0.6, high: 0.9}  # share of the clip
  self_training: [true, false]  # also learn the ridge model's guesses for unlabelled clips, if any
  mirror: null      # learn mirror images too; null: if that helps the ridge model on left-out subjects
  swap_people: true   # false if a label depends on who is listed first
  max_epochs: 120

iam:                # all searchable
  mode: iam         # iam, mirror, mask (ST-GCN's learned mask) or off
  frozen_share: {low: 0, high: 0.3}     # of training, with the learned edges held at zero
  ramp_share: {low: 0, high: 0.2}       # of training, over which their learning rate rises
  ramp_shape: [linear, cosine, quadratic]
  rate_factor: {low: 0.1, high: 3, log: true}

ms2l:               # all searchable
  mode: [off, pretrain, joint, moving]
  motion_weight: {low: 0.03, high: 3, log: true}
  jigsaw_weight: {low: 0.03, high: 3, log: true}
  contrastive_weight: {low: 0.03, high: 3, log: true}
  temperature: {low: 0.1, high: 1, log: true}
  mask_ratio: {low: 0.15, high: 0.5}

encoders:
  trials: null      # at most this many; null: as many as the budget buys
  voters: 6         # at most this many encoders vote in the tree
  ridge: true       # a ridge model on fixed descriptors votes too
  screening_share: 0.05   # of the time, for short trials of MS²L and the warm-up; none if `trials` is set
  sampler: tpe      # or random
  equal_steps: false    # true: trials get equal steps, not equal time, and the result gives each setting's effect
  first_trials:     # settings that vote well together on public data; Optuna draws the rest
    - network: {streams: joint+direction+velocity, pooling: halves, face_forward: true}
      recipe: {learning_rate: 0.048, weight_decay: 0.049, rotation: 0.43, turn: 0.6, stretch: 0.27, shortest_crop: 0.77}
      iam: {mode: iam, frozen_share: 0.26, ramp_share: 0.14, ramp_shape: quadratic, rate_factor: 0.89}
      ms2l: {mode: off}
      nodes: {shared_blocks: 0.5, learning_rate: 0.01}
    - network: {streams: pose+direction+velocity+bone_velocity, pooling: halves, face_forward: false}
      recipe: {learning_rate: 0.069, weight_decay: 0.027, rotation: 0.18, turn: 0.36, stretch: 0.21, shortest_crop: 0.68}
      iam: {mode: iam, frozen_share: 0.14, ramp_share: 0.049, ramp_shape: quadratic, rate_factor: 0.16}
      ms2l: {mode: off}
    - network: {streams: joint+direction+velocity, pooling: halves, face_forward: true}
      recipe: {learning_rate: 0.04, weight_decay: 0.021, rotation: 0.35, turn: 0.6, stretch: 0.2, shortest_crop: 0.79}
      iam: {mode: iam, frozen_share: 0.28, ramp_share: 0.14, ramp_shape: quadratic, rate_factor: 0.12}
      ms2l: {mode: off}
    - network: {streams: joint+pose+bone+velocity, pooling: halves, face_forward: true}
      recipe: {learning_rate: 0.024, weight_decay: 0.17, rotation: 0.22, turn: 0.38, stretch: 0.2, shortest_crop: 0.61}
      iam: {mode: iam, frozen_share: 0.25, ramp_share: 0, ramp_shape: quadratic, rate_factor: 2.6}
      ms2l: {mode: off}
    - network: {streams: pose+direction+velocity+bone_velocity, pooling: time, face_forward: false}
      recipe: {learning_rate: 0.024, weight_decay: 0.049, rotation: 0.33, turn: 0.79, stretch: 0.19, shortest_crop: 0.8}
      iam: {mode: iam, frozen_share: 0.2, ramp_share: 0.086, ramp_shape: linear, rate_factor: 2.1}
      ms2l: {mode: off}
    - network: {streams: joint+pose+bone+velocity, pooling: time, face_forward: true}
      recipe: {learning_rate: 0.04, weight_decay: 0.36, rotation: 0.2, turn: 0.3, stretch: 0.15, shortest_crop: 0.8}
      iam: {mode: iam, frozen_share: 0.24, ramp_share: 0.11, ramp_shape: cosine, rate_factor: 0.13}
      ms2l: {mode: off}

structures:
  top: null         # fixes the top of the tree: `paper`, or nested lists of class names
  split_by: []      # or fixes it by these attributes, in order
  multiclass_leaves: false  # true: the groups under a fixed top stay whole, as specialists
  trials: 200
  edits_per_trial: 50
  finalists: 3
  vagueness_weight: 1   # validation log-loss that graded answers as vague as plain refusal cost
  depth_weight: 0.05    # validation log-loss that a tree twice as deep must win back
  named_weight: 0.1     # validation log-loss that naming every split is worth
  cohesion_weight: 2    # how much it matters that the classes under a node are alike

nodes:
  kind: class_aware # or the paper's: binary (from an encoder), scratch or ms2l
  share: null       # of the time; null: from 3% to 48%, growing with the budget and the workers
  trials: null      # at most this many in all; null: as many as the budget buys, up to 30 a node
  max_networks: null    # nodes of a tree that may get a network of their own; null: as the time allows
  shared_blocks: {low: 0, high: 0.8}    # searchable: share of the encoder's blocks left as it is
  learning_rate: {low: 0.003, high: 0.04, log: true}    # searchable

fusion:
  methods: [vote]   # and soft, hard, svm, forest, attention; a later one must clearly beat the first
  cost_weight: 0    # validation log-loss that one flat model's prediction time must win back

study:              # for the task study
  positive: null    # the label that sensitivity counts; null: told by its name
  outcome: null     # a column of numbers, such as a severity score, to estimate instead of the label
  window_seconds: 4
  windows_per_participant: 100    # at most, spread evenly
  scenes: null      # the values of the scene column to use; null: all, for Optuna to choose from
  nodes: null       # yes-or-no columns to learn; null: those that vary within participants
  carried: []       # nodes of other searches, as SEARCH/SIDE, such as ntu/symmetric
  networks: true    # a node of ST-GCNs; false: only the linear nodes, which take seconds
  kinematics: true  # a node of posture and speed statistics
  covariates: null  # columns for the confound baseline; null: age, sex, site, height, weight
  fusions: [logistic, svm, forest, attention]
  trials: 40        # of nodes, scenes and fusion, in each fold
  sensitivity: null # choose the threshold on inner folds to reach this, such as 0.9; null: even odds
  prevalence: null  # of the positive label, for the predictive values; null: 1%, 10% and 50%
  permutations: 0   # repeat the whole study so often on shuffled labels
  repeat: 0         # each other number deals the participants into other folds

resources:          # of each worker
  workers: null     # null: as many as fit
  cpus: 1
  gpus: null        # a fraction packs several on one GPU; null: 1, or 0.25 on small data
