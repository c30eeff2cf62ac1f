#!/bin/sh
# Deletes all that has a lease's name. It goes on after a failure, since a lease that is left costs its owner's allocation.
set -u
name=${1:?} failed=0

delete_each() {
	# shellcheck disable=SC2086 # A kind is several words.
	for id in $2; do openstack $1 delete "$id" || failed=1; done
}

ids=$(openstack floating ip list -f value -c ID --tags "$name") || failed=1
delete_each "floating ip" "$ids"
ids=$(openstack server list -f value -c ID --name "^$name-") || failed=1
delete_each server "$ids"
leases=$(openstack reservation lease list -f value -c name) || failed=1
delete_each "reservation lease" "$(echo "$leases" | grep -Fx "$name")"
exit $failed
