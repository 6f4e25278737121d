# The image for workers on Kubernetes. From the repository root:
#   docker build -f deploy/Dockerfile -t xpflow:0.2.0 .
# For your own programs, start another Dockerfile FROM this image and install them there.
FROM debian:12-slim AS build
COPY . /source
RUN /source/dev package deb

FROM debian:12-slim
RUN --mount=from=build,source=/source/build,target=/build \
    apt-get update && apt-get install -y --no-install-recommends /build/xpflow_*.deb && rm -rf /var/lib/apt/lists/*
USER 65534:65534
ENV HOME=/tmp
ENTRYPOINT ["xpflow"]
