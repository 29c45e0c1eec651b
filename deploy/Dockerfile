# One image for Ray's head and workers and for the MLflow server. From the repository's root:
#   docker build --file deploy/Dockerfile --tag treesearch .
# PyPI's PyTorch brings its CUDA libraries, so a GPU needs only the host's driver.
FROM python:3.14-slim

# KubeRay's health probes call wget, and torch.compile needs a C compiler for Triton.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends wget gcc libc6-dev \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /opt/treesearch
COPY . .
RUN pip install --no-cache-dir --constraint constraints.txt '.[cluster]' \
    && useradd --create-home --uid 1000 ray \
    && echo '{}' > /home/ray/ray_bootstrap_config.yaml

# A Ray head asks the clouds' metadata addresses where it runs unless it finds that file, and
# reports that its statistics are off unless the report has no address.
ENV HOME=/home/ray \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=none \
    MLFLOW_DISABLE_TELEMETRY=true \
    MLFLOW_MODEL_CATALOG_URI=""
USER 1000
WORKDIR /home/ray
CMD ["treesearch", "--help"]
