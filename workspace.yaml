load_from:
  - python_module: ehr_pipeline.orchestration.definitions
