#!/bin/bash
# Usage: run.sh BUILD_DIR cortex-m3|cortex-r5 TRACE
# Sends jobs to the example firmware in QEMU, and writes the host's and the board's spans as a trace.
set -euo pipefail

build_dir=$1 cpu=$2 trace=$3
images=$build_dir/examples/firmware

case $cpu in
cortex-m3)
	machine=(-M mps2-an385 -kernel "$images/firmware.elf")
	events=
	;;
cortex-r5)
	machine=(-M integratorcp -cpu cortex-r5 -audiodev "none,id=n" -global pl041.audiodev=n
		-device "loader,file=$images/firmware-r5.elf,cpu-num=0")
	events=,events=sw-increment+cycles
	;;
*)
	echo "run.sh: give cortex-m3 or cortex-r5, not '$cpu'" >&2
	exit 2
	;;
esac

scratch=$(mktemp -d)
export TIMESYNC_RUNTIME_DIR=$scratch/run
started=()

finish() {
	local status=$?

	((status == 0)) || tail "$scratch"/*.log >&2
	kill "${started[@]}" 2>/dev/null || true
	wait
	rm -r "$scratch"
	exit "$status"
}
trap finish EXIT

timesync() {
	printf '\n$ timesync %s\n' "$*" >&2
	"$build_dir/cli/timesync" "$@"
}

qemu-system-arm "${machine[@]}" -display none -monitor none -nic none -serial pty \
	>"$scratch/qemu.log" 2>&1 &
started+=($!)
until port=$(grep -so '/dev/pts/[0-9]*' "$scratch/qemu.log"); do
	kill -0 $!
	sleep 0.05
done

"$build_dir/daemon/accel-timesyncd" --config /dev/null --store "$scratch/timesync.db" \
	--device host --device "agent:path=$port,name=board$events" 2>"$scratch/daemon.log" &
started+=($!)
timesync wait --device host --device board --timeout 60s

"$build_dir/examples/spans/requests" "$port" "$TIMESYNC_RUNTIME_DIR/board.log" 20
timesync spans --name job | tail -3
timesync trace export --output "$trace"
timesync trace check "$trace"
