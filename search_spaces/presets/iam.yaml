# What the IAM and its warm-up do. They alone vary, at random, in trials of equal steps.
extends: ms2l
ms2l: {mode: off}
iam:
  mode: [off, mask, iam]
  frozen_share: {low: 0, high: 0.5}
  ramp_share: {low: 0, high: 0.4}
  ramp_shape: [linear, cosine, quadratic]
  rate_factor: {low: 0.1, high: 3, log: true}
encoders:
  first_trials: [{iam.mode: off}, {iam.mode: mask}, {iam.mode: iam}, {iam.mode: off}]
