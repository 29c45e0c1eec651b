# The paper's Table 5: each fold of the study, without and with the IAM, by its networks alone.
extends: ados
table: 5
ms2l: {mode: off}
encoders: {ridge: false}
study: {kinematics: false, nodes: []}
