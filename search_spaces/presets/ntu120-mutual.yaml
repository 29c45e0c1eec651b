# The 26 two-person actions of NTU RGB+D 120, as in the paper's Tables 1 and 2.
extends: ntu60
budget: 6h
protocol: [mutual26-xsub, mutual26-xset]
