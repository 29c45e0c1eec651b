# NTU RGB+D 120, on the dataset's standard protocol.
extends: ntu60
budget: 24h
protocol: null
