# From the repository's root: docker build -f deploy/Dockerfile -t cuspid .
FROM nvcr.io/nvidia/tritonserver:26.12-py3

RUN apt-get update \
    && apt-get install -y --no-install-recommends curl python3-venv \
    && rm -rf /var/lib/apt/lists/*

# Triton loads only engines that its own TensorRT version built, so the builder is pinned to that.
RUN --mount=target=/source \
    python3 -m venv /opt/cuspid \
    && /opt/cuspid/bin/pip install --no-cache-dir --constraint /source/constraints.txt \
        '/source[tensorrt]' "tensorrt==${TRT_VERSION%%+*}" \
    && install -d -o 1000 -g 1000 /cache

ENV PATH=/opt/cuspid/bin:$PATH XDG_CACHE_HOME=/cache HOME=/tmp
# NVIDIA's triton-server user.
USER 1000:1000
WORKDIR /tmp
EXPOSE 8001 8002
HEALTHCHECK --start-period=30m --interval=10s \
    CMD ["curl", "--fail", "--silent", "--noproxy", "*", "http://127.0.0.1:8002/ready"]
ENTRYPOINT ["cuspid"]
CMD ["serve", "--host=0.0.0.0", "--tls=/tls", "--metrics-port=8002"]
