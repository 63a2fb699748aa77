# One image for the master, the workers and the job. The apache/spark images have no NumPy,
# pandas or pyarrow, so this starts from Python, and the pyspark package includes Spark.
FROM python:3.15.1-slim-bookworm

RUN apt-get update \
    && apt-get install -y --no-install-recommends openjdk-17-jre-headless procps \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 spark
RUN pip install --no-cache-dir pyspark==4.3.0 numpy==2.6.0 pandas==3.1.2 pyarrow==27.0.0

WORKDIR /app
COPY pyproject.toml README.md LICENSE ./
COPY sparkauc sparkauc
COPY examples examples
RUN pip install --no-cache-dir . && python examples/make_clicks.py /app/clicks.parquet

USER spark
WORKDIR /home/spark
