FROM python:3.11-slim
COPY requirements.txt /src/
RUN pip install --no-cache-dir --only-binary :all: --require-hashes -r /src/requirements.txt
COPY pyproject.toml README.md LICENSE /src/
COPY ehr_pipeline /src/ehr_pipeline
COPY data /src/data
RUN pip install --no-cache-dir --no-deps /src && useradd --create-home ehr && install -d -o ehr /state /project
USER ehr
WORKDIR /project
ENV EHR_HOME=/state
CMD ["ehr", "run"]
