# The image of every step on Kubeflow. From the repository's top folder:
#   docker build --platform linux/amd64 --file deploy/Dockerfile --tag IMAGE .
# With --build-arg CUDA=1 it holds NVIDIA's libraries too, for a Trainer with --gpus.

# TFX needs Python 3.11 and glibc 2.39; Debian 13 has 2.41. The full image has the C++ compiler
# that pyfarmhash needs.
FROM python:3.11-trixie AS build
ENV PIP_NO_CACHE_DIR=1 PATH=/opt/venv/bin:$PATH
RUN python -m venv /opt/venv
WORKDIR /src
COPY requirements-tfx.txt ./
RUN pip install --no-deps --requirement requirements-tfx.txt
ARG CUDA=0
RUN if [ "$CUDA" = 1 ]; then pip install --constraint requirements-tfx.txt 'tensorflow[and-cuda]'; fi
COPY pyproject.toml hatch_build.py README.md ./
COPY pipeline pipeline
COPY components components
RUN pip install --no-deps .

FROM python:3.11-slim-trixie
COPY --from=build /opt/venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH PYTHONUNBUFFERED=1
# Modules named by --model, --layout and --preprocessing-fn are looked for here.
WORKDIR /app
RUN python -c "import maskrecords_tfx.pipeline"
CMD ["maskrecords-tfx", "--help"]
