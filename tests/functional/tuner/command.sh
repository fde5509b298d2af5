#!/usr/bin/env bash
# braid tune lint, explain, show and learn, and the tuner's library.
# shellcheck source-path=SCRIPTDIR source=../harness/common.bash
source "$TEST_SRCDIR/tests/functional/harness/common.bash"
perf=$TEST_SRCDIR/tests/standin/nccl_tests/all_reduce_perf
export TOKEN=hush-hush
unset NCCL_ALGO NCCL_PROTO NCCL_MAX_NCHANNELS
cd "$work"

exports_only "$TEST_PREFIX/lib/librccl-tuner-braid.so" ncclTunerPlugin_v{2..6}

printf '%s\n' '# ours' broadcast,0,*,tree,ll,-1,-1,-1 allreduce,0,64K,tree,ll,2,2,16 allreduce,0,*,ring,ll128,8,4-8,* \
  allreduce,0,*,nvls,simple,-1,*,* allreduce,0,*,ring,simple,4,2,16,-1,-1,128K >rules.csv
expect 0 "$braid" tune lint rules.csv
says out '^rules.csv:2: warning: the rule can never apply: the library has no tree/ll for broadcast$'
says out '^rules.csv: 5 rules, 0 errors, 1 warning$'
printf 'allreduce,0,1M,tre,ll,1,1,2\n\nallreduce,0\n' >bad.csv
expect 1 "$braid" tune lint bad.csv --json
json '[.errors[].line] == [1, 3] and .warnings == []'
promised_keys tune-lint
printf '%s\n' ranks,nodes,owner,collective,min,max,algorithm,protocol,channels 16,2,me,reduce,0,1M,ring,ll,2 >named.csv
expect 0 "$braid" tune lint named.csv
says out '^named.csv:1: warning: braid ignores "owner", and the vendors'
expect 2 "$braid" tune lint absent.csv
says err '^braid: absent.csv: No such file'
expect 2 "$braid" tune lint /dev/zero
says err 'beyond the limit of 8M'
expect 2 "$braid" tune lint
# shellcheck disable=SC2016 # They are quotes.
says err 'see `braid tune lint --help`'

call=(--collective AllReduce --bytes 1M --nodes 2 --ranks 16)
expect 0 "$braid" tune explain rules.csv "${call[@]}" --without nvls
diff - out <<'WANTED' || fail 'the explanation differs'
line 2: no, it is for broadcast
line 3: no, it ends at 65536 bytes
line 4: no, it is for nodes 4-8, not 2
line 5: no, nvls/simple is ruled out by --without
line 6 wins: algorithm ring, protocol simple, channels 4, chunks of 128K
WANTED
expect 0 "$braid" tune explain rules.csv "${call[@]}" --json
json '.winner == {line: 5, algorithm: "nvls", protocol: "simple", channels: null, chunk_bytes: null}'
promised_keys tune-explain
expect 0 "$braid" tune explain rules.csv --collective reduce --bytes 0 --nodes 1 --ranks 2
says out '^No rule applies'
expect 2 "$braid" tune explain bad.csv "${call[@]}"
says err 'bad.csv:1: algorithm is "tre"'

"$perf" >default.log
NCCL_ALGO=tree NCCL_PROTO=ll "$perf" >tree.log
STANDIN_FAULT=slow "$perf" >'<slow> & late.log'
STANDIN_FAULT=wrong "$perf" >wrong.log || true
expect 0 "$braid" tune show default.log tree.log
says out '^\[2\] tree.log: allreduce, 4 ranks on 2 nodes, 7 rows$'
says out '^ +4K +100.00 +1.50 +50.00 +1.50$'
expect 1 "$braid" tune show default.log ./*late.log --json
json '[.runs[].much_slower] == [false, true] and (.runs[0].rows[0] | [.bytes, .time_us, .busbw] == [512, 100, 1.5])'
promised_keys tune-show
says err 'late.log is much slower: it takes 4.0 times as long'
never_says out hush
grep -v Collective ./*late.log >unnamed.log
expect 1 "$braid" tune show default.log unnamed.log
says out 'unnamed.log is much slower'
expect 0 "$braid" tune show default.log <(sed s/sum/none/ unnamed.log)
says out 'not compared'
expect 1 "$braid" tune show wrong.log
says out 'wrong.log has wrong results'
expect 1 "$braid" tune show --svg default.log ./*late.log
python3 - <<'PYTHON' || fail 'the plot is wrong'
from xml.etree import ElementTree
plot = ElementTree.parse("out")
assert [len(line.get("points").split()) for line in plot.findall("{*}polyline")] == [7] * 4
assert "./<slow> & late.log (much slower)" in [text.text for text in plot.findall("{*}text")]
PYTHON
expect 0 "$braid" tune show --svg plot.svg default.log
grep -q '</svg>' plot.svg || fail 'there is no plot'

expect 0 "$braid" tune learn default=default.log Tree/LL=tree.log -o learnt.csv
says err 'rules rest on single runs'
[[ $(grep -v '^#' learnt.csv) == allreduce,1449,11585,tree,ll,-1,2,4,-1,-1 ]] || fail "it learnt $(cat learnt.csv)"
expect 1 "$braid" tune learn default=default.log ring/ll=wrong.log -o learnt.csv
says err 'wrong.log has wrong results'
grep -q tree,ll learnt.csv || fail 'a refusal spoilt the rules'
grep -v 'Rank  0' tree.log >cut.log
expect 0 "$braid" tune show cut.log --json
json '.runs[0] | [.nodes, .ranks] == [null, null]'
expect 2 "$braid" tune learn default=default.log tree/ll=cut.log
says err 'cut.log .* part of its list of ranks is missing; give --nodes and --ranks$'
expect 2 "$braid" tune sweep --state copies.csv -- sh -c "'$perf' | sed p"
says err 'mixes several jobs'
expect 2 "$braid" tune learn default.log
says err 'default.log does not say what was forced'
printf '%s\r\n' 'Our measurements' 'Size_Bytes;collective;algorithm;protocol;channels;nodes;ranks;bandwidth_gbps' \
  '4096;allgather;ring;ll;2;-1;-1;9' '4096;allgather;ring;simple;4;-1;-1;5' \
  '4096;allgather;ring;ll;2;2;8;5' '4096;allgather;ring;simple;4;2;8;9' >table.csv
expect 0 "$braid" tune learn table.csv
[[ $(grep -v '^#' out | xargs) == 'allgather,4096,4096,ring,simple,4,2,8,-1,-1 allgather,4096,4096,ring,ll,2,-1,-1,-1,-1' ]] ||
  fail 'the narrower scope is not first'
says err "own choice was not measured"
expect 2 "$braid" tune learn <(head -n 2 table.csv)
says err 'has no measurement'
expect 2 "$braid" tune learn <(sed s/nodes/hosts/ table.csv)
says err ':3: the table has no column nodes'

NCCL_TUNER_PLUGIN=braid NCCL_TUNER_CONFIG_FILE=bad.csv "$braid" info --json >out 2>err || true
json '.network == null or (.exports.NCCL_RUNTIME_CONNECT.value == "0" and (.errors[0] | startswith("bad.csv:1: ")))'
