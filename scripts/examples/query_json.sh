#!/bin/sh
# Runs a jq filter on JSON. The filter reaches jq as a file in the sandbox's
# throw-away folder, so it cannot become a shell word or an option.
set -eu
cat >arguments.json
jq --raw-output .filter arguments.json >filter.jq
jq .data arguments.json | jq --compact-output --from-file filter.jq
