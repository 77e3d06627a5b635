# shellcheck shell=sh
# Runs in a sharded job's own shell, before commands that have placeholders. shards/runners/body.py sets
# bk_dynamic_count and defines bk_dynamic_choose, which sets a shard's lists as text in which each name is quoted.
# The lists are never exported, so Linux's bound on a variable does not apply to them.
# shellcheck disable=SC2154,SC2034

bk_dynamic_index=0
if [ "$bk_dynamic_count" -gt 1 ]; then
  bk_dynamic_index=${BUILDKITE_PARALLEL_JOB:-}
  if [ -z "$bk_dynamic_index" ] || [ "$bk_dynamic_index" -ge "$bk_dynamic_count" ] ||
    [ "${BUILDKITE_PARALLEL_JOB_COUNT:-$bk_dynamic_count}" != "$bk_dynamic_count" ]; then
    echo "bk-dynamic: this is one of $bk_dynamic_count shards, but BUILDKITE_PARALLEL_JOB and BUILDKITE_PARALLEL_JOB_COUNT do not say which; forward them to the container" >&2
    exit 1
  fi
fi
bk_dynamic_shard=$((bk_dynamic_index + 1)) bk_dynamic_files='' bk_dynamic_folders='' bk_dynamic_patterns=''
bk_dynamic_choose "$bk_dynamic_index"
bk_dynamic_list=${bk_dynamic_files:-$bk_dynamic_folders}
if [ "${#bk_dynamic_list}" -gt 2000 ]; then echo "--- The list of shard $bk_dynamic_shard"; fi
printf 'bk-dynamic: shard %s of %s%s\n' "$bk_dynamic_shard" "$bk_dynamic_count" "${bk_dynamic_list:+ runs $bk_dynamic_list}"
if [ "${#bk_dynamic_list}" -gt 2000 ]; then echo "--- Running the shard"; fi

# Reads the step's commands, and sets bk_dynamic_script to them with each mark replaced by its list.
bk_dynamic_fill() {
  bk_dynamic_rest=$(cat) bk_dynamic_script=''
  while :; do
    case $bk_dynamic_rest in *@bk-dynamic:*) ;; *) break ;; esac
    bk_dynamic_script=$bk_dynamic_script${bk_dynamic_rest%%@bk-dynamic:*}
    bk_dynamic_rest=${bk_dynamic_rest#*@bk-dynamic:}
    case $bk_dynamic_rest in
    files@*) bk_dynamic_script=$bk_dynamic_script$bk_dynamic_files bk_dynamic_rest=${bk_dynamic_rest#*@} ;;
    folders@*) bk_dynamic_script=$bk_dynamic_script$bk_dynamic_folders bk_dynamic_rest=${bk_dynamic_rest#*@} ;;
    patterns@*) bk_dynamic_script=$bk_dynamic_script$bk_dynamic_patterns bk_dynamic_rest=${bk_dynamic_rest#*@} ;;
    *) bk_dynamic_script=$bk_dynamic_script@bk-dynamic: ;;
    esac
  done
  bk_dynamic_script=$bk_dynamic_script$bk_dynamic_rest
}
