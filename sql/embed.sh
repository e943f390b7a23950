#!/bin/sh
# Prints the SQL files that are named as C: see store/server/migrations.h.
set -eu

echo '#include "store/server/migrations.h"'
echo 'const struct sql_file sql_files[] = {'
for file in "$@"; do
    echo "{\"$(basename "$(dirname "$file")")\", \"$(basename "$file")\", (const char *)(const unsigned char[]){"
    od -An -v -tu1 "$file" | sed 's/[0-9][0-9]*/&,/g'
    echo '0}},'
done
echo '{0}};'
