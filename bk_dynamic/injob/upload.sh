# shellcheck shell=sh
# The agent fails a job whose `artifact_paths` it cannot upload, though its tests passed. So our files are sent ahead of
# that: by a job's last command, or by hooks/post-command. Neither function fails.

# Uploads what matches the pattern $2 in the folder $1. The closing step learns of a failure from the meta-data.
bk_dynamic_upload() {
  (cd "$1/" && buildkite-agent artifact upload "$2") && return
  echo "bk-dynamic: this job's records were not uploaded, so the closing step cannot check it" >&2
  buildkite-agent meta-data set "bk-dynamic:unsent:${BUILDKITE_STEP_KEY:-}" "${BUILDKITE_JOB_ID:--}" || true
}

# Uploads the shard's records below the folder $1, and removes them, which leaves `artifact_paths` nothing to do.
bk_dynamic_upload_records() {
  if [ -n "$(find "$1/.bk-dynamic-shards" -maxdepth 1 -type f 2>/dev/null)" ]; then
    bk_dynamic_upload "$1" '.bk-dynamic-shards/*'
    find "$1/.bk-dynamic-shards" -maxdepth 1 -type f -exec rm -f {} + || true
  fi
}
