#!/bin/sh
# Runs each fuzz test for the duration TIME, such as 30s. A failing input is saved under its package's testdata.
set -eu
failed=0
for found in $(git grep --untracked -o '^func Fuzz[A-Za-z]*' -- '*_test.go' | sed 's/func //'); do
	go test -run '^$' -fuzz "^${found#*:}\$" -fuzztime "${1:?usage: fuzz.sh TIME}" -fuzzminimizetime 1s "./$(dirname "${found%:*}")" || failed=1
done
exit $failed
