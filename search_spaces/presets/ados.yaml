# A study of one label or score for each participant, such as ASD against typical development.
# For research only: it is no diagnosis. Its keys are under `study` in auto.yaml.
task: study
budget: 20m
protocol: null      # five folds, less any test rows; or leave-out:site, to leave one site out
network:
  size: tiny
  face_forward: true
recipe: {max_epochs: 40}
iam: {mode: mirror}
ms2l: {mode: [off, pretrain]}
encoders: {voters: 4}
