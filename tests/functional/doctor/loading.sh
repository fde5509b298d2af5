#!/usr/bin/env bash
# Which plugin and tuner a job would get, or why none; and that a bad one costs a bounded time.
# shellcheck source-path=SCRIPTDIR source=common.bash
source "$TEST_SRCDIR/tests/functional/doctor/common.bash"
lib=$work/lib conf=$work/nccl.conf
odd=$TEST_BUILDDIR/tests/functional/doctor/.libs/libodd.so
mkdir "$lib"
ln -s "$standin" "$odd" "$lib/"
export LD_LIBRARY_PATH=$lib:$LD_LIBRARY_PATH
checks=plugin
foreign='warning plugin NCCL_NET_PLUGIN'

# The three forms of a name, and a list.
for name in standin libnccl-net-standin.so "$lib/libnccl-net-standin.so"; do
  finds "$foreign" 'not braid' "NCCL_NET_PLUGIN=$name" NCCL_NET=StandIn
  says out "would use ..standin.. from $lib/libnccl-net-standin.so \(ABI v12\), with 2 devices"
done
finds "$foreign; $foreign; warning plugin NCCL_NET" 'NCCL_NET is not set' NCCL_NET_PLUGIN=absent,,standin
finds "warning plugin NCCL_NET; $foreign" 'not the name of "odd"' NCCL_NET_PLUGIN=libodd.so,standin NCCL_NET=standin

# Why none.
lost='fault plugin NCCL_NET_PLUGIN'
finds "$lost" 'not set: .* no "libnccl-net.so"; NCCL would silently use its own transport FIX set NCCL_NET_PLUGIN=braid'
finds "$lost" "NCCL would fail FIX add $TEST_PREFIX/lib to LD_LIBRARY_PATH" NCCL_NET_PLUGIN=braid NCCL_NET=braid \
  "LD_LIBRARY_PATH=$lib$site_path"
finds "$lost" 'no "Braid " or "libnccl-net-Braid .so".*correct the name' 'NCCL_NET_PLUGIN=Braid '
finds "$lost" 'exports none of ncclNetPlugin_v6' NCCL_NET_PLUGIN=libnccl-tuner-braid.so
finds "$lost" 'leaves no plugin' NCCL_NET_PLUGIN=None NCCL_NET=braid
finds 'fault plugin NCCL_NET' 'NCCL_NET="" is not the name of' NCCL_NET_PLUGIN=standin NCCL_NET=
finds "$foreign" 'its own transport and no plugin' NCCL_NET_PLUGIN=none
finds 'warning plugin NCCL_NET' 'its own transport and no plugin' NCCL_NET_PLUGIN=standin NCCL_NET=Socket
finds 'unknown plugin NCCL_NET_PLUGIN' "inside the job's program" NCCL_NET_PLUGIN=static
cp "$TEST_PREFIX/lib/braid/default/libnccl-net.so" "$lib/libnccl-net-lonely.so"
finds "$lost" 'libnccl-net-lonely.so needs libnccl-net-braid.so.*ldd' NCCL_NET_PLUGIN=lonely \
  "LD_LIBRARY_PATH=$lib$site_path"
echo text >"$lib/libnccl-net-text.so"
finds "$lost" 'libnccl-net-text.so: file too short' NCCL_NET_PLUGIN=text
finds 'fault plugin standin' 'does not start.*stand-in has no NIC' NCCL_NET_PLUGIN=standin STANDIN_DEFECT=init_fails

# A comment on a line of its own says nothing, and one after a value is part of it.
printf '%s\n' '#NCCL_NET_PLUGIN=absent' NCCL_NET_PLUGIN=standin NCCL_NET=standin >"$conf"
finds "$foreign" 'not braid' "NCCL_CONF_FILE=$conf"
echo 'NCCL_NET_PLUGIN=standin # fast' >"$conf"
checks=settings,plugin finds "warning settings; $lost" "\"standin # fast\" \($conf:1\)" "NCCL_CONF_FILE=$conf"

