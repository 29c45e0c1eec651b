# What MS²L's mode and loss weights do. They alone vary, at random, in trials of equal steps.
network: {streams: joint+pose+bone+velocity, pooling: halves, face_forward: false}
recipe: {learning_rate: 0.04, weight_decay: 0.1, rotation: 0.3, turn: 0.3, stretch: 0.15, shortest_crop: 0.75, self_training: false}
iam: {frozen_share: 0, ramp_share: 0.1, ramp_shape: linear, rate_factor: 1}
encoders:
  sampler: random
  equal_steps: true
  screening_share: 0
  voters: 2
  first_trials: [{ms2l.mode: off}, {ms2l.mode: pretrain}, {ms2l.mode: joint}, {ms2l.mode: moving}, {ms2l.mode: off}]
nodes: {share: 0}
