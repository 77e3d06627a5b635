# shellcheck shell=sh
# Follows ../prelude.sh under `reuse: tests`. If the step is named, every Python of the job records from here on.
# shellcheck disable=SC2154

bk_dynamic_recorded_build=$(sed -n 's/.*"recorded_build":"\([^"]*\)".*/\1/p' "$bk_dynamic_home/plan.json")
bk_dynamic_log=$bk_dynamic_records/$bk_dynamic_name-$bk_dynamic_index-${bk_dynamic_home##*[!A-Za-z0-9]}.touches
# A child may run as another user, and so may the agent that uploads it.
# The heading names the build, since an agent that does not clean its folder also uploads the logs of earlier ones.
if [ -n "$bk_dynamic_name" ] && { printf 'bk-dynamic-touches\t2\t%s\n' "$bk_dynamic_recorded_build" >"$bk_dynamic_log" && chmod 666 "$bk_dynamic_log"; } 2>/dev/null; then
  mkdir "$bk_dynamic_home/site"
  cp "$bk_dynamic_home/bk_dynamic_job/recording/startup.py" "$bk_dynamic_home/site/sitecustomize.py"
  { printf '%s\n' "$bk_dynamic_log" "$PWD" && cat "$bk_dynamic_home/places"; } >"$bk_dynamic_home/touches"
  export PYTHONPATH="$PYTHONPATH:$bk_dynamic_home/site"
fi
