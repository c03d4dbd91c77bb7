# Every setting and its default: `--cfg job` prints them and docs/settings.md explains them.
defaults:
  - schema
  - _self_
  - task: train
  - doc_type: all
  - model: gpt2
  - loss: equal
  - decode: clean
  - teacher: gemini
  - experiment: null
  - cluster: null

hydra:
  job:
    name: summexp
    chdir: false
  # Microseconds keep commands that start together in separate folders.
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S.%f}
  sweep:
    dir: multirun/${now:%Y-%m-%d}/${now:%H-%M-%S.%f}
  callbacks:
    sweep:
      _target_: summexp.cli.application.SweepCallback
  hydra_logging:
    handlers:
      console:
        class: summexp.terminal.TerminalHandler
    root:
      level: WARNING
    loggers:
      summexp:
        level: INFO
  job_logging:
    formatters:
      simple:
        class: summexp.redaction.Formatter
    handlers:
      console:
        class: summexp.terminal.TerminalHandler
      file:
        class: summexp.terminal.LogFile
        encoding: utf-8
        delay: true
    root:
      level: WARNING
    loggers:
      summexp:
        level: INFO
  help:
    app_name: summexp
    template: |
      summexp builds a summarization dataset, fine-tunes small models on it and compares them.
      `python run.py` in a checkout and `summexp` when installed are the same command.

      == Examples ==
      summexp -m loss=equal,double,summary_only             compare three losses on the starter set
      summexp -m experiment=quick loss=equal,summary_only   a small, quick sweep
      summexp -m model=gpt2,t5 seed=0,1,2 data.path=my.csv  compare two models on your own rows
      summexp model=t5 train.epochs=3 decode.beams=4        train and score one model
      summexp task=evaluate model=flan_t5                   score a checkpoint without training it
      summexp task=inspect data.path=my.csv output=stats    describe a dataset
      summexp task=label input=my.csv                       have a teacher summarize your documents
      summexp task=generate generate.dry_run=true           preview making a dataset with a teacher
      summexp task=compare                                  report on the latest sweep again
      summexp task=summarize run=best input=letter.txt      use the best model of the latest sweep
      summexp task=export run=best output=my-model          write it as a Hugging Face folder
      summexp task=runs                                     list the sweeps and runs, with scores and sizes
      summexp task=clean                                    free the disk of all models but the best; it asks first
      mlflow ui                                             browse the runs

      == Groups (choose with group=option, sweep with -m group=a,b) ==
      $APP_CONFIG_GROUPS
      == Settings (change with key=value, such as train.epochs=3) ==
      $CONFIG
      Hydra's own options: --hydra-help
