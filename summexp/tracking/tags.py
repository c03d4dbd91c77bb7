"""The tags and artifact names under which runs are stored. Later releases must go on reading them."""

FORMAT_VERSION = "1"

FORMAT = "summexp.format"
KIND = "summexp.kind"  # sweep, job (a scored model) or generate
JOB_ID = "summexp.job_id"  # digest of all that decides a job's scores
TRAINING_ID = "summexp.training_id"  # digest of all that decides its weights; only on the run that stores them
MODEL_RUN = "summexp.model_run"  # the run that stores this job's model
REUSED_FROM = "summexp.reused_from"
BASELINE = "summexp.baseline"  # a lead run that the sweep added itself
VALIDATION_ROWS = "summexp.validation_rows"
ERROR = "summexp.error"
PROCESS = "summexp.process"
PARENT = "mlflow.parentRunId"

PREDICTIONS = "predictions.jsonl"
JOB = "job.json"
TRAINED_ON = "trained_on.txt"  # a hash of each training document
MODEL = "model"
WEIGHTS = "checkpoint"  # the Hugging Face folder inside the MLflow model's data/
