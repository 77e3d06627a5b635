# shellcheck shell=sh
# Runs a Go command, which is its arguments, with this shard's packages in place of the word bk-dynamic-packages.
# Only here are the command's folder, variables and flags known, so Go itself is asked what ./... means.
# shards/runners/go.py puts two variables in front: `planned`, a package a line, and `is_first`. The first shard runs
# every package that is not in `planned`, so one that the plan has never seen runs too. The others run those that are.
# shellcheck disable=SC2154

# Prints what ./... means under those of the command's flags that decide it.
all_packages() {
  go=go wants_value=''
  case ${1##*/} in go | go[0-9]*) go=$1 ;; esac
  for word; do
    shift
    if [ -n "$wants_value" ]; then
      set -- "$@" "$word"
      wants_value=''
      continue
    fi
    case $word in -*) flag=${word#-} ;; *) continue ;; esac
    case ${flag#-} in
    args) has_ended=yes ;;
    C | tags | mod | modfile | overlay | compiler) [ -n "$has_ended" ] || { set -- "$@" "$word" && wants_value=yes; } ;;
    C=* | tags=* | mod=* | modfile=* | overlay=* | compiler=* | race | msan | asan | race=* | msan=* | asan=*)
      [ -n "$has_ended" ] || set -- "$@" "$word"
      ;;
    esac
  done
  "$go" list "$@" -e -find ./...
}

has_ended=''
if all=$(all_packages "$@") && [ -n "$all" ]; then
  # Go's own `unsafe` has no tests. With no package at all, Go would test the current folder.
  own=$(printf '%s\n' "$planned" "=" "$all" | awk -v is_first="$is_first" '
    $0 == "=" { listing = 1; next }
    !listing { planned[$0]; next }
    ($0 in planned) != is_first { print; found = 1 }
    END { if (!found) print "unsafe" }') || exit
else
  own=./... # The command then ends as it would without shards.
fi
line=$(printf %s "$own" | tr '\n' ' ')
[ "$own" = unsafe ] && shown='no package' || shown=$line
echo "bk-dynamic: this shard has $shown" >&2

set -f
for word; do
  shift
  # shellcheck disable=SC2086
  case $word in
  bk-dynamic-packages) set -- "$@" $own ;;
  *bk-dynamic-packages*) set -- "$@" "${word%%bk-dynamic-packages*}$line${word#*bk-dynamic-packages}" ;;
  *) set -- "$@" "$word" ;;
  esac
done
exec "$@"
