FROM python:3.11-slim
RUN apt-get update && apt-get install -y --no-install-recommends gnupg && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --home-dir /opt/airflow airflow && install -d -o airflow /opt/book
COPY pyproject.toml README.md constraints.txt /src/
COPY airflow_rcf /src/airflow_rcf
RUN pip install --no-cache-dir -c /src/constraints.txt '/src[activemq,celery,mongo,pgp]'
COPY deploy/set_up.py /opt/
ENV AIRFLOW_HOME=/opt/airflow SNOWFLAKE_DISABLE_PLATFORM_DETECTION=true
USER airflow
WORKDIR /opt/airflow
