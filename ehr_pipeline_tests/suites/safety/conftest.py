from ehr_pipeline_tests.assistant.conftest import assistant, script, small_models  # noqa: F401
