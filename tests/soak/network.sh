#!/usr/bin/env bash
# Agents behind a bad network: see network/test_network.py. It needs no root, and changes nothing
# outside the namespaces that it makes.
set -euo pipefail
cd "$(dirname "$0")/../.."
PATH=$PATH:/usr/sbin:/sbin

private=(unshare --map-root-user --net)
probe='ip link add name near type veth peer name far && ip link add name hub type bridge &&
  nft add table inet probe'
if ! why=$("${private[@]}" sh -c "$probe" 2>&1); then
  echo "skipped: it needs user namespaces, veth, bridges and nftables: $why"
  exit 0
fi

# Each transport has a network of its own, so the two can wait at the same time.
over() {
  local output status=0
  output=$(PYTHONPATH=tests/e2e TMK_SCHEME=$1 "${private[@]}" /usr/bin/python3 -B -m pytest -q -s \
    --tb=short tests/soak/network/test_network.py 2>&1) || status=$?
  echo "$output"
  return "$status"
}
status=0
over tcp &
over tls+tcp || status=$?
wait $! || status=$?
exit "$status"
