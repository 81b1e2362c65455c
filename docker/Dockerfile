# Build from the repository's root: docker build -f docker/Dockerfile -t foreseal .
FROM python:3.11-slim-bookworm AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY app app
COPY migrations migrations
RUN python -m venv /opt/foreseal \
    && /opt/foreseal/bin/pip install --no-cache-dir -c constraints.txt ".[onnx,pdf]"

FROM python:3.11-slim-bookworm
# Without these fonts, a PDF shows boxes for names in most of the world's scripts.
RUN apt-get update \
    && apt-get install -y --no-install-recommends fonts-noto-core fonts-noto-cjk \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --no-create-home foreseal \
    && install -d -o foreseal -g foreseal -m 700 /data /keys \
    && ln -s /data /foreseal-data
COPY --from=build /opt/foreseal /opt/foreseal
ENV PATH=/opt/foreseal/bin:$PATH
# The default data folder leads to /data. FORESEAL_DATA_DIR stays unset, so that a container with a shared database
# refuses to start until its keys and storage have been placed.
WORKDIR /
USER 10001
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["foreseal"]
CMD ["serve", "--host", "0.0.0.0"]
