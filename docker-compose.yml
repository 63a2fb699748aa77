# A standalone master, two workers, and a job that evaluates the example clicks:
#   docker compose up --build --exit-code-from job
# tests/system/test_cluster.py runs these same commands as local processes.
x-node: &node
  build: .
  init: true

x-worker: &worker
  <<: *node
  command: >-
    spark-class org.apache.spark.deploy.worker.Worker spark://master:7077
    --cores 1 --memory 1g --work-dir /home/spark/work
  depends_on: [master]

services:
  master:
    <<: *node
    command: >-
      spark-class org.apache.spark.deploy.master.Master
      --host master --port 7077 --webui-port 8080
    # A standalone master has no authentication, so publish its UI on loopback only.
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      test: [CMD, bash, -c, "</dev/tcp/master/7077"]
      interval: 2s
      retries: 30

  worker-1: *worker
  worker-2: *worker

  job:
    <<: *node
    command: >-
      spark-submit --master spark://master:7077 --total-executor-cores 2
      /app/examples/evaluate_job.py /app/clicks.parquet
      --score new_model --label click --by site
    depends_on:
      master: {condition: service_healthy}
      worker-1: {condition: service_started}
      worker-2: {condition: service_started}
