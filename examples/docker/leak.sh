# A job that keeps 1 MiB from every round, and finishes its round on TERM.
# shellcheck shell=sh
trap 'stopping=yes' TERM
echo "$$ has started"
round=0
while [ -z "${stopping:-}" ]; do
    round=$((round + 1))
    eval "kept_$round=\$(printf '%1048576s' x)"
    sleep 0.2
done
echo "$$ has stopped after $round rounds"
