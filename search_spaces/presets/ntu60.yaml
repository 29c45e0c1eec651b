# NTU RGB+D on GPUs: the ten-block network, with the input and augmentation of the strong
# published recipes (64 frames, crops of 50-100%, 0.3 rad, 10% scale, joint and bone streams).
# No result on NTU has been reproduced with it.
budget: 12h
protocol: [ntu60-xsub, xsub, xview]
network:
  size: paper
  streams: [joint+bone+velocity+bone_velocity, joint+velocity, bone+bone_velocity]
  pooling: [mean, joints]
recipe:
  learning_rate: {low: 0.005, high: 0.04, log: true}
  weight_decay: {low: 0.01, high: 0.1, log: true}
  turn: {low: 0.2, high: 0.6}
  shortest_crop: {low: 0.5, high: 0.9}
  max_epochs: 80
encoders:
  voters: 4
  first_trials:
    - network: {streams: joint+bone+velocity+bone_velocity, pooling: mean, face_forward: true}
      recipe: {learning_rate: 0.015, weight_decay: 0.03, rotation: 0.3, turn: 0.3, stretch: 0.1, shortest_crop: 0.5}
      iam: {frozen_share: 0.06, ramp_share: 0, rate_factor: 1}
      ms2l: {mode: off}
      nodes: {shared_blocks: 0.7, learning_rate: 0.004}
    - network: {streams: bone+bone_velocity, pooling: mean, face_forward: true}
      recipe: {learning_rate: 0.015, weight_decay: 0.03, rotation: 0.3, turn: 0.3, stretch: 0.1, shortest_crop: 0.5}
      ms2l: {mode: off}
    - network: {streams: joint+velocity, pooling: mean, face_forward: false}
      recipe: {learning_rate: 0.015, weight_decay: 0.03, rotation: 0.3, turn: 0.3, stretch: 0.1, shortest_crop: 0.5}
      ms2l: {mode: off}
structures: {trials: 2000}
