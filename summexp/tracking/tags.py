"""The tags and artifact names under which runs are stored. Later releases must go on reading them."""

FORMAT_VERSION = "2"

FORMAT = "summexp.format"
KIND = "summexp.kind"  # sweep, job (a scored model) or generate
COMMAND = "summexp.command"  # a sweep's or a single job's arguments as they were typed, as a JSON list
JOB_NUMBER = "summexp.job_number"  # its place in its sweep, from 0; a job that is started again keeps it
STAGES = "summexp.stages"  # the keys of the stages whose results the run holds
TRAINING_ID = "summexp.training_id"  # the key of the train stage; only on the run that stores the weights
MODEL_RUN = "summexp.model_run"  # the run that stores this job's model
REUSED_FROM = "summexp.reused_from"
FREED = "summexp.freed"  # the day on which task=clean removed the model that this run stored
BASELINE = "summexp.baseline"  # a lead run that summexp added itself
VALIDATION_ROWS = "summexp.validation_rows"
ERROR = "summexp.error"
PROCESS = "summexp.process"
PARENT = "mlflow.parentRunId"
DESCRIPTION = "mlflow.note.content"  # Markdown, on the page of a run or an experiment
COLOUR = "mlflow.runColor"
OWN_DESCRIPTION = "summexp.description"  # a digest of the experiment's description, as summexp last wrote it

CURVE = "validation/summary_nll"
FINAL_NLL = "validation/final_summary_nll"  # of a trained model, on all the scored validation rows

PREDICTIONS = "predictions.jsonl"
VALIDATION_PREDICTIONS = "validation_predictions.jsonl"
PREDICTION_PAGE = "predictions.html"
REPORT = "report.html"
JOB = "job.json"
STAGE_RESULTS = "stages.json"
EXACT_PRINTS = "trained_on.txt"  # in version 1, a hash of each training document
MODEL = "model"
WEIGHTS = "checkpoint"  # the Hugging Face folder inside the MLflow model's data/
