#!/bin/sh
# A registered tool reads its arguments as JSON on stdin, and writes its result to stdout.
exec jq --raw-output .message
