# What `./dev test` and `./dev check` share: how pytest and doctest are run.
# shellcheck shell=bash disable=SC2034 # the scripts that source this use the variables
source etc/dev/common.sh

# Every suite is shuffled by this seed. tests/e2e/conftest.py reads it too.
export COPPICE_ORDER=${COPPICE_ORDER:-$((RANDOM + 1))}
echo "COPPICE_ORDER=$COPPICE_ORDER gives this order again"
doctest_order=(--order-by=rand "--rand-seed=$COPPICE_ORDER")

pytest=("$PYTHON" -m pytest tests/e2e -q -p no:cacheprovider --durations=8)
pytest_packages=(python3-pytest python3-pytest-xdist python3-pytest-timeout)
guest_packages=(qemu-system-x86 busybox-static cpio kmod xz-utils systemd dbus e2fsprogs)
# Most tests wait more than they compute, so more of them run than there are jobs.
tests_at_once=$((COPPICE_JOBS > 4 ? 8 : COPPICE_JOBS > 1 ? 4 : 2))
