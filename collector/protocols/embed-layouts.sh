#!/bin/sh
# Prints the C source of `shipped_layouts`, from the layout files named.
set -eu

echo '#include "collector/protocols/layout.h"'
echo 'const struct shipped_layout shipped_layouts[] = {'
for file; do
    echo "{\"$(basename "$file" .yaml)\","
    sed 's/[\\"]/\\&/g; s/.*/"&\\n"/' "$file"
    echo '},'
done
echo '{0}};'
