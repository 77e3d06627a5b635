# shellcheck shell=sh
# Runs as the shell of a job without our plugin exits, and so ahead of `artifact_paths`. shards/uploads.py sets
# bk_dynamic_awk to the text of mask-report.awk.
# shellcheck disable=SC2154,SC2086,SC2015

# Masks, in place, the JUnit reports that match the globs.
bk_dynamic_mask_reports() (
  IFS=
  for glob; do
    case $glob in *'**'*) find . -path "./$glob" ;; *) printf '%s\n' $glob ;; esac
  done | while read -r report; do
    [ -f "$report" ] && masked=$(LC_ALL=C awk "$bk_dynamic_awk" <"$report") || continue
    rm -f -- "$report" # It may be another user's.
    printf '%s\n' "$masked" >"$report" || echo "bk-dynamic: $report holds a secret and cannot be rewritten" >&2
  done
)
