# The Dagster instance in every store. Runs, events and schedules are kept in SQLite beside it.
telemetry:
  enabled: false
nux:
  enabled: false

# Standard output is not captured, so nothing printed can end up in Dagster's storage.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager

# The terminal gets warnings only. The UI still gets every event.
python_logs:
  python_log_level: WARNING

# A backfill queues its snapshots, since each run already uses every core.
concurrency:
  runs:
    max_concurrent_runs: 2

retention:
  sensor:
    purge_after_days:
      skipped: 7
