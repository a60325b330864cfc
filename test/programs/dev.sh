#!/usr/bin/env bash
# The demo runs, and ./dev asks for missing packages in the right way. apt-get and sudo are mocks.
# shellcheck source=test/programs/common.bash
source "$(dirname "$0")/common.bash"

succeeds "$source_dir/scripts/demo" "$build_dir"
for text in '== echo' 'came back intact' '== timeout' '== zero-port' 'round trip \(us\)' 'GB/s'; do
    has stdout "$text"
done

succeeds "$source_dir/dev" --help
fails_with 2 "command.*'dance'" "$source_dir/dev" dance
fails_with 2 "command.*'test.r'" "$source_dir/dev" $'test\r'

# A host that has only the programs in this folder.
mkdir bin
ln -s "$BASH" bin/bash
require=(env PATH="$scratch/bin" "$source_dir/scripts/require-packages" bash jq cmake)

fails_with 1 'install.* jq cmake$' "${require[@]}"

ln -s "$(command -v env)" bin/env
mock_program bin/apt-get 'echo "apt-get $*"'
mock_program bin/id 'echo 0'
succeeds "${require[@]}"
[[ $(head -1 stdout) == 'Installing missing packages with apt-get: jq cmake' ]] || fail "not announced: $(<stdout)"
has stdout '^apt-get install .*recommends jq cmake$'

mock_program bin/id 'echo 1000'
fails_with 1 'no sudo.*apt-get install jq cmake' "${require[@]}"
mock_program bin/sudo 'echo "sudo $*"'
succeeds "${require[@]}"
has stdout '^sudo .*apt-get install .* jq cmake$'

mock_program bin/jq true
mock_program bin/cmake true
succeeds "${require[@]}"
lacks stdout .
