# shellcheck shell=sh
# Runs in a sharded job's own shell, before the step's commands. It installs nothing: the plugin and the plan go to a
# temporary folder, which pytest is pointed at. shards/pytest/prelude.py sets the other bk_dynamic_ names.
# shellcheck disable=SC2154,SC2016

bk_dynamic_fail() {
  echo "bk-dynamic: $1" >&2
  exit 1
}

bk_dynamic_index=0
if [ "$bk_dynamic_count" -gt 1 ]; then
  bk_dynamic_index=${BUILDKITE_PARALLEL_JOB:-}
  if [ -z "$bk_dynamic_index" ] || [ "${BUILDKITE_PARALLEL_JOB_COUNT:-$bk_dynamic_count}" != "$bk_dynamic_count" ]; then
    bk_dynamic_fail "this is one of $bk_dynamic_count shards, but BUILDKITE_PARALLEL_JOB and BUILDKITE_PARALLEL_JOB_COUNT do not say which; forward them to the container"
  fi
fi
unset BK_DYNAMIC_SHARD
# Tests that are made from a set get the same names in every shard only if sets have the same order there.
export PYTHONHASHSEED="${PYTHONHASHSEED:-0}"
bk_dynamic_home=$(mktemp -d 2>/dev/null || mktemp -d "$PWD/.bk-dynamic-XXXXXX") ||
  bk_dynamic_fail "no folder is writable; set TMPDIR to one"
bk_dynamic_home=$(cd "$bk_dynamic_home" && pwd)
bk_dynamic_records=$PWD/.bk-dynamic-shards
if [ -d /bk-dynamic-shards ]; then bk_dynamic_records=/bk-dynamic-shards; fi
# In a container this may be root, and the agent can remove root's files only from a folder that is open to all.
{ mkdir -p "$bk_dynamic_records" && chmod 777 "$bk_dynamic_records"; } 2>/dev/null || true
mkdir "$bk_dynamic_home/bk_dynamic_job"
bk_dynamic_write_plan
bk_dynamic_write_code
printf '%s\n' "index=$bk_dynamic_index" "attempt=${BUILDKITE_RETRY_COUNT:-0}" "job=${BUILDKITE_JOB_ID:-}" \
  "build=${BUILDKITE_BUILD_ID:-}" "start=$PWD" "records=$bk_dynamic_records" >"$bk_dynamic_home/job"

# The plugin is named in two variables, so that a command may overwrite either.
cat >"$bk_dynamic_home/arm" <<'END'
case ":${PYTHONPATH:-}:" in *":$bk_dynamic_home:"*) ;; *) PYTHONPATH=${PYTHONPATH:+$PYTHONPATH:}$bk_dynamic_home ;; esac
case "${PYTEST_PLUGINS:-}" in *bk_dynamic_job.shard*) ;; *) PYTEST_PLUGINS=${PYTEST_PLUGINS:+$PYTEST_PLUGINS,}bk_dynamic_job.shard ;; esac
case "${PYTEST_ADDOPTS:-}" in *bk_dynamic_job.shard*) ;; *) PYTEST_ADDOPTS="${PYTEST_ADDOPTS:+$PYTEST_ADDOPTS }-pbk_dynamic_job.shard" ;; esac
export PYTHONPATH PYTEST_PLUGINS PYTEST_ADDOPTS
END
# shellcheck source=/dev/null
. "$bk_dynamic_home/arm"

# A command may replace PYTHONPATH, so each program that starts pytest gets a stand-in that puts the folder back.
mkdir "$bk_dynamic_home/bin"
for bk_dynamic_program in $bk_dynamic_programs; do
  case $bk_dynamic_program in *:) command -v "${bk_dynamic_program%:}" >/dev/null || continue ;; esac
  bk_dynamic_program=${bk_dynamic_program%:}
  cat >"$bk_dynamic_home/bin/$bk_dynamic_program" <<'END'
#!/bin/sh
bk_dynamic_home=${0%/bin/*}
. "$bk_dynamic_home/arm"
PATH=:$PATH:
while :; do
  case $PATH in
  *":$bk_dynamic_home/bin:"*) PATH=${PATH%%":$bk_dynamic_home/bin:"*}:${PATH#*":$bk_dynamic_home/bin:"} ;;
  *) break ;;
  esac
done
PATH=${PATH#:}
PATH=${PATH%:}
exec "${0##*/}" "$@"
END
  chmod +x "$bk_dynamic_home/bin/$bk_dynamic_program"
done
export PATH="$bk_dynamic_home/bin:$PATH"

# The step's last command. It keeps the status of the command before it, which `set -e` lets pass within an && list.
bk_dynamic_finish() {
  bk_dynamic_status=$?
  if [ "$bk_dynamic_status" -ne 0 ]; then exit "$bk_dynamic_status"; fi
  if [ "$bk_dynamic_sessions" -gt 0 ] && [ ! -d "$bk_dynamic_home/session-$bk_dynamic_sessions" ]; then
    bk_dynamic_fail "a pytest command did not run, or ran without the sharding plugin; keep PYTHONPATH and PYTEST_PLUGINS, or set automatic_shard: false"
  fi
  # In a container, the agent is out of reach, and hooks/post-command does this.
  if [ -n "${BUILDKITE_AGENT_ACCESS_TOKEN:-}" ] && [ -n "${BUILDKITE_STEP_KEY:-}" ] && command -v buildkite-agent >/dev/null; then
    bk_dynamic_upload_records "${bk_dynamic_records%/*}"
  fi
  rm -rf "$bk_dynamic_home" || true
}
