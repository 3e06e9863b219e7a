# Fovea for NVIDIA GPUs. It holds its own CUDA libraries, so the host needs only the driver and the container toolkit.
#
#   docker build -t fovea .                       add --build-arg CUDA=12 for a driver older than 580
#   docker run --rm --gpus all fovea doctor

FROM golang:1.26-bookworm AS build
RUN apt-get update && apt-get install --yes --no-install-recommends python3-pip
ARG CUDA=13
WORKDIR /src
COPY . .
# The caches keep libtorch and the compiled gotch from one build to the next.
RUN --mount=type=cache,target=/root/.cache --mount=type=cache,target=/go/pkg/mod \
    make install CUDA="$CUDA" DESTDIR=/staged PREFIX=/usr/local

FROM debian:bookworm-slim
# Without ibverbs, NCCL would pass over InfiniBand and use sockets.
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates ibverbs-providers \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --create-home fovea \
    && install -d -m 1777 /cache /work
COPY --from=build /staged/ /
# Models and image features go to /cache, which any user that --user names can write.
ENV XDG_CACHE_HOME=/cache NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 1000:1000
WORKDIR /work
ENTRYPOINT ["fovea"]
CMD ["--help"]