# RCCL has other names for its libraries and its files, and is assumed where the GPUs are AMD's.
flags='--library RCCL' finds "$lost" '"librccl-net-standin.so"; RCCL' NCCL_NET_PLUGIN=standin
pci pci0000:00/0000:00:01.0 vendor=0x1002 class=0x120000
ln -s "$standin" "$lib/librccl-net.so"
mkdir "$work/home"
echo NCCL_NET=absent >"$work/home/.nccl.conf"
at_home=(-u NCCL_CONF_FILE "HOME=$work/home")
checks=settings finds 'warning settings' 'RCCL does not read .*/.nccl.conf' "${at_home[@]}"
echo NCCL_NET=standin >"$work/home/.rccl.conf"
checks=settings,plugin finds "warning settings HOME; $foreign" 'RCCL reads .*/.rccl.conf' "${at_home[@]}"
json ".library == \"rccl\" and .conf_files[0] == \"$work/home/.rccl.conf\""
rm "$sys/bus/pci/devices/"*

export NCCL_NET_PLUGIN=libodd.so
finds "$lost" 'libodd.so crashed \(Aborted\) in dlopen' ODD_PLUGIN=load_crashes
flags="--timeout $patience"
finds "$lost" 'libodd.so hung for .* s in dlopen' ODD_PLUGIN=load_hangs timeout 60
checks=plugin,loopback finds 'fault plugin odd; unknown loopback' 'hung for .* s in init' \
  ODD_PLUGIN=init_hangs timeout 60
checks=loopback
both='fault loopback unix0; fault loopback unix1'
finds "$both" 'no progress for .* s' NCCL_NET_PLUGIN=standin STANDIN_DEFECT=hangs timeout 60
flags=
finds 'fault loopback' 'crashed \(Aborted\) in init' ODD_PLUGIN=init_crashes
export NCCL_NET_PLUGIN=standin
quiet 'device 1 of standin, unix1, sent itself'
finds "$both" 'wrong byte.*--device 1' STANDIN_DEFECT=wrong_byte
finds "$both" 'crashed \(Aborted\) in isend' STANDIN_DEFECT=crashes

checks=tuner
rules=NCCL_TUNER_CONFIG_FILE=$work/rules
echo allreduce,0,1024,tree,ll,-1,-1,-1 >"$work/rules"
quiet 'NCCL would load no tuner'
quiet '"odd tuner" from .*libodd.so \(ABI v4\)' NCCL_NET_PLUGIN=libodd.so
quiet 'no tuner' NCCL_NET_PLUGIN=libodd.so NCCL_TUNER_PLUGIN=none
quiet 'rules has 1 rule' NCCL_TUNER_PLUGIN=braid "$rules"
flags='--library rccl' quiet librccl-tuner-braid.so NCCL_TUNER_PLUGIN=braid "$rules"
finds 'fault tuner NCCL_TUNER_PLUGIN' 'libnccl-tuner-briad.so' NCCL_TUNER_PLUGIN=briad "$rules"
finds 'warning tuner NCCL_TUNER_CONFIG_FILE' 'has no effect' "$rules"
finds 'warning tuner NCCL_TUNER_CONFIG_FILE' 'changes nothing' NCCL_TUNER_PLUGIN=braid
echo allreduce,0,512,ring,ll,-1,-1,-1 >>"$work/rules"
finds 'warning tuner NCCL_TUNER_CONFIG_FILE' 'rules:2: .*braid tune lint' NCCL_TUNER_PLUGIN=braid "$rules"
echo allreduce,0,512,bush,ll,-1,-1,-1 >>"$work/rules"
finds 'fault tuner NCCL_TUNER_CONFIG_FILE' 'would fail: .*rules:3' NCCL_TUNER_PLUGIN=braid "$rules"
