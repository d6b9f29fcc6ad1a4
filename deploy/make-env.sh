#!/bin/sh
# Writes the .env that docker-compose.yml needs, with random secrets: make-env.sh [FILE]
set -eu

here=$(dirname "$0")
target=${1:-$here/../.env}
if [ -e "$target" ]; then
    echo "make-env.sh: $target exists; new secrets would lock you out of its database" >&2
    exit 2
fi

umask 077
while IFS= read -r line; do
    case $line in
    [A-Z]*=)
        secret=$(od -An -N32 -tx1 /dev/urandom)
        echo "$line$(echo "$secret" | tr -d ' \n')"
        ;;
    *) printf '%s\n' "$line" ;;
    esac
done <"$here/env.example" >"$target"
echo "Wrote $target. Log in as admin, with its TESTYARD_ADMIN_PASSWORD."
