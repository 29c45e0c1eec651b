from importlib.util import find_spec

# Saved models need it. The tests of training do not.
collect_ignore = [] if find_spec("safetensors") else ["test_predicting_on_a_gpu.py"]
